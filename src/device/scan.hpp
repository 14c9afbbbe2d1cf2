#pragma once

// Tells which of the application's buffers lie on a device. A process that hasn't loaded a device's
// driver by itself has none, and loads nothing.

#include <map>
#include <memory>
#include <utility>

#include "device/driver.hpp"

namespace perdure::device {

/// Looks at the buffers of one checkpoint or restore, which then share a queue for each device.
class Scan {
 public:
  Scan();

  /// If not, every buffer is the host's.
  bool has_driver() const { return driver_ != nullptr; }
  /// Also true if that can't be told.
  bool may_be_on_device(ByteView buffer) const;
  /// Null for the host's memory. See Driver::open_queue.
  Result<std::shared_ptr<Queue>> queue_for(ByteView buffer, Stream after = {});

 private:
  Driver* driver_;
  std::map<std::pair<Context, Stream>, std::shared_ptr<Queue>> queues_;
};

/// Copies to a buffer that may be on a device.
Status write(std::byte* buffer, ByteView bytes);

/// Memory on the host with the contents of a buffer: the buffer itself, unless that is on a device.
class HostImage {
 public:
  static Result<HostImage> of(Scan& scan, MutableBytes buffer, Stream after = {});
  /// For a buffer that is only read.
  static Result<HostImage> of(Scan& scan, ByteView buffer, Stream after = {});

  MutableBytes bytes() const { return {queue_ ? copy_.get() : buffer_.data(), buffer_.size()}; }
  /// Gives the buffer what has been written to bytes().
  Status write_back() { return queue_ ? queue_->upload(buffer_.data(), bytes()) : Status{}; }

 private:
  MutableBytes buffer_;
  std::shared_ptr<Queue> queue_;
  std::unique_ptr<std::byte[]> copy_;
};

}  // namespace perdure::device
