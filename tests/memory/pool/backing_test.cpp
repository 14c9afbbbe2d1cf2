#include "memory/pool/backing.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "memory/pool/arena.hpp"
#include "support/file_size_limit.hpp"
#include "support/refused_call.hpp"
#include "support/sandbox.hpp"

namespace perdure::pool {
namespace {

TEST(Backing, KeepsWithinTheFileSizeLimit) {
  const Sandbox sandbox;
  for (const Source& source : {Source{}, Source{.path = sandbox.disk() + "/pool"}}) {
    const auto lend = [&](std::uint64_t size) {
      return with_file_size_limit(8 * mib, [&]() -> Status {
        PERDURE_ASSIGN(const auto backing, Backing::open(source, size));
        return backing->take({backing->span().offset, size});
      });
    };
    EXPECT_TRUE(lend(mib).ok());
    EXPECT_FALSE(lend(16 * mib).ok());
  }
}

/// As NFS 3 does, for the calling thread.
bool refuse_fallocate() { return test::refuse_call(SYS_fallocate, EOPNOTSUPP); }

TEST(Backing, AFileSystemThatCannotReserveRoomIsAnError) {
  const Sandbox sandbox;
  const std::string path = sandbox.disk() + "/pool";
  auto backing = Backing::open({.path = path}, mib);
  ASSERT_OK(backing);
  std::string outcome;
  std::jthread([&] {
    if (refuse_fallocate()) outcome = outcome_of(Arena(*std::move(backing)).resize(mib));
  }).join();
  if (outcome.empty()) GTEST_SKIP() << "this system has no seccomp filters";
  EXPECT_THAT(outcome, testing::HasSubstr("a file system that has fallocate"));
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace perdure::pool
