#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "base/worker.hpp"
#include "checkpoint/engine/engine.hpp"
#include "checkpoint/redundancy/duty.hpp"

namespace perdure {

struct ParityTask {
  std::uint64_t id = 0;
  Series series;
  WriteId write;
  Duty duty;
};

/// Does one rank's duties, in order. It waits for other nodes, and so has a thread of its own in
/// every mode. Thread-safe.
class Protector {
 public:
  /// It pauses, and shows progress, with `engine`, which must outlive it.
  Protector(std::shared_ptr<const Store> store, const net::Options& options, Engine& engine);
  /// Finishes what was submitted, as after stop_waiting.
  ~Protector() { stop_waiting(); }

  void submit(ParityTask task, Engine::Report report);
  /// If every rank took the write, a shard that isn't there never will be. If not, the task ends.
  void decide(const WriteId& write, bool complete);
  /// No more decisions will come, so a shard is awaited only as long as a silent node.
  void stop_waiting();

 private:
  struct Unended {
    int tasks = 0;  ///< Each search that finds a version has it protected.
    std::optional<bool> complete;
  };

  Status run(const ParityTask& task);
  bool await_shard(const WriteId& write, Instant began);

  std::shared_ptr<const Store> store_;
  net::Options options_;
  Engine& engine_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<WriteId, Unended> unended_;
  std::optional<Instant> alone_since_;
  Worker worker_{"perdure-parity", /*threaded=*/true};
};

}  // namespace perdure
