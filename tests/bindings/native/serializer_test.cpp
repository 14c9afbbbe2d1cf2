#include <map>
#include <random>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using Serializer = StoreTest;

struct OwnException {};

void save_nothing(std::ostream& /*out*/) {}
void load_nothing(std::istream& /*in*/) {}

/// Changes every stored copy of `text` under `folder`, and returns how many there were.
int damage(const std::string& folder, const std::string& text) {
  int copies = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    std::fstream file(entry.path(), std::ios::in | std::ios::out | std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const std::size_t place = bytes.find(text);
    if (place == std::string::npos) continue;
    file.seekp(static_cast<std::streamoff>(place)).put('#');
    ++copies;
  }
  return copies;
}

TEST_F(Serializer, NumbersWrittenAsTextComeBackExactly) {
  std::mt19937_64 generator(std::random_device{}());
  std::map<int, double> sparse{{1, 1.0 / 3}, {70, 0.1 + 0.2}};
  const auto original = std::pair(generator, sparse);
  Checkpointer run{"run"};
  run.protect_serialized(
      "state",
      [&](std::ostream& out) {
        out << generator;
        for (const auto& [key, value] : sparse) out << ' ' << key << ' ' << value;
      },
      [&](std::istream& in) {
        in >> generator;
        for (int key = 0; in >> key;) in >> sparse[key];
      });
  run.checkpoint(1);
  generator.discard(1);
  sparse.clear();
  run.restore();
  EXPECT_TRUE(std::pair(generator, sparse) == original);
}

TEST_F(Serializer, SmallAndLargeWritesKeepTheirOrder) {
  const std::string large(3'000'000, 'x');
  std::string loaded;
  Checkpointer run{"run"};
  run.protect_serialized(
      "text", [&](std::ostream& out) { out << '<' << large << '>'; },
      [&](std::istream& in) {
        loaded.resize(static_cast<std::size_t>(in.seekg(0, std::ios::end).tellg()));
        in.seekg(0).read(loaded.data(), static_cast<std::streamsize>(loaded.size()));
      });
  run.start(1);
  run.fence();
  run.restore();
  EXPECT_TRUE(loaded == '<' + large + '>');
}

TEST_F(Serializer, DeserializersRunAfterTheArraysInTheOrderOfProtection) {
  int step = 7;
  std::vector<int> seen;
  Checkpointer run{"run"};
  run.protect_serialized("z", save_nothing, [&](std::istream&) { seen.push_back(step); });
  run.protect_serialized("a", save_nothing, [&](std::istream&) { seen.push_back(-step); });
  run.protect("step", step);
  run.checkpoint(1);
  step = 0;
  run.restore_only({"step", "a", "z", "a"});
  EXPECT_THAT(seen, testing::ElementsAre(7, -7));
}

TEST_F(Serializer, ADeserializerNeverSeesDamagedBytes) {
  std::string text;
  std::vector<std::string> seen;
  const auto open = [&] {
    Checkpointer run{"run"};
    run.protect_serialized(
        "text", [&](std::ostream& out) { out << text; },
        [&](std::istream& in) { in >> seen.emplace_back(); });
    return run;
  };
  Checkpointer writer = open();
  text = "the-older-text";
  writer.checkpoint(1);
  writer.wait();
  text = "the-newer-text";
  writer.checkpoint(2);
  writer.close();

  ASSERT_GT(damage(folder, "the-newer-text"), 0);
  EXPECT_THAT([&] { open().restore(2); }, fails_with(PERDURE_ERROR_DAMAGED));
  EXPECT_EQ(open().restore(), 1);
  EXPECT_THAT(seen, testing::ElementsAre("the-older-text"));

  setenv("PERDURE_CHECK_FIRST", "false", 1);
  EXPECT_THAT([&] { open().restore(2); }, fails_with(PERDURE_ERROR_DAMAGED));
  EXPECT_EQ(open().restore(), 1);
  unsetenv("PERDURE_CHECK_FIRST");
  EXPECT_THAT(seen, testing::ElementsAre("the-older-text", "the-older-text"));
}

TEST_F(Serializer, ExceptionsComeOutAsTheyWereThrown) {
  bool save_throws = true;
  Checkpointer run{"run"};
  run.protect_serialized(
      "state",
      [&](std::ostream&) {
        if (save_throws) throw OwnException{};
      },
      [](std::istream&) { throw std::out_of_range("no such mesh"); });
  EXPECT_THROW(run.checkpoint(1), OwnException);
  EXPECT_EQ(run.restore(), std::nullopt);
  save_throws = false;
  run.checkpoint(2);
  EXPECT_THROW(run.restore(), std::out_of_range);
  EXPECT_THROW(run.unprotect("other"), Error);
}

TEST_F(Serializer, AStreamLeftFailedIsAnError) {
  Checkpointer run{"run"};
  run.protect_serialized(
      "state", [](std::ostream& out) { out.setstate(std::ios::failbit); }, load_nothing);
  EXPECT_THAT([&] { run.checkpoint(1); }, fails_with(PERDURE_ERROR_IO, "\"state\""));

  int number = 0;
  run.protect_serialized(
      "state", [](std::ostream& out) { out << "words"; }, [&](std::istream& in) { in >> number; });
  run.checkpoint(2);
  EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "\"state\""));
}

TEST_F(Serializer, ACallbackMayNotUseItsCheckpointer) {
  Checkpointer run{"run"};
  run.protect_serialized(
      "state", [&](std::ostream&) { run.unprotect("state"); }, load_nothing);
  EXPECT_THAT([&] { run.checkpoint(1); }, fails_with(PERDURE_ERROR_WRONG_STATE, "callback"));
}

TEST_F(Serializer, AnArrayIsNotPassedToADeserializer) {
  save(1, "state", 5);
  Checkpointer run{"run"};
  run.protect_serialized("state", save_nothing, load_nothing);
  EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_MISMATCH, "serializer"));
}

TEST_F(Serializer, BothCallbacksAreNeeded) {
  Checkpointer run{"run"};
  EXPECT_THAT([&] { run.protect_serialized("state", save_nothing, nullptr); },
              fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "load"));
}

}  // namespace
}  // namespace perdure::test
