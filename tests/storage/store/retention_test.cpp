#include "storage/store/retention.hpp"

#include <gmock/gmock.h>

namespace perdure {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Retention : public ::testing::Test {
 protected:
  /// Adds the next write, complete unless the test changes that.
  WriteFacts& written(std::uint64_t version) {
    return writes_.emplace_back(WriteFacts{{{1, 1}, writes_.size(), version, 2}, true});
  }

  /// The sequence numbers of what goes, with the write at `anchor` or else the last as the anchor.
  std::vector<std::uint64_t> doomed(std::uint32_t keep, std::optional<std::size_t> anchor = {}) {
    std::vector<std::uint64_t> sequences;
    for (const WriteId& write :
         plan_retention(writes_, writes_[anchor.value_or(writes_.size() - 1)].write, keep)) {
      sequences.push_back(write.sequence);
    }
    return sequences;
  }

 private:
  std::vector<WriteFacts> writes_;
};

TEST_F(Retention, KeepsTheLastWrittenAndNotTheHighestNumbers) {
  for (const int version : {90, 100, 41, 42}) written(version);
  EXPECT_THAT(doomed(2), ElementsAre(0, 1));
  EXPECT_THAT(doomed(0), IsEmpty());
}

TEST_F(Retention, CountsOnlyCompleteVersions) {
  written(1);
  written(2).complete = false;
  written(3);
  EXPECT_THAT(doomed(2), ElementsAre(1));
}

TEST_F(Retention, AVersionThatIsPassedOverAgesWithoutCounting) {
  written(1).passed_over = true;
  written(2);
  written(3).passed_over = true;
  written(4);
  EXPECT_THAT(doomed(2), ElementsAre(0));
}

TEST_F(Retention, DropsAReplacedWriteEvenWhenKeepingAll) {
  for (const int version : {1, 2, 1, 2}) written(version);
  EXPECT_THAT(doomed(0), ElementsAre(0, 1));
}

TEST_F(Retention, DoesNotLetAnIncompleteRewriteReplaceAVersion) {
  written(1);
  written(1).complete = false;
  written(2);
  EXPECT_THAT(doomed(0), ElementsAre(1));
}

TEST_F(Retention, SparesWhatIsPinnedOrInUse) {
  written(1).pinned = true;
  written(2).in_use = true;
  written(3);
  written(4);
  EXPECT_THAT(doomed(1), ElementsAre(2));
}

TEST_F(Retention, NeverTouchesOrCountsWhatWasWrittenAfterTheAnchor) {
  for (const int version : {1, 2, 3}) written(version);
  written(4).complete = false;
  EXPECT_THAT(doomed(2, 1), IsEmpty());
  EXPECT_THAT(doomed(1, 1), ElementsAre(0));
}

TEST_F(Retention, FinishesADeletionThatWasCutOff) {
  written(1);
  written(2).marked = true;
  written(3);
  EXPECT_THAT(doomed(2), ElementsAre(1));
}

TEST_F(Retention, KeepsAnUncertainWriteOnlyWhileThereIsRoom) {
  WriteFacts& uncertain = written(1);
  uncertain.complete = false;
  uncertain.uncertain = true;
  written(2);
  EXPECT_THAT(doomed(2), IsEmpty());
  EXPECT_THAT(doomed(1), ElementsAre(0));
}

}  // namespace
}  // namespace perdure
