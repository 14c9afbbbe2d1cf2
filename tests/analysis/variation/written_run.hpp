#pragma once

#include <string>
#include <vector>

#include "analysis/variation/run.hpp"

namespace perdure::variation {

/// A run that a test makes up. Each process has a clock, which its calls move on.
class WrittenRun {
 public:
  struct Call {
    Layer layer = Layer::posix;
    Effect effect = Effect::read;
    std::string name = "read";
    std::string file;
    double seconds = 0;
    std::int64_t bytes = 0;
    std::int32_t sender = -1;
    std::string site;
    std::int32_t thread = 0;
  };

  /// Its first processes are that many ranks.
  explicit WrittenRun(int ranks);

  TraceId start(const std::string& command, double time = 0);
  void call(TraceId process, const Call& call);
  void read(TraceId process, const std::string& file, double seconds, std::int64_t bytes = 1 << 20);
  void compute(TraceId process, double seconds, double queued = 0);
  void sleep(TraceId process, double seconds);
  void fetch(TraceId process, std::int64_t device_bytes);
  /// Of all ranks, which poll meanwhile, and get `share` of a core.
  void barrier(double seconds = 0, double share = 1);
  /// Waits for the sender's clock.
  void receive_from_any(TraceId process, TraceId sender);
  void begin(TraceId process, const std::string& phase);
  void end(TraceId process);

  Run done() const;

 private:
  struct Process {
    UsageSample first, now;
    std::vector<TraceEvent> events;
    TraceId phase = no_id;
    std::int64_t phase_start_ns = 0;
  };

  TraceId operation(const Operation& wanted);
  void add(const TraceEvent& event);

  int ranks_;
  RunSummary summary_;
  std::vector<Process> processes_;
};

}  // namespace perdure::variation
