#include "checkpoint/engine/engine.hpp"

#include <algorithm>
#include <system_error>

#include "base/threads.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/flush.hpp"

namespace perdure {
namespace {

constexpr Duration longest_pause = std::chrono::seconds(2);

bool share_a_lane(const FlushTask& one, const FlushTask& other) {
  const auto target = [](const FlushTask& task) {
    return task.targets.empty() ? Role::staging : task.targets.front();
  };
  return one.shard.write.attempt == other.shard.write.attempt &&
         one.shard.rank == other.shard.rank && target(one) == target(other);
}

Error explain(const Store& store, const FlushTask& task, const Error& cause) {
  const std::string what = describe(task.shard.series, task.shard.write);
  if (task.targets.empty()) return cause.within("cannot hash " + what);
  Error error = store.on_tier(task.targets.front(), cause).within("cannot flush " + what);
  if (cause.kind != ErrorKind::damaged) {
    error.message +=
        fmt::format("; version {} is still in {}", task.shard.write.version,
                    store.address().staging_is_kept ? "scratch" : store.name_of(task.source));
  }
  return error;
}

void log_step(const Store& store, const FlushTask& task, const Status& outcome, Duration took) {
  if (outcome.ok() && task.targets.empty()) return;
  Event event = event_about(outcome.ok() ? "flush" : "error", task.shard.series, task.shard.write);
  const Role target = task.targets.empty() ? Role::staging : task.targets.front();
  event.tier = store.name_of(target);
  event.seconds = to_seconds(took);
  if (outcome.ok()) {
    event.level = name_of(store.level(target));
  } else {
    event.message = outcome.error().message;
  }
  EventLog(store, task.shard.write.attempt, task.shard.rank).add(std::move(event));
}

}  // namespace

Engine::~Engine() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void Engine::submit(std::shared_ptr<const Store> store, FlushTask task,
                    std::shared_ptr<SlotFile> slot, Report report) {
  Job job{std::move(store), std::move(task), std::move(slot), std::move(report)};
  {
    const std::lock_guard lock(mutex_);
    // A thread for each step that may come to run beside the others.
    for (std::size_t wanted = std::max<std::size_t>(job.task.targets.size(), 1);
         wanted > idle_threads_ && threads_.size() < most_threads_; --wanted) {
      try {
        threads_.push_back(start_thread("perdure-engine", [this] { work(); }));
      } catch (const std::system_error&) {
        break;  // The threads that there are, or else the caller, do the work.
      }
    }
    if (!threads_.empty()) {
      jobs_.push_back(std::move(job));
      changed_.notify_one();
      return;
    }
  }
  while (!job.task.done) run_step(job, job.task);
}

void Engine::allow_threads(std::size_t count) {
  const std::lock_guard lock(mutex_);
  most_threads_ = std::max(most_threads_, count);
}

void Engine::begin_copy() {
  const std::lock_guard lock(mutex_);
  if (copies_++ == 0) pause_until_ = std::chrono::steady_clock::now() + longest_pause;
}

void Engine::end_copy() {
  const std::lock_guard lock(mutex_);
  if (--copies_ == 0) copy_ended_.notify_all();
}

std::uint64_t Engine::progress_of(const Attempt& attempt, std::uint32_t rank) {
  const std::lock_guard lock(mutex_);
  std::optional<std::uint64_t> own;
  for (Job& job : jobs_) {
    if (job.running && job.task.shard.write.attempt == attempt && job.task.shard.rank == rank) {
      own = std::max(own.value_or(0), std::atomic_ref(job.last_progress).load());
    }
  }
  return own.value_or(progress());
}

void Engine::between_chunks(Job& job) {
  std::atomic_ref(job.last_progress).store(++progress_);
  if (copies_.load(std::memory_order_relaxed) == 0) return;
  std::unique_lock lock(mutex_);
  const Instant deadline = pause_until_;
  copy_ended_.wait_until(lock, deadline, [&] { return copies_ == 0; });
}

std::list<Engine::Job>::iterator Engine::next_job() {
  return std::find_if(jobs_.begin(), jobs_.end(), [&](const Job& job) {
    return std::none_of(jobs_.begin(), jobs_.end(), [&](const Job& other) {
      return other.running && share_a_lane(job.task, other.task);
    });
  });
}

void Engine::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    auto job = jobs_.end();
    ++idle_threads_;
    changed_.wait(lock, [&] {
      job = next_job();
      return job != jobs_.end() || (stopping_ && jobs_.empty());
    });
    --idle_threads_;
    if (job == jobs_.end()) return;
    job->running = true;
    FlushTask task = job->task;  // Other threads read the job's own, to find its lane.
    lock.unlock();
    run_step(*job, task);
    lock.lock();
    job->task = std::move(task);
    job->running = false;
    if (job->task.done) jobs_.erase(job);
    changed_.notify_all();
  }
}

/// Does the job's next step, and moves `task` past it.
void Engine::run_step(Job& job, FlushTask& task) {
  const Store& store = *job.store;
  const Instant start = store.clock().now();
  Status outcome = without_exceptions([&] { return copy(job); });
  (void)without_exceptions([&]() -> Status {
    if (!outcome.ok()) outcome = explain(store, task, outcome.error());
    log_step(store, task, outcome, store.clock().now() - start);
    return {};
  });
  task.finish_step(outcome.ok());
  // Before the report, on which the owner may want to reuse the slot.
  if (!task.needs_slot()) job.slot.reset();
  progress_.fetch_add(1, std::memory_order_relaxed);
  (void)without_exceptions([&]() -> Status {
    job.report(task.id, outcome);
    return {};
  });
}

Status Engine::copy(Job& job) {
  const FlushTask& task = job.task;
  const Store& store = *job.store;
  between_chunks(job);
  PERDURE_ASSIGN(const auto source, task.source == Role::staging
                                        ? ShardCopy::from_slot(store, task.shard, job.slot)
                                        : ShardCopy::open(store, task.source, task.shard));
  const BetweenChunks between = [&] { between_chunks(job); };
  Status copied = task.targets.empty()
                      ? observe_shard(store, *source, between)
                      : copy_shard(store, *source, task.targets.front(), between, task.bases);
  source->finish_hashing();  // A slot that couldn't be flushed needs its hashes all the more.
  return copied;
}

}  // namespace perdure
