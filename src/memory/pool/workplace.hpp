#pragma once

#include "memory/pool/arena.hpp"
#include "memory/pool/service.hpp"
#include "storage/remote/protocol.hpp"

namespace perdure::pool {

/// A name's service, and the memory that it works on.
class Workplace {
 public:
  explicit Workplace(std::shared_ptr<Segment> segment) : segment_(std::move(segment)) {}

  const std::shared_ptr<Segment>& segment() const { return segment_; }

  /// For `take`. It is taken before the pool's lock.
  std::unique_lock<std::mutex> enter() { return std::unique_lock(mutex_); }
  /// Takes the next part of a request, and answers once that is whole.
  Result<Service::Answer> take(const remote::Header& header, Bytes part, const MakeService& make);
  /// Leaves the segment at rest, until the next request. False while one is being answered.
  bool try_stop();

 private:
  const std::shared_ptr<Segment> segment_;
  std::mutex mutex_;
  Bytes request_;
  std::unique_ptr<Service> service_;
};

}  // namespace perdure::pool
