#include "memory/pool/backing.hpp"

#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <filesystem>
#include <thread>

#include "memory/pool/arena.hpp"
#include "support/file_size_limit.hpp"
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
bool refuse_fallocate() {
  std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_fallocate},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EOPNOTSUPP},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog program{4, steps.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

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
