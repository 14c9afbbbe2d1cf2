#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "checkpoint/engine/flush_task.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {

/// Hashes shards and flushes them. Each rank's steps to one tier run in the order submitted, and
/// others run side by side. Thread-safe.
class Engine {
 public:
  /// Called after each step, with no lock held.
  using Report = std::function<void(std::uint64_t task, const Status& outcome)>;

  /// With no threads, submit does the whole task before it returns.
  explicit Engine(std::size_t most_threads) : most_threads_(most_threads) {}
  /// Finishes what was submitted.
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// `slot` is required if the task's source is staging.
  void submit(std::shared_ptr<const Store> store, FlushTask task, std::shared_ptr<SlotFile> slot,
              Report report);
  void allow_threads(std::size_t count);

  /// While any application is copying, the engine leaves the memory bus to it, for a bounded time.
  void begin_copy();
  void end_copy();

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
    bool running = false;
    std::uint64_t last_progress = 0;  ///< Accessed atomically while it is running.
  };

  std::list<Job>::iterator next_job();
  void work();
  void run_step(Job& job, FlushTask& task);
  Status copy(Job& job);
  void between_chunks(Job& job);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable copy_ended_;
  std::list<Job> jobs_;
  std::size_t most_threads_;
  std::size_t idle_threads_ = 0;
  bool stopping_ = false;
  std::atomic<int> copies_ = 0;
  Instant pause_until_;
  std::atomic<std::uint64_t> progress_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace perdure
