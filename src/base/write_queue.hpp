#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/bytes.hpp"

namespace perdure {

/// Writes that the kernel carries out while the caller goes on. One thread uses it at a time.
class WriteQueue {
 public:
  static constexpr std::size_t capacity = 16;

  struct Outcome {
    std::uint64_t offset = 0;
    ByteView bytes;
    std::size_t written = 0;  ///< Less than all of them after a short or failed write.
    int error = 0;
  };

  /// Null where io_uring is missing or disabled.
  static std::unique_ptr<WriteQueue> create(int descriptor);
  /// Waits for the writes that are pending.
  virtual ~WriteQueue() = default;

  virtual std::size_t pending() const = 0;
  /// Requires pending() < capacity, and at most 1 GiB.
  virtual void start(std::uint64_t offset, ByteView bytes) = 0;
  /// Waits for the oldest pending write.
  virtual Outcome finish_oldest() = 0;
};

}  // namespace perdure
