#include "storage/tiers/directory_tier.hpp"

#include <gmock/gmock.h>

#include "ground.hpp"
#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"
#include "tier_conformance.hpp"

namespace perdure {
namespace {

using ::testing::HasSubstr;
using Traits = SimulatedFileSystem::Traits;

class DirectoryUnderTest final : public TierUnderTest {
 public:
  explicit DirectoryUnderTest(Ground::Traits traits) : ground_(traits) {}
  Tier& tier() override { return *tier_; }

 private:
  Ground ground_;
  std::unique_ptr<Tier> tier_ = make_directory_tier(ground_.files(), ground_.path("new/tier"));
};

TierKind directory_on(std::string name, Ground::Traits traits) {
  return {std::move(name), [traits] { return std::make_unique<DirectoryUnderTest>(traits); }};
}

INSTANTIATE_TEST_SUITE_P(
    Directory, TierConformance,
    ::testing::Values(directory_on("Real", std::nullopt), directory_on("Simulated", Traits{}),
                      directory_on("WithoutDirectWritesOrLinks",
                                   Traits{.direct_io = false, .hard_links = false})),
    ::testing::PrintToStringParamName());

const std::string key = "a/b/c";
const Bytes content = seeded_bytes(10'000, 1);

/// Creates a tier and puts an object in it, with a fault at one call.
struct DisturbedPut {
  DisturbedPut(const InjectedFault& fault, const PutOptions& options) {
    files.inject(fault);
    outcome = tier->create();
    if (outcome.ok()) outcome = tier->put(key, content, options);
  }

  /// Whole if the put succeeded, and otherwise whole or absent.
  bool kept_its_word() {
    const Result<Bytes> found = tier->get(key, mib);
    return found.ok() ? same_bytes(*found, content)
                      : !outcome.ok() && found.is(ErrorKind::not_found);
  }

  SimulatedFileSystem files;
  std::unique_ptr<Tier> tier = make_directory_tier(files, "/new/tier");
  Status outcome;
};

/// Goes through each call of a put, and then through none.
void disturb_each_call(InjectedFault fault, const std::function<void(DisturbedPut&)>& check) {
  for (const bool only_if_absent : {false, true}) {
    bool struck = true;
    for (fault.call = 0; struck; ++fault.call) {
      DisturbedPut put(fault, {.only_if_absent = only_if_absent});
      struck = put.files.struck().has_value();
      SCOPED_TRACE(struck ? to_string(*put.files.struck()) : "undisturbed");
      EXPECT_TRUE(struck || put.outcome.ok());
      check(put);
    }
  }
}

TEST(DirectoryTier, APowerCutAtAnyCallLeavesAnObjectWholeOrAbsent) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const Loss loss = seed == 0 ? Loss::everything : seed == 1 ? Loss::data : Loss::random;
    disturb_each_call({.halts = true}, [&](DisturbedPut& put) {
      put.files.reboot(loss, seed);
      EXPECT_TRUE(put.kept_its_word()) << "seed " << seed;
    });
  }
}

TEST(DirectoryTier, APutThatSucceedsDespiteAFailedCallIsDurable) {
  for (const bool happens_anyway : {false, true}) {
    disturb_each_call({.happens_anyway = happens_anyway}, [](DisturbedPut& put) {
      put.files.reboot(Loss::everything);
      EXPECT_TRUE(put.kept_its_word());
    });
  }
}

TEST(DirectoryTier, AFailedPutGivesItsCauseAndLeavesNoTemporaryFile) {
  disturb_each_call({.error = ENOSPC}, [](DisturbedPut& put) {
    if (put.outcome.ok()) return;
    EXPECT_TRUE(put.outcome.is(ErrorKind::no_space));
    EXPECT_THAT(put.outcome.error().message, HasSubstr(" /"));
    for (const std::string& path : put.files.tree("/")) EXPECT_FALSE(path.ends_with(".tmp"));
  });
}

TEST(DirectoryTier, ARenameThatHappenedButReportedFailureCountsAsDone) {
  int renames = 0;
  disturb_each_call({.happens_anyway = true}, [&](DisturbedPut& put) {
    if (put.files.struck().value_or(FileCall{}).kind != FileCall::Kind::rename) return;
    ++renames;
    EXPECT_OK(put.outcome);
  });
  EXPECT_EQ(renames, 1);
}

TEST(DirectoryTier, ListsWhatADeadPutLeftWithTheNameThatItWasToGet) {
  SimulatedFileSystem files;
  const auto tier = make_directory_tier(files, "/tier");
  ASSERT_OK(tier->create());
  auto writer = tier->begin_put("a", {});
  files.halt();
  writer->reset();
  files.resume();
  const std::vector<TierEntry> entries = tier->list("").value_or({});
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].unfinished_name, "a");
}

TEST(DirectoryTier, ASettledRemovalSurvivesAPowerCut) {
  SimulatedFileSystem files;
  const auto tier = make_directory_tier(files, "/tier");
  ASSERT_OK(tier->create());
  ASSERT_OK(tier->put("a/b", {}));
  ASSERT_OK(tier->remove("a/b"));
  ASSERT_OK(tier->settle("a"));
  files.reboot(Loss::everything);
  EXPECT_FALSE(tier->exists("a/b").value_or(true));
}

}  // namespace
}  // namespace perdure
