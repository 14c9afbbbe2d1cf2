#pragma once

// What an application does with CUDA: on the machine's GPU, or else on the mock.

#include <cstddef>
#include <cstdint>
#include <future>
#include <vector>

namespace perdure::test::gpu {

bool is_mock();

class Buffer {
 public:
  explicit Buffer(const std::vector<std::int32_t>& values);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  std::int32_t* data() const { return data_; }
  std::size_t size() const { return size_; }
  void set(const std::vector<std::int32_t>& values) const;
  std::vector<std::int32_t> get() const;

 private:
  std::int32_t* data_ = nullptr;
  std::size_t size_;
};

/// A stream whose work doesn't begin until `release`.
class HeldStream {
 public:
  HeldStream();
  ~HeldStream();
  HeldStream(const HeldStream&) = delete;
  HeldStream& operator=(const HeldStream&) = delete;

  void* handle() const { return handle_; }
  void fill(const Buffer& buffer, unsigned char byte) const;
  void release() { gate_.set_value(); }

 private:
  void* handle_ = nullptr;
  std::promise<void> gate_;
  std::future<void> opened_ = gate_.get_future();
};

// These need the mock.

void fail_copies(bool fail);
/// How much has been copied to or from memory that wasn't pinned.
std::uint64_t pageable_bytes();
/// Streams, and ranges that are still pinned.
std::uint64_t leftovers();

}  // namespace perdure::test::gpu
