#pragma once

#include <functional>
#include <memory>

#include "storage/remote/client.hpp"

namespace perdure::remote {

/// Bytes that one process has borrowed, and that go with it. They start as zeros. Offsets and sizes
/// are multiples of the unit. Any threads may use it at once, but not on a range that one writes.
class Memory {
 public:
  virtual ~Memory() = default;

  virtual Status read(std::uint64_t offset, MutableBytes into) = 0;
  virtual Status write(std::uint64_t offset, ByteView bytes) = 0;
  /// For bytes that failed the caller's own check: reads them again, leaving out each pool in turn,
  /// until `is_sound` accepts them. The pool at fault is then rebuilt. Otherwise it is `damaged`.
  virtual Status reread(std::uint64_t offset, MutableBytes into,
                        const std::function<bool()>& is_sound) = 0;
  /// How many more pools could be lost just now; negative once data is.
  virtual int margin() const = 0;
};

/// `size` is a multiple of `unit`, which is a multiple of 4 KiB. All of it is reserved at once, so
/// no write fails for lack of room. Each unit is cut over the URL's pools, with its parity. The
/// part of a pool that fails is rebuilt in the background, once a pool answers at that address
/// again.
Result<std::unique_ptr<Memory>> borrow(std::shared_ptr<Client> client, std::uint64_t size,
                                       std::uint64_t unit);

}  // namespace perdure::remote
