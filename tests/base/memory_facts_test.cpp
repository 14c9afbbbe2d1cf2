#include <gtest/gtest.h>

#include "base/bytes.hpp"
#include "base/host.hpp"
#include "sample_files.hpp"

namespace perdure {
namespace {

/// A machine of 64 GiB, of which 48 are available.
class MemoryFactsTest : public testing::Test {
 protected:
  void SetUp() override {
    files.write("proc/meminfo",
                "MemTotal:       67108864 kB\nMemFree:  1024 kB\nMemAvailable:   50331648 kB\n");
  }

  void join_version_2(const std::string& group, const std::string& mounted = "/") const {
    files.write("proc/self/cgroup", "0::" + group + "\n");
    files.write("proc/self/mountinfo",
                "30 24 0:26 " + mounted + " /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  void write_gib(const std::string& name, std::uint64_t count) const {
    files.write(name, fmt::format("{}\n", count * gib));
  }

  void expect_gib(std::uint64_t limit, std::uint64_t headroom) const {
    const MemoryFacts facts = memory_facts(files.root());
    EXPECT_EQ(facts.limit_bytes, limit * gib);
    EXPECT_EQ(facts.headroom_bytes, headroom * gib);
  }

  SampleFiles files;
};

TEST_F(MemoryFactsTest, WithoutALimitTheJobHasTheMachine) {
  expect_gib(64, 48);
  join_version_2("/job");
  files.write("cg/job/memory.max", "max\n");
  expect_gib(64, 48);
}

TEST_F(MemoryFactsTest, PageCacheCountsAsFreeAndSharedMemoryDoesNot) {
  join_version_2("/job");
  write_gib("cg/job/memory.max", 16);
  write_gib("cg/job/memory.current", 15);
  files.write("cg/job/memory.stat",
              fmt::format("file {}\nshmem {}\ninactive_file {}\nactive_file {}\n", 9 * gib, 4 * gib,
                          3 * gib, 2 * gib));
  expect_gib(16, 6);
}

TEST_F(MemoryFactsTest, LimitAndHeadroomEachComeFromTheTightestAncestor) {
  join_version_2("/user/job:1/step");
  files.write("cg/user/job:1/step/memory.max", "max\n");
  write_gib("cg/user/job:1/memory.max", 8);
  write_gib("cg/user/job:1/memory.current", 1);
  write_gib("cg/user/memory.max", 32);
  write_gib("cg/user/memory.current", 30);
  expect_gib(8, 2);
}

TEST_F(MemoryFactsTest, AContainerFindsItsGroupAtTheMountPoint) {
  join_version_2("/docker/abc", "/docker/abc");
  write_gib("cg/memory.max", 4);
  write_gib("cg/memory.current", 5);
  expect_gib(4, 0);
}

TEST_F(MemoryFactsTest, VersionOneIsReadFromItsMemoryController) {
  files.write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/slurm/job\n0::/\n");
  files.write("proc/self/mountinfo",
              "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
              "40 36 0:36 / /cg/memory rw - cgroup cgroup rw,memory\n");
  files.write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write_gib("cg/memory/slurm/job/memory.limit_in_bytes", 10);
  write_gib("cg/memory/slurm/job/memory.usage_in_bytes", 7);
  files.write("cg/memory/slurm/job/memory.stat", fmt::format("total_inactive_file {}\n", 2 * gib));
  expect_gib(10, 5);
}

TEST(MemoryOfThisMachine, IsKnownWithOrWithoutProc) {
  const SampleFiles nothing;
  for (const MemoryFacts facts : {memory_facts(), memory_facts(nothing.root())}) {
    EXPECT_GT(facts.limit_bytes, 64 * mib);
    EXPECT_LE(facts.headroom_bytes, facts.limit_bytes);
  }
}

}  // namespace
}  // namespace perdure
