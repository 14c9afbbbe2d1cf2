#pragma once

#include <string_view>

#include "analysis/events/event.hpp"
#include "base/result.hpp"

namespace perdure {

/// Where the reader of a trace puts what it finds, in any order.
class TraceSink {
 public:
  virtual ~TraceSink() = default;

  /// Each call adds one. `describe` corrects it when the trace tells more.
  virtual TraceId add_process(const TracedProcess& process) = 0;
  virtual void describe(TraceId id, const TracedProcess& process) = 0;
  /// The same arguments give the same id.
  virtual TraceId operation(Layer layer, Effect effect, std::string_view name) = 0;
  virtual TraceId file(std::string_view path) = 0;
  virtual TraceId site(std::string_view place) = 0;
  /// For a trace that names a file only after its events.
  virtual void rename_file(TraceId id, std::string_view path) = 0;

  /// A failure ends the reading.
  virtual Status add(const TraceEvent& event) = 0;
  virtual Status add(const UsageSample& sample) = 0;

  virtual void describe(const RunFacts& facts) = 0;
  /// Says what is missing from the run, and why.
  virtual void warn(std::string_view message) = 0;
};

}  // namespace perdure
