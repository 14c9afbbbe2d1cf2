#pragma once

#include <string>
#include <vector>

#include "analysis/events/sink.hpp"
#include "analysis/traces/byte_window.hpp"

namespace perdure {

/// All that a reader gave.
class ReadBack : public TraceSink {
 public:
  TraceId add_process(const TracedProcess& process) override;
  void describe(TraceId id, const TracedProcess& process) override;
  TraceId operation(Layer layer, Effect effect, std::string_view name) override;
  TraceId file(std::string_view path) override;
  TraceId site(std::string_view place) override;
  void rename_file(TraceId id, std::string_view path) override;
  Status add(const TraceEvent& event) override;
  Status add(const UsageSample& sample) override;
  void describe(const RunFacts& told) override { facts = told; }
  void warn(std::string_view message) override { warnings.emplace_back(message); }

  /// "posix/read pread 10..30 /a 4@8", and whatever else differs from a default event.
  std::vector<std::string> event_lines() const;
  /// "rank 2 pid 7 on n1: heat"
  std::vector<std::string> process_lines() const;

  std::string error;
  RunFacts facts;
  std::vector<TracedProcess> processes;
  std::vector<Operation> operations;
  std::vector<std::string> files;
  std::vector<std::string> sites;
  std::vector<TraceEvent> events;
  std::vector<UsageSample> samples;
  std::vector<std::string> warnings;
};

ReadBack read_path(const std::string& path);
/// Reads a file with these bytes.
ReadBack read_bytes(std::string_view bytes);

std::string deflated(std::string_view bytes, Deflation deflation);

}  // namespace perdure
