#pragma once

#include <algorithm>

#include "analysis/events/event.hpp"
#include "base/result.hpp"

namespace perdure {

/// Adds a total to `target` so that its byte range ends at `extent`, which is 0 if unknown. The
/// bytes beyond one pass over the file become a second total, of no calls.
template <class Target>
Status add_placed_total(Target& target, TraceEvent total, std::int64_t extent) {
  if (extent <= 0 || total.bytes <= 0) return target.add(total);
  TraceEvent repeated = total;
  total.bytes = std::min(total.bytes, extent);
  total.offset = extent - total.bytes;
  PERDURE_TRY(target.add(total));
  repeated.bytes -= total.bytes;
  repeated.calls = repeated.busy_ns = 0;
  return repeated.bytes > 0 ? target.add(repeated) : Status{};
}

}  // namespace perdure
