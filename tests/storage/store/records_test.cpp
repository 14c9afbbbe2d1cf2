#include "storage/store/records.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "storage/tiers/directory_tier.hpp"
#include "support/simulated_file_system.hpp"

namespace perdure {
namespace {

TEST(Records, APutGetsThroughWhenAnotherPrunerClearsItsUnfinishedFileAway) {
  SimulatedFileSystem files;
  const auto tier = make_directory_tier(files, "/store");
  const Series series{"heat"};
  const auto mark = [&](std::uint64_t version) {
    return put_record(*tier, series, {{1, 7}, version, version, 1}, Record::mark);
  };
  ASSERT_TRUE(tier->create().ok());
  ASSERT_TRUE(mark(1).ok());
  files.take_calls();
  ASSERT_TRUE(mark(2).ok());
  const std::vector<FileCall> calls = files.take_calls();
  const auto rename = std::find_if(calls.begin(), calls.end(), [](const FileCall& call) {
    return call.kind == FileCall::Kind::rename;
  });

  files.inject({.call = static_cast<std::size_t>(rename - calls.begin()), .error = ENOENT});
  EXPECT_TRUE(mark(3).ok());
  ASSERT_TRUE(files.struck());
  EXPECT_EQ(files.struck()->kind, FileCall::Kind::rename);
  EXPECT_TRUE(check_record(*tier, series, {{1, 7}, 3, 3, 1}, Record::mark).ok());
}

}  // namespace
}  // namespace perdure
