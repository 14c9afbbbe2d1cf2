#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "storage/remote/memory.hpp"

namespace perdure::far {

/// What a test keeps of the memory that it lends to a region.
struct FakePool {
  Bytes bytes;
  std::atomic<bool> fails_reads = false;
  std::atomic<bool> fails_writes = false;
  std::atomic<bool> damages_reads = false;
  std::atomic<bool> damages_rereads = false;
  std::atomic<int> rereads = 0;
};

/// It fails the test if a range is used while it is written.
class FakeMemory : public remote::Memory {
 public:
  FakeMemory(FakePool& pool, std::uint64_t size, std::uint64_t unit)
      : pool_(pool), unit_(unit), users_(size / unit) {
    pool_.bytes.assign(size, std::byte{0});
  }

  Status read(std::uint64_t offset, MutableBytes into) override {
    if (pool_.fails_reads) return Error{ErrorKind::timeout, "pool a:1 is silent"};
    copy(offset, into.size(), [&](std::byte* at) { std::memcpy(into.data(), at, into.size()); });
    if (pool_.damages_reads) into.back() ^= std::byte{1};
    return {};
  }

  Status write(std::uint64_t offset, ByteView bytes) override {
    if (pool_.fails_writes) return Error{ErrorKind::io, "pool a:1 has gone"};
    copy(offset, bytes.size(), [&](std::byte* at) { std::memcpy(at, bytes.data(), bytes.size()); });
    return {};
  }

  Status reread(std::uint64_t offset, MutableBytes into,
                const std::function<bool()>& is_sound) override {
    ++pool_.rereads;
    if (!pool_.damages_rereads) std::memcpy(into.data(), &pool_.bytes[offset], into.size());
    if (is_sound()) return {};
    return Error{ErrorKind::damaged, "pool a:1 gave damaged bytes"};
  }

  int margin() const override { return 0; }

 private:
  template <class Copy>
  void copy(std::uint64_t offset, std::uint64_t size, const Copy& body) {
    ASSERT_TRUE(offset % unit_ == 0 && size % unit_ == 0 && offset + size <= pool_.bytes.size());
    const auto units = std::span(users_).subspan(offset / unit_, size / unit_);
    for (std::atomic<int>& users : units)
      EXPECT_EQ(users.fetch_add(1, std::memory_order_relaxed), 0);
    body(&pool_.bytes[offset]);
    for (std::atomic<int>& users : units) users.fetch_sub(1, std::memory_order_relaxed);
  }

  FakePool& pool_;
  const std::uint64_t unit_;
  std::vector<std::atomic<int>> users_;
};

}  // namespace perdure::far
