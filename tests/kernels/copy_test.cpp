#include "kernels/copy.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

namespace perdure {
namespace {

std::vector<std::byte> noise(std::size_t size) {
  std::mt19937 generator(static_cast<std::uint32_t>(size));
  std::vector<std::byte> bytes(size);
  std::ranges::generate(bytes, [&] { return static_cast<std::byte>(generator()); });
  return bytes;
}

bool copies_exactly(std::span<const std::byte> from, std::size_t target_offset) {
  std::vector<std::byte> target(target_offset + from.size() + 512, std::byte{0x5A});
  std::vector<std::byte> expected = target;
  std::memcpy(expected.data() + target_offset, from.data(), from.size());
  stream_copy(target.data() + target_offset, from);
  return std::memcmp(target.data(), expected.data(), target.size()) == 0;
}

/// Runs once for each instruction set that this machine has.
class StreamCopyWith : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(EachTarget, StreamCopyWith,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(StreamCopyWith, NamesTheInstructionSetInUse) {
  EXPECT_STREQ(simd_target_name(), hwy::TargetName(GetParam()));
}

TEST_P(StreamCopyWith, CopiesEverySizeAndNothingMore) {
  const std::vector<std::byte> source = noise((1 << 20) + 300);
  for (const std::size_t base : {0, 8000, 1 << 16}) {
    for (std::size_t size = base; size < base + 520; ++size) {
      ASSERT_TRUE(copies_exactly(std::span(source).first(size), size % 7)) << size;
    }
  }
  EXPECT_TRUE(copies_exactly(source, 0));
}

TEST_P(StreamCopyWith, CopiesAtEveryAlignment) {
  const std::vector<std::byte> source = noise(20000);
  for (const std::size_t source_offset : {0, 1, 8, 31, 63}) {
    for (std::size_t target_offset = 0; target_offset <= 256; ++target_offset) {
      ASSERT_TRUE(copies_exactly(std::span(source).subspan(source_offset), target_offset))
          << source_offset << " to " << target_offset;
    }
  }
}

TEST_P(StreamCopyWith, ReadsNothingOutsideTheSource) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* const mapping = ::mmap(nullptr, 10 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(mapping, MAP_FAILED);
  const std::span readable(static_cast<std::byte*>(mapping) + page, 8 * page);
  ASSERT_EQ(::mprotect(readable.data(), readable.size(), PROT_READ), 0);
  for (std::size_t offset = 0; offset < 130; ++offset) {
    EXPECT_TRUE(copies_exactly(readable, offset)) << offset;
  }
  ::munmap(mapping, 10 * page);
}

TEST(StreamCopy, AcceptsNullPointersWithNoBytes) {
  EXPECT_NO_FATAL_FAILURE(stream_copy(nullptr, {}));
}

TEST(StreamCopy, StoresAreSeenByAThreadThatIsToldAfterwards) {
  constexpr int rounds = 200;
  std::vector<std::byte> target(1 << 14);
  std::atomic<int> turn{0};
  const auto await_turn = [&](int wanted) {
    while (turn.load(std::memory_order_acquire) != wanted) std::this_thread::yield();
  };
  int stale_rounds = 0;
  std::thread reader([&] {
    for (int round = 0; round < rounds; ++round) {
      await_turn(2 * round + 1);
      const auto is_fresh = [&](std::byte value) { return value == static_cast<std::byte>(round); };
      if (!std::all_of(target.rbegin(), target.rend(), is_fresh)) ++stale_rounds;
      turn.store(2 * round + 2, std::memory_order_release);
    }
  });
  for (int round = 0; round < rounds; ++round) {
    await_turn(2 * round);
    stream_copy(target.data(), std::vector(target.size(), static_cast<std::byte>(round)));
    turn.store(2 * round + 1, std::memory_order_release);
  }
  reader.join();
  EXPECT_EQ(stale_rounds, 0);
}

}  // namespace
}  // namespace perdure
