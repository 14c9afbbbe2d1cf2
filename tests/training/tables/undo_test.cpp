// Tables in byte-addressable memory.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "training/tables/trainer.hpp"
#include "training/undo/cell_map.hpp"
#include "training/undo/undo_medium.hpp"

namespace perdure::tables {
namespace {

/// Persistent memory in which each word that hasn't been fenced survives a power cut, or doesn't.
class SimulatedCells final : public Cells {
 public:
  explicit SimulatedCells(std::string contents = "")
      : seen(contents), fenced_(std::move(contents)) {}

  Level level() const override { return Level::local; }
  std::uint64_t size() const override { return seen.size(); }

  Status grow_to(std::uint64_t size) override {
    if (size > room) return Error{ErrorKind::no_space, "it is full"};
    for (std::string* bytes : {&seen, &fenced_}) bytes->resize(std::max(size, bytes->size()));
    return {};
  }

  void read(std::uint64_t offset, MutableBytes into) const override {
    ASSERT_EQ(seen.copy(reinterpret_cast<char*>(into.data()), into.size(), offset), into.size());
  }

  void write(std::uint64_t offset, ByteView bytes) override {
    ASSERT_LE(offset + bytes.size(), seen.size());
    text_of(bytes).copy(&seen[offset], bytes.size());
    for (std::uint64_t word = offset / 8 * 8; word < offset + bytes.size(); word += 8) {
      unfenced_.push_back(word);
    }
    if (after_each_write) after_each_write();
  }

  void write_word(std::uint64_t offset, std::uint64_t word) override {
    write(offset, std::as_bytes(std::span(&word, 1)));
  }

  void fence() override {
    for (const std::uint64_t word : std::exchange(unfenced_, {}))
      seen.copy(&fenced_[word], 8, word);
  }

  std::shared_ptr<SimulatedCells> after_power_cut(std::minstd_rand& dice) const {
    std::string left = fenced_;
    for (const std::uint64_t word : unfenced_) {
      if (dice() % 4096 < 2048) seen.copy(&left[word], 8, word);
    }
    return std::make_shared<SimulatedCells>(std::move(left));
  }

  std::string seen;
  std::uint64_t room = gib;
  std::function<void()> after_each_write;

 private:
  std::string fenced_;
  std::vector<std::uint64_t> unfenced_;
};

Result<std::unique_ptr<Group>> group_in(const std::shared_ptr<Cells>& cells) {
  return group_on(open_undo_medium(cells, training_seed().layout), {{.threaded = false}});
}

TEST(UndoLog, APowerCutAtEveryWriteLeavesABatchBoundaryEvenDuringRecovery) {
  constexpr std::uint64_t batches = 5;
  std::minstd_rand dice(1);
  std::uint64_t committed = 0;
  std::size_t rollbacks = 0;
  const auto expect_recovery = [&](const std::shared_ptr<SimulatedCells>& left, bool goes_on) {
    const auto group = sure(group_in(left));
    left->after_each_write = {};
    rollbacks += group->statistics()->replayed_bytes > 0 ? 1 : 0;
    EXPECT_THAT(image_of(*group),
                ::testing::AnyOf(expected_image(committed), expected_image(committed + 1)));
    if (!goes_on) return;
    EXPECT_OK(train_to(*group, batches + 1));
    EXPECT_EQ(image_of(*group), expected_image(batches + 1));
  };
  const auto cells = std::make_shared<SimulatedCells>();
  cells->after_each_write = [&] {
    const auto left = cells->after_power_cut(dice);
    if (committed == 2) {
      left->after_each_write = [&] { expect_recovery(left->after_power_cut(dice), false); };
    }
    expect_recovery(left, true);
  };
  const auto group = sure(group_in(cells));
  for (; committed < batches; ++committed) ASSERT_OK(train_batch(*group));
  EXPECT_GT(rollbacks, 200U);
  EXPECT_EQ(image_of(*sure(group_in(cells->after_power_cut(dice)))), expected_image(batches));
}

TEST(UndoLog, PreparedRowsAreLoggedBeforeTheCommitAndChangedOnlyThen) {
  const auto cells = std::make_shared<SimulatedCells>();
  const auto group = sure(group_in(cells));
  const std::vector<RowId> ids{1, 2, 3};
  const auto written = [&] { return group->statistics()->bytes_written; };
  const std::uint64_t entries = 3 * group->layout()[1].entry_bytes();
  ASSERT_OK(group->prepare(1, 1, {ids}));
  const std::uint64_t logged = written();
  EXPECT_GT(logged, entries);
  ASSERT_OK(group->assign(1, ids, std::vector<float>(12, 1).data()));
  ASSERT_OK(group->commit(1, ""));
  EXPECT_EQ(written(), logged + entries);
}

TEST(UndoLog, NoRoomForTheLogRefusesTheBatch) {
  const auto cells = std::make_shared<SimulatedCells>();
  const auto group = sure(group_in(cells));
  for (cells->room = cells->size(); !train_batch(*group).ok(); cells->room += 4 * kib) {
    EXPECT_EQ(image_of(*group), expected_image(0));
  }
  EXPECT_GT(cells->room, entry_starts(group->layout()).back());
  ASSERT_OK(group->close());
  EXPECT_EQ(image_of(*sure(group_in(cells))), expected_image(1));
}

TEST(UndoLog, NoDamageGivesWrongRows) {
  const auto cells = std::make_shared<SimulatedCells>();
  std::string amid_a_batch;
  cells->after_each_write = [&] {
    if (sure(read_control(*cells))->phase == Phase::changing) amid_a_batch = cells->seen;
  };
  ASSERT_OK(train_to(*sure(group_in(cells)), 3));
  std::set<std::string> outcomes;
  for (std::size_t at = 6; at < amid_a_batch.size(); at += at % 4096 < 64 ? 23 : 401) {
    if (amid_a_batch[at] == 0) continue;
    const auto harmed = std::make_shared<SimulatedCells>(amid_a_batch);
    harmed->seen[at] ^= 4;
    const auto group = group_in(harmed);
    outcomes.insert(group.ok() ? image_of(**group) : group.error().message);
  }
  EXPECT_THAT(outcomes, ::testing::Each(::testing::AnyOf(expected_image(2), HasSubstr("check"))));
  EXPECT_THAT(outcomes, ::testing::Contains(HasSubstr("batch 3 was cut short, and the log")));
}

TEST(PersistentMemory, GoesThroughLibpmem2AndRefusesWhatIsNot) {
  const Sandbox sandbox;
  const std::string path = sandbox.disk() + "/emb";
  const auto open = [&] { return Group::open("pmem:" + path, training_seed(), {}); };
  if (real_file_system().volume(sandbox.disk())->in_memory) GTEST_SKIP() << "it has no disk";
  const Status refused = status_of(open());
  if (refused.is(ErrorKind::unsupported)) GTEST_SKIP() << refused.error().message;
  EXPECT_THAT(outcome_of(refused), HasSubstr("give a folder without `pmem:`"));
  EXPECT_FALSE(std::filesystem::exists(path));

  ::setenv("PMEM2_FORCE_GRANULARITY", "CACHE_LINE", 1);
  {
    const auto group = sure(open());
    ASSERT_OK(train_to(*group, 20));
    EXPECT_EQ(group->wait().value_or(Level::none), Level::local);
    EXPECT_TRUE(open().is(ErrorKind::busy));
  }
  EXPECT_EQ(image_of(*sure(open())), expected_image(20));
  std::ofstream(path) << "someone else's";
  EXPECT_FALSE(open().ok());
  EXPECT_EQ(std::filesystem::file_size(path), 14U);
  ::unsetenv("PMEM2_FORCE_GRANULARITY");
}

}  // namespace
}  // namespace perdure::tables
