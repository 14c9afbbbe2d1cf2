#pragma once

#include <memory>
#include <stop_token>

#include "memory/advisor/stopwatch.hpp"
#include "memory/pool/server.hpp"
#include "storage/remote/memory.hpp"

namespace perdure::advisor {

/// A private pool in this process, behind a link that can be made slow and busy.
class Testbed {
 public:
  /// For a workload whose far regions have `bytes`.
  static Result<std::unique_ptr<Testbed>> start(std::uint64_t bytes);

  const Access& access() const { return access_; }

  /// Calls `action` while the link is as given. The load is real: threads read from the pool at
  /// random times, as many clients would.
  Result<Timing> with_link(const Link& link, const std::function<Result<Timing>()>& action);

 private:
  Testbed() = default;
  Status await_leavers() const;
  Status make_load(double rate, std::uint32_t seed, const std::stop_token& stop);

  std::unique_ptr<pool::Server> server_;
  std::unique_ptr<remote::Memory> ballast_;
  Access access_;
};

}  // namespace perdure::advisor
