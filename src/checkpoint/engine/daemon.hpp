#pragma once

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace perdure {

struct DaemonOptions {
  /// How long it runs with no client and no work.
  Duration idle = std::chrono::minutes(1);
  /// It exits as soon as its clients have come and gone and their work is done.
  bool transient = false;
};

/// Serves the ranks that connect to `listener`, until it is idle or `stop` is readable. Either way
/// it first sees its ranks out, since a scheduler signals them too and they may have a last
/// checkpoint to take. It finishes its flushes, and clears up after ranks that died. It is for a
/// process of its own, which must exit straight afterwards: the last rank's connection is left
/// open, so that the rank can wait for that.
Status serve_ranks(Descriptor listener, const Descriptor& stop, const DaemonOptions& options);

}  // namespace perdure
