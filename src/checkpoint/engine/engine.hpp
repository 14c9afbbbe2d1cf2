#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "checkpoint/engine/schedule.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {

/// Hashes, flushes and fingerprints shards. Schedule says in which order. Thread-safe.
class Engine {
 public:
  /// Called after each step, with no lock held.
  using Report = std::function<void(std::uint64_t task, const Status& outcome)>;

  /// With no threads, submit does the whole task before it returns. An engine that
  /// `serves_node` gets the tasks of all the node's ranks, and so can aggregate their shards.
  explicit Engine(std::size_t most_threads, bool serves_node = false)
      : most_threads_(most_threads), serves_node_(serves_node) {}
  /// Finishes what was submitted.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// `slot` is required if the task's source is staging.
  void submit(std::shared_ptr<const Store> store, FlushTask task, std::shared_ptr<SlotFile> slot,
              Report report);
  void allow_threads(std::size_t count);
  /// Other ranks' shards needn't wait for this one's any more.
  void note_left(const Store& store, const Attempt& attempt, std::uint32_t rank);

  /// While any application is copying, the engine leaves the memory bus to it, for a bounded time.
  void begin_copy();
  void end_copy();

  /// For work that others do on its behalf: shows progress, and pauses as a step would.
  void between_chunks() { between_chunks({}); }

  /// Grows as long as work is getting done.
  std::uint64_t progress() const { return progress_.load(std::memory_order_relaxed); }

  /// The same for one rank: its own steps' progress, or everyone's while it waits its turn.
  std::uint64_t progress_of(const Attempt& attempt, std::uint32_t rank);

 private:
  struct Job {
    std::shared_ptr<const Store> store;
    FlushTask task;
    std::shared_ptr<SlotFile> slot;
    Report report;
    Instant submitted = std::chrono::steady_clock::now();
    bool running = false;
    std::uint64_t last_progress = 0;  ///< Accessed atomically while it is running.
  };

  /// Jobs whose next steps run as one.
  using Party = std::vector<Job*>;

  bool aggregates(const Store& store) const;
  Party next_party();
  void work();
  std::vector<FlushTask> run_step(const Party& party);
  void between_chunks(const Party& party);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable copy_ended_;
  std::list<Job> jobs_;
  Schedule schedule_;
  std::size_t most_threads_;
  bool serves_node_;
  std::size_t idle_threads_ = 0;
  bool stopping_ = false;
  std::atomic<int> copies_ = 0;
  Instant pause_until_;
  std::atomic<std::uint64_t> progress_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace perdure
