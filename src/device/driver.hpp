#pragma once

// The seam between Perdure and an accelerator. A plug-in implements it.

#include <cstdint>
#include <memory>
#include <optional>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure::device {

/// One of the application's streams, such as a cudaStream_t. Unset stands for all of them.
using Stream = std::optional<std::uintptr_t>;
/// Tells one device's memory from another's. 0 is the host's.
using Context = std::uintptr_t;

/// Copies to and from one device, in order and beside the application's own work. Thread-safe.
/// Destroying it waits for its copies.
class Queue {
 public:
  virtual ~Queue() = default;

  /// Both sides must stay as they are until `finish`.
  virtual Status start_download(std::byte* host, ByteView device) = 0;
  virtual Status start_upload(std::byte* device, ByteView host) = 0;
  virtual Status finish() = 0;
  /// Lets all devices write that memory directly, while the result lives. It must go before the
  /// memory is unmapped, and may outlive the queue.
  virtual Result<std::shared_ptr<void>> pin(MutableBytes host) = 0;

  Status download(std::byte* host, ByteView device) {
    PERDURE_TRY(start_download(host, device));
    return finish();
  }
  Status upload(std::byte* device, ByteView host) {
    PERDURE_TRY(start_upload(device, host));
    return finish();
  }
};

/// Thread-safe.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Result<Context> context_of(const void* address) = 0;
  /// Its copies come after what `after` has been given so far. Call it in the application's thread.
  virtual Result<std::shared_ptr<Queue>> open_queue(Context context, Stream after) = 0;
};

/// The plug-in's one export. The driver lives as long as the process. Null for another release.
using FindDriver = Driver* (*)(const char* release);
inline constexpr const char* find_driver_symbol = "perdure_find_driver";

}  // namespace perdure::device
