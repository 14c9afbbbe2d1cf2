#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "checkpoint/client/marks.hpp"
#include "checkpoint/client/write_tracking.hpp"
#include "session_fixture.hpp"
#include "support/refused_call.hpp"

namespace perdure {
namespace {

constexpr std::size_t array_size = 8 * default_chunk_size;

/// Memory of its own for an array, which starts `skew` bytes into a huge page.
class Array {
 public:
  explicit Array(std::string name, std::size_t skew = 0)
      : name_(std::move(name)),
        mapping_(static_cast<std::byte*>(
            ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    const auto address = reinterpret_cast<std::uintptr_t>(mapping_);
    bytes = {mapping_ + (round_up(address, 2 * mib) - address) + skew, array_size};
  }
  ~Array() { ::munmap(mapping_, mapped); }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;

  void fill() {
    for (std::size_t at = 0; at < bytes.size(); at += 4 * kib) write(at);
  }
  /// Changes a byte, and marks it if there are marks.
  void write(std::size_t offset) {
    bytes[offset] = static_cast<std::byte>(static_cast<unsigned>(bytes[offset]) + 1 +
                                           offset / default_chunk_size);
    if (marks) marks->mark(offset, 1);
  }
  void map_anew(std::size_t offset, std::size_t size, int flags, int file = -1) const {
    ASSERT_EQ(::mmap(&bytes[offset], size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0),
              &bytes[offset]);
  }

  RegionData region() {
    RegionInfo info{name_, RegionKind::array, ElementType::uint8, 1, {bytes.size()}};
    return {std::make_shared<const RegionInfo>(std::move(info)), bytes.data(), nullptr,
            marks ? marks->collect(bytes) : nullptr};
  }

  /// Whether the kernel has it registered for write protection.
  bool is_watched() const {
    const auto middle = reinterpret_cast<std::uintptr_t>(&bytes[bytes.size() / 2]);
    std::ifstream mappings("/proc/self/smaps");
    bool inside = false;
    for (std::string line; std::getline(mappings, line);) {
      if (inside && line.starts_with("VmFlags:")) return line.find(" uw") != std::string::npos;
      const std::size_t dash = line.find('-');
      if (dash >= line.find(' ')) continue;
      inside = std::stoull(line, nullptr, 16) <= middle &&
               middle < std::stoull(line.substr(dash + 1), nullptr, 16);
    }
    return false;
  }

  MutableBytes bytes;
  std::optional<Marks> marks;

 private:
  static constexpr std::size_t mapped = array_size + 4 * mib;
  std::string name_;
  std::byte* mapping_;
};

/// Remembers what memory held at each checkpoint, and expects each version to restore to that.
class ChangesTest : public SessionTest {
 protected:
  ChangesTest() {
    settings.mode = Mode::sync;
    settings.compression = Compression::off;
  }

  void TearDown() override {
    if (!session) return;
    for (const auto& [number, saved] : model) expect_restorable(number);
    EXPECT_OK(session->close());
    EXPECT_FALSE(u.is_watched());
    EXPECT_THAT(sandbox.take_log(), IsEmpty());
  }

  void remember(const std::string& series, const std::vector<RegionData>& regions) {
    model[++version].series = series;
    for (const RegionData& region : regions) {
      model[version].hashes[region.info->name] =
          hash_bytes({region.bytes, region.info->size_bytes()});
    }
  }

  /// Returns how many MiB weren't copied.
  std::uint64_t take(const std::vector<RegionData>& regions, const std::string& series = "s") {
    if (!session) session = open();
    const std::uint64_t before = session->skipped_bytes();
    EXPECT_OK(session->checkpoint(series, version + 1, regions));
    remember(series, regions);
    return (session->skipped_bytes() - before) / default_chunk_size;
  }
  std::uint64_t take() { return take({u.region()}); }

  void expect_restorable(std::uint64_t number) {
    const auto reader =
        session->find({{model[number].series}, VersionQuery::Pick::exactly, number});
    ASSERT_OK(reader);
    ASSERT_TRUE(*reader) << "version " << number;
    for (const auto& [name, hash] : model[number].hashes) {
      EXPECT_TRUE(hash_bytes(read(**reader, name)) == hash) << name << " in version " << number;
    }
    session->done_reading();
  }

  struct Saved {
    std::string series;
    std::map<std::string, Hash> hashes;
  };
  Array u{"u"};
  std::unique_ptr<Session> session;
  std::map<std::uint64_t, Saved> model;
  std::uint64_t version = 0;
};

class MarksTest : public ChangesTest {
 protected:
  MarksTest() {
    u.fill();
    u.marks.emplace(u.bytes);
  }
};

TEST_F(MarksTest, OnlyMarkedChunksAreCopied) {
  EXPECT_EQ(take(), 0);
  EXPECT_EQ(take(), 8);
  u.write(3 * default_chunk_size - 1);
  u.marks->mark(5 * default_chunk_size - 1, 2);
  EXPECT_EQ(take(), 5);
}

TEST_F(MarksTest, TwoSlotsInTurnEachGetTheChangesOfTwoIntervals) {
  settings.mode = Mode::thread;
  std::vector<std::uint64_t> skipped;
  for (std::size_t chunk = 0; chunk < 4; ++chunk) {
    u.write(chunk * default_chunk_size);
    skipped.push_back(take());
    ASSERT_OK(session->wait());
  }
  EXPECT_THAT(skipped, ElementsAre(0, 0, 6, 6));
}

TEST_F(MarksTest, CheckingSavesAChangeThatWasNotMarkedAndSaysWhereItIs) {
  settings.check_changes = true;
  take();
  u.write(0);
  EXPECT_EQ(take(), 7);
  EXPECT_THAT(sandbox.take_log(), IsEmpty());
  u.bytes[2 * default_chunk_size + 5] = u.bytes[4 * default_chunk_size + 5] = std::byte{1};
  EXPECT_EQ(take(), 6);
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("\"u\" has changed at byte 1048581")));
}

TEST_F(MarksTest, OverlappingRegionsAreCopiedInFullUntilTheyNoLongerOverlap) {
  take();
  std::optional<Marks> alias(u.bytes.last(100));
  EXPECT_EQ(take(), 0);
  EXPECT_EQ(take(), 0);
  u.bytes.back() = std::byte{7};
  alias->mark(99, 1);
  alias.reset();
  EXPECT_EQ(take(), 0);
  EXPECT_EQ(take(), 8);
}

TEST_F(MarksTest, NoChangeIsLostToACheckpointThatDoesNotFitInStaging) {
  settings.staging_size = 12 * default_chunk_size;
  Array first("first");
  take();
  u.write(default_chunk_size);
  EXPECT_EQ(take({first.region(), u.region()}), 0);
  u.write(2 * default_chunk_size);
  EXPECT_EQ(take({u.region(), first.region()}), 0);
  EXPECT_EQ(take(), 0);
  EXPECT_EQ(take(), 8);
}

TEST_F(MarksTest, DamageToAnIdleSlotFailsOneFlushAndIsThenWrittenOver) {
  settings.incremental = false;
  take();
  flip_bit(files_below(sandbox.memory(), ".slot").at(0),
           SlotFile::data_offset + 3 * default_chunk_size);
  const RegionData region = u.region();
  EXPECT_THAT(outcome_of(session->checkpoint("s", 100, {&region, 1})),
              HasSubstr("fails its checksum"));
  (void)session->wait();
  EXPECT_EQ(take(), 0);
  (void)sandbox.take_log();
}

TEST(TrackingPolicy, PaysOnlyWhileFewPagesAndChunksChange) {
  EXPECT_TRUE(tracking_pays({1000, 0, 0}));
  EXPECT_TRUE(tracking_pays({1000, 100, 100}));
  EXPECT_FALSE(tracking_pays({1000, 150, 150}));
  EXPECT_TRUE(tracking_pays({1000, 4, 500}));
  EXPECT_FALSE(tracking_pays({1000, 4, 1000}));
}

class TrackingTest : public ChangesTest {
 protected:
  void SetUp() override {
    if (const auto guard = PageGuard::open(); !guard.ok()) GTEST_SKIP() << guard.error().message;
    settings.write_tracking = true;
  }
};

/// As a container may, for the calling thread and those that it starts.
bool forbid_userfaultfd() { return test::refuse_call(SYS_userfaultfd, EPERM); }

TEST_F(ChangesTest, TrackingThatCannotBeHadWarnsOnceAndCopiesEverything) {
  settings.write_tracking = true;
  std::jthread([&] {
    if (forbid_userfaultfd()) session = open();
  }).join();
  if (!session) GTEST_SKIP() << "this system has no seccomp filters";
  take();
  EXPECT_EQ(take(), 0);
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("write tracking is off")));
}

TEST_F(TrackingTest, SeesWritesToUntouchedPagesAndByThreadsAndTheKernel) {
  session = open();
  const RegionData untouched = u.region();
  ASSERT_OK(session->checkpoint("s", 100, {&untouched, 1}));
  EXPECT_TRUE(u.is_watched());
  EXPECT_EQ(take(), 8);
  u.write(default_chunk_size);
  std::jthread([&] { u.write(3 * default_chunk_size); }).join();
  const Descriptor program(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(::read(program.get(), &u.bytes[5 * default_chunk_size], 9000), 9000);
  EXPECT_EQ(take(), 5);
  EXPECT_EQ(take(), 8);
}

TEST_F(TrackingTest, SeesEachOfManyScatteredPages) {
  u.fill();
  take();
  for (std::size_t at = 0; at < 7 * default_chunk_size; at += 8 * kib) u.write(at);
  EXPECT_EQ(take(), 1);
  EXPECT_EQ(take(), 8);
}

TEST_F(TrackingTest, ChunksWithPartOfAPageAreAlwaysCopied) {
  Array skewed("skewed", 24);
  take({skewed.region()});
  skewed.write(0);
  skewed.write(array_size - 1);
  EXPECT_EQ(take({skewed.region()}), 6);
}

TEST_F(TrackingTest, SeesPagesThatWereDiscardedWhetherHugeOrNot) {
  for (const int advice : {MADV_HUGEPAGE, MADV_NOHUGEPAGE}) {
    u.map_anew(0, array_size, MAP_PRIVATE | MAP_ANONYMOUS);
    ::madvise(u.bytes.data(), array_size, advice);
    u.fill();
    take();
    EXPECT_EQ(take(), 8);
    ASSERT_EQ(::madvise(&u.bytes[2 * default_chunk_size], 2 * default_chunk_size, MADV_DONTNEED),
              0);
    ASSERT_EQ(::madvise(&u.bytes[7 * default_chunk_size], PageGuard::page_size(), MADV_DONTNEED),
              0);
    u.write(0);
    EXPECT_LE(take(), 4);
    EXPECT_EQ(take(), 8);
  }
}

TEST_F(TrackingTest, MemoryThatWasMappedAnewIsCopiedInFullAndTrackedAgain) {
  u.fill();
  take();
  u.map_anew(default_chunk_size, default_chunk_size, MAP_PRIVATE | MAP_ANONYMOUS);
  EXPECT_EQ(take(), 0);
  u.write(default_chunk_size);
  EXPECT_EQ(take(), 7);
}

TEST_F(TrackingTest, MemoryThatOthersCanChangeIsNeverTracked) {
  const Descriptor file(::memfd_create("shared", MFD_CLOEXEC));
  ASSERT_EQ(::ftruncate(file.get(), default_chunk_size), 0);
  for (const int flags : {MAP_SHARED, MAP_PRIVATE}) {
    take();
    u.map_anew(default_chunk_size, default_chunk_size, flags, file.get());
    take();
    ASSERT_EQ(::pwrite(file.get(), &version, sizeof version, 0), sizeof version);
    EXPECT_EQ(take(), 0);
    EXPECT_FALSE(u.is_watched());
    session->forget_region("u");
  }
}

TEST_F(TrackingTest, AnotherTrackerCannotTakeItsNews) {
  take();
  Result<PageGuard> other = PageGuard::open();
  const auto start = reinterpret_cast<std::uintptr_t>(u.bytes.data());
  EXPECT_FALSE(other->watch({start, start + array_size}).ok());
  u.map_anew(0, array_size, MAP_PRIVATE | MAP_ANONYMOUS);
  u.fill();
  ASSERT_OK(other->watch({start, start + array_size}));
  EXPECT_EQ(take(), 0);
  EXPECT_TRUE(u.is_watched());
  other->release({start, start + array_size});
}

TEST_F(TrackingTest, SeriesAndRegionsMayShareMemory) {
  RegionData part = u.region();
  part.info = std::make_shared<const RegionInfo>(
      RegionInfo{"part", RegionKind::array, ElementType::uint8, 1, {5 * default_chunk_size}});
  take({u.region(), part});
  u.write(default_chunk_size);
  EXPECT_EQ(take({u.region(), part}, "other"), 7);
  u.write(2 * default_chunk_size);
  EXPECT_EQ(take({u.region(), part}), 7);
}

TEST_F(TrackingTest, AForkedChildDisturbsNothing) {
  u.fill();
  take();
  u.write(0);
  const pid_t child = ::fork();
  if (child == 0) {
    u.write(default_chunk_size);
    session->forget_region("u");
    ::_exit(0);
  }
  u.write(2 * default_chunk_size);
  ASSERT_EQ(::waitpid(child, nullptr, 0), child);
  u.write(3 * default_chunk_size);
  EXPECT_EQ(take(), 5);
}

TEST_F(TrackingTest, LetsGoOfARegionThatCheckpointsNoLongerHave) {
  Array other("other");
  take({u.region(), other.region()});
  take();
  EXPECT_TRUE(other.is_watched());
  take();
  EXPECT_FALSE(other.is_watched());
}

TEST_F(TrackingTest, TurnsItselfOffWithOneWarningWhenItDoesNotPay) {
  std::vector<bool> watched;
  for (int round = 0; round < 5; ++round) {
    u.fill();
    take();
    watched.push_back(u.is_watched());
  }
  EXPECT_THAT(watched, ElementsAre(true, true, false, false, false));
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("100% of the pages")));
}

enum class Staging : std::uint8_t { usual, one_slot, kept };

class RandomChangesTest : public ChangesTest,
                          public ::testing::WithParamInterface<std::tuple<Mode, Staging>> {
 protected:
  /// `u` has marks, and `v` is tracked where the kernel can.
  RandomChangesTest() {
    const auto [mode, staging] = GetParam();
    settings.mode = mode;
    settings.write_tracking = PageGuard::open().ok();
    if (staging == Staging::one_slot) settings.staging_size = 20 * default_chunk_size;
    if (staging == Staging::kept) settings.scratch = sandbox.memory() + "/scratch";
    // The same on every run, unless --gtest_random_seed is given.
    random.seed(GTEST_FLAG_GET(random_seed) * 9 + static_cast<int>(mode) * 3 +
                static_cast<int>(staging));
    u.marks.emplace(u.bytes);
  }

  void take_in_two_phases() {
    const std::vector regions{u.region(), v.region()};
    remember("s", regions);
    ASSERT_OK(session->start("s", version, regions));
    const std::size_t offset = random() % u.bytes.size();
    u.marks->mark(offset, 1);
    ASSERT_OK(session->fence());
    u.bytes[offset] ^= std::byte{0xff};
  }

  void begin_and_abort() {
    ASSERT_OK(session->begin("s", 1000));
    ASSERT_OK(session->add(std::vector{v.region(), u.region()}));
    ASSERT_OK(session->abort());
  }

  void restore_newest() {
    const auto reader = session->find({{"s"}});
    ASSERT_OK(reader);
    const ShardReader::Target target{(*reader)->find_region("u"), u.bytes.data()};
    if (target.region != nullptr && target.region->info->size_bytes() == u.bytes.size()) {
      ASSERT_OK((*reader)->read({&target, 1}));
    }
    session->done_reading();
  }

  void do_something_unusual() {
    switch (random() % 8) {
      case 0:
        return begin_and_abort();
      case 1:
        return restore_newest();
      case 2:
        return expect_restorable(version);
      case 3:
        return std::swap(u.bytes, spare.bytes);
      case 4:
        u.bytes = {u.bytes.data(), array_size - random() % (2 * default_chunk_size)};
        return;
      case 5:
        return (void)take({v.region()});
      case 6:
        return (void)take({u.region(), v.region()}, "other");
      default:
        return (void)take({region_of("u", seeded_bytes(100, random())), v.region(), u.region()});
    }
  }

  Array v{"v", 40};
  Array spare{"spare", 8};
  std::mt19937_64 random;
};

TEST_P(RandomChangesTest, EveryVersionIsTheMemoryAtItsCheckpoint) {
  for (int step = 0; step < 20; ++step) {
    u.write(random() % u.bytes.size());
    v.write(random() % v.bytes.size());
    if (step > 3 && random() % 3 == 0) do_something_unusual();
    if (step > 0 && random() % 3 == 0) {
      take_in_two_phases();
    } else {
      take({u.region(), v.region()});
    }
  }
  EXPECT_GT(session->skipped_bytes(), 0);
}

INSTANTIATE_TEST_SUITE_P(
    Each, RandomChangesTest,
    ::testing::Combine(::testing::Values(Mode::sync, Mode::thread, Mode::async),
                       ::testing::Values(Staging::usual, Staging::one_slot, Staging::kept)));

}  // namespace
}  // namespace perdure
