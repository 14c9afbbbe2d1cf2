#include "checkpoint/engine/engine.hpp"

#include <algorithm>
#include <system_error>

#include "base/threads.hpp"
#include "checkpoint/engine/step.hpp"

namespace perdure {
namespace {

constexpr Duration longest_pause = std::chrono::seconds(2);

/// How long a shard waits for those that are to share its pack, and how long while one is being
/// copied. Late ones get a pack of their own.
constexpr Duration wait_for_company = std::chrono::seconds(2);
constexpr Duration wait_for_copying_company = std::chrono::seconds(20);
constexpr Duration company_check = std::chrono::milliseconds(50);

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
    for (std::size_t wanted =
             job.task.takes_prints ? 2 : std::max<std::size_t>(job.task.targets.size(), 1);
         wanted > idle_threads_ && threads_.size() < most_threads_; --wanted) {
      try {
        threads_.push_back(start_thread("perdure-engine", [this] { work(); }));
      } catch (const std::system_error&) {
        break;  // The threads that there are, or else the caller, do the work.
      }
    }
    if (!threads_.empty()) {
      if (aggregates(*job.store)) schedule_.note_submitted(job.task.shard, job.task.takes_prints);
      jobs_.push_back(std::move(job));
      changed_.notify_one();
      return;
    }
  }
  while (!job.task.done) job.task = std::move(run_step({&job}).front());
}

bool Engine::aggregates(const Store& store) const {
  return serves_node_ && store.address().policy.aggregated && store.address().node_ranks.size() > 1;
}

void Engine::note_left(const Store& store, const Attempt& attempt, std::uint32_t rank) {
  if (!aggregates(store)) return;
  const std::lock_guard lock(mutex_);
  schedule_.note_left(attempt, rank, store.address().node_ranks.size());
  changed_.notify_all();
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

void Engine::between_chunks(const Party& party) {
  const std::uint64_t progress = ++progress_;
  for (Job* job : party) std::atomic_ref(job->last_progress).store(progress);
  if (copies_.load(std::memory_order_relaxed) == 0) return;
  std::unique_lock lock(mutex_);
  const Instant deadline = pause_until_;
  copy_ended_.wait_until(lock, deadline, [&] { return copies_ == 0; });
}

Engine::Party Engine::next_party() {
  const Instant now = std::chrono::steady_clock::now();
  const Duration patience = copies_ > 0 ? wait_for_copying_company : wait_for_company;
  Party all;
  std::vector<QueuedStep> steps;
  for (Job& job : jobs_) {
    all.push_back(&job);
    QueuedStep& step = steps.emplace_back(QueuedStep{&job.task, job.running});
    const StoreAddress& address = job.store->address();
    if (aggregates(*job.store) && job.task.in_company && !job.task.targets.empty() &&
        job.task.targets.back() == Role::persistent) {
      step.company = address.node_ranks;
      step.is_impatient =
          stopping_ || now - job.submitted >= std::min(patience, address.timeout / 4);
    }
  }
  Party party;
  for (const std::size_t index : schedule_.next(steps)) party.push_back(all[index]);
  return party;
}

void Engine::work() {
  std::unique_lock lock(mutex_);
  while (!stopping_ || !jobs_.empty()) {
    const Party party = next_party();
    if (party.empty()) {
      ++idle_threads_;
      if (serves_node_ && !std::ranges::all_of(jobs_, &Job::running)) {
        changed_.wait_for(lock, company_check);
      } else {
        changed_.wait(lock);
      }
      --idle_threads_;
      continue;
    }
    for (Job* job : party) job->running = true;
    changed_.notify_one();  // For what else may be ready.
    lock.unlock();
    std::vector<FlushTask> tasks = run_step(party);
    lock.lock();
    for (std::size_t index = 0; index < party.size(); ++index) {
      party[index]->task = std::move(tasks[index]);
      party[index]->running = false;
    }
    jobs_.remove_if([](const Job& job) { return job.task.done; });
    changed_.notify_all();
  }
}

/// Returns the tasks as they are after the step. Other threads read the jobs' own meanwhile.
std::vector<FlushTask> Engine::run_step(const Party& party) {
  std::vector<StepInput> inputs;
  std::vector<FlushTask> tasks;
  for (const Job* job : party) {
    inputs.push_back({&job->task, job->slot});
    tasks.push_back(job->task);
  }
  const std::vector<Status> outcomes =
      do_step(*party.front()->store, inputs, [&] { between_chunks(party); });
  inputs.clear();
  for (std::size_t index = 0; index < party.size(); ++index) {
    tasks[index].finish_step(outcomes[index].ok());
    // Before the report, on which the owner may want to reuse the slot.
    if (!tasks[index].needs_slot()) party[index]->slot.reset();
    progress_.fetch_add(1, std::memory_order_relaxed);
    (void)without_exceptions([&]() -> Status {
      party[index]->report(tasks[index].id, outcomes[index]);
      return {};
    });
  }
  return tasks;
}

}  // namespace perdure
