#include "memory/classes/heap.hpp"

#include <gmock/gmock.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <thread>

namespace perdure::classes {
namespace {

MemoryClass on_node(std::uint32_t node) { return {fmt::format("class{}", node), {node}}; }

/// A machine with any number of nodes, which only notes where each range would be.
class NotedPages final : public Pages {
 public:
  Status place(MutableBytes range, const Numbers& nodes, bool /*strict*/) override {
    const std::lock_guard lock(mutex_);
    if (calls_until_failure-- == 0) return Error{ErrorKind::denied, "refused"};
    ranges_.erase(ranges_.lower_bound(range.data()),
                  ranges_.lower_bound(range.data() + range.size()));
    if (nodes.front() != full_node) ranges_[range.data()] = nodes.front();
    return {};
  }
  Result<Residence> find(MutableBytes range, const Numbers& nodes) override {
    const std::lock_guard lock(mutex_);
    const auto found = ranges_.find(range.data());
    const bool is_placed = found != ranges_.end() && found->second == nodes.front();
    return Residence{range.size(), is_placed ? range.size() : 0};
  }
  std::uint32_t node_of(void* block) {
    return std::prev(ranges_.upper_bound(static_cast<std::byte*>(block)))->second;
  }

  std::uint32_t full_node = 99;
  std::int64_t calls_until_failure = -1;

 private:
  std::mutex mutex_;
  std::map<std::byte*, std::uint32_t> ranges_;
};

TEST(Heap, BlocksAreAlignedAndApart) {
  NotedPages pages;
  Heap heap(on_node(0), false, pages);
  std::map<std::uintptr_t, std::size_t> blocks;
  for (std::size_t size = 0; size < 3 * mib; size += size / 9 + 1) {
    for (const std::size_t alignment : {1UL, 64UL, 4 * kib, 16 * kib, 2 * mib}) {
      auto* const block = static_cast<char*>(*heap.allocate(size, alignment));
      const auto address = reinterpret_cast<std::uintptr_t>(block);
      ASSERT_EQ(address % alignment, 0U) << size;
      ASSERT_TRUE(blocks.emplace(address, size).second);
      if (size > 0) block[size - 1] = 1;
    }
  }
  std::uintptr_t end = 0;
  for (const auto& [address, size] : blocks) {
    ASSERT_GE(address, end);
    end = address + size;
  }
}

TEST(Heap, FreedBlocksAreUsedAgainOrGivenBack) {
  NotedPages pages;
  Heap heap(on_node(0), false, pages);
  for (std::size_t size = 1; size <= Heap::largest_pooled; size = size * 3 + 1) {
    void* const block = *heap.allocate(size, 8);
    std::thread([&] { heap.free(block); }).join();
    EXPECT_EQ(*heap.allocate(size, 8), block) << size;
  }
  const std::uint64_t before = heap.residence()->resident_bytes;
  heap.free(*heap.allocate(Heap::largest_pooled + 1, 8));
  EXPECT_EQ(heap.residence()->resident_bytes, before);
}

TEST(Heap, MigratingOneMovesAllOfItAndNothingOfAnother) {
  NotedPages pages;
  Heap moved(on_node(0), false, pages);
  Heap left(on_node(0), false, pages);
  std::vector<std::pair<void*, void*>> blocks;
  for (std::size_t size = 8; size < 16 * mib; size += size / 2) {
    blocks.emplace_back(*moved.allocate(size, 8), *left.allocate(size, 8));
  }
  ASSERT_TRUE(moved.migrate(on_node(1)).ok());
  blocks.emplace_back(*moved.allocate(5 * mib, 8), *left.allocate(5 * mib, 8));
  for (const auto& [of_moved, of_left] : blocks) {
    EXPECT_EQ(pages.node_of(of_moved), 1U);
    EXPECT_EQ(pages.node_of(of_left), 0U);
  }
}

TEST(Heap, ARefusedMigrationIsUndoneAndAPartialOneIsReported) {
  NotedPages pages;
  Heap heap(on_node(0), false, pages);
  const std::array blocks{*heap.allocate(8, 8), *heap.allocate(2 * mib, 8)};
  pages.calls_until_failure = 1;
  EXPECT_TRUE(heap.migrate(on_node(1)).is(ErrorKind::denied));
  EXPECT_EQ(heap.class_name(), "class0");
  for (void* const block : blocks) EXPECT_EQ(pages.node_of(block), 0U);

  const Status partial = heap.migrate(on_node(pages.full_node));
  ASSERT_TRUE(partial.is(ErrorKind::busy));
  EXPECT_THAT(partial.error().message, testing::HasSubstr("did not move to class99"));
  EXPECT_EQ(heap.class_name(), "class99");
}

TEST(Heap, ThreadsAllocateWhileItMigrates) {
  NotedPages pages;
  Heap heap(on_node(0), false, pages);
  const auto work = [&](int mark) {
    std::array<std::span<char>, 32> held{};
    for (std::size_t step = 0; step < 2000; ++step) {
      std::span<char>& block = held[step * 7 % held.size()];
      if (!block.empty()) {
        ASSERT_EQ(block.front() + block.back(), 2 * mark);
      }
      heap.free(block.data());
      const std::size_t size = step % 500 == 0 ? 2 * mib : 1 + step * 37 % 900;
      block = {static_cast<char*>(*heap.allocate(size, 8)), size};
      block.front() = block.back() = static_cast<char>(mark);
    }
  };
  std::array<std::jthread, 10> threads;  // More than there are lanes.
  for (int mark = 0; std::jthread & thread : threads) thread = std::jthread(work, ++mark);
  for (std::uint32_t round = 0; round < 50; ++round) {
    EXPECT_TRUE(heap.migrate(on_node(round % 2)).ok());
  }
}

TEST(Heap, TheKernelHasItsPolicyAndItsPages) {
  for (const bool strict : {false, true}) {
    const auto heap = Heap::create("local", strict);
    if (heap.is(ErrorKind::unsupported)) GTEST_SKIP() << heap.error().message;
    ASSERT_TRUE(heap.ok()) << heap.error().message;
    EXPECT_EQ((*heap)->residence()->resident_bytes, 0U);
    void* const block = *(*heap)->allocate(3 * mib, 8);
    std::memset(block, 1, 3 * mib);
    ASSERT_TRUE((*heap)->migrate("local").ok());
    EXPECT_EQ((*heap)->residence()->placed_bytes, 3 * mib + system_page_size());

    int mode = MPOL_DEFAULT;
    if (::syscall(SYS_get_mempolicy, &mode, nullptr, 0, block, MPOL_F_ADDR) != 0) {
      GTEST_SKIP() << "this kernel or container has no NUMA calls";
    }
    EXPECT_NE(mode, MPOL_DEFAULT);
    EXPECT_EQ(mode == MPOL_BIND, strict);
  }
}

}  // namespace
}  // namespace perdure::classes
