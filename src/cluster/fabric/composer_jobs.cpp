// The composer's dealings with jobs under `perdure run --on`.

#include <algorithm>

#include "base/text.hpp"
#include "cluster/fabric/composer.hpp"

namespace perdure::fabric {
namespace {

/// Past the deadline, for a job's processes to end and its staging to be flushed.
constexpr Duration patience_with_stop = std::chrono::seconds(60);
constexpr std::size_t most_jobs_on_system = 64;

/// Cores can go while a job runs on the others.
bool disturbs_jobs(const State& state, const Plan::Step& step) {
  return std::ranges::any_of(step.removed, [&](const std::string& id) {
    const Device& device = state.blocks().at(id).device;
    return device.kind != kind::compute || device.handle.empty();
  });
}

}  // namespace

/// A drain that waits for a job may be asked for again, by force or with less time.
Drain Composer::drain_as_it_stands(const Plan& plan, const Terms& terms) const {
  Drain drain = terms.drain.value_or(Drain());
  for (const Move& move : plan.moves) {
    if (!terms.drain || move.from.empty()) continue;
    const Drain& latest = state_.blocks().at(move.block).drain;
    drain.deadline = std::min(drain.deadline, latest.deadline);
    drain.is_forced |= latest.is_forced;
  }
  return drain;
}

Answer<> Composer::stop_jobs(Lock& lock, const Plan& plan, const Terms& terms) {
  Instant deadline = Instant::max();
  Names halted;
  for (const Plan::Step& step : plan.steps) {
    if (!terms.drain && !disturbs_jobs(state_, step)) continue;
    halts_[step.system.id] = {deadline, fmt::format("it is giving up {}", listed(step.removed))};
    halted.push_back(step.system.id);
  }
  for (;; changed_.wait_for(lock, std::chrono::milliseconds(250))) {
    const Instant now = real_clock().now();
    const Drain drain = drain_as_it_stands(plan, terms);
    deadline = std::min(deadline, now + drain.deadline);
    const Job* running = nullptr;
    for (const std::string& id : halted) {
      halts_[id].deadline = deadline;
      for (const auto& [key, job] : state_.systems().at(id).jobs) {
        // One that falls silent during a drain may still be running.
        const bool counts = is_attended(job, now) || (terms.drain && !drain.is_forced);
        if (!job.is_stopped && counts) running = &job;
      }
    }
    if (running == nullptr || (drain.is_forced && now >= deadline)) return {};
    if (is_closed_) return Refusal(reason::stopping, "the service is stopping");
    if (terms.cancel.stop_requested()) return Refusal(reason::cancelled, "it was cancelled");
    if (now >= deadline + patience_with_stop) {
      return Refusal(reason::in_use,
                     fmt::format("job {} has not stopped", in_quotes(running->name)));
    }
  }
}

Answer<JobOrder> Composer::attend(const std::string& system, const Client& client,
                                  const JobReport& report) {
  const Lock lock(mutex_);
  const System* const found = find_in(state_.systems(), system);
  if (found == nullptr) return missing("system", system);
  PERDURE_TRY(check_owner(*found, client));
  const Instant now = real_clock().now();
  const bool has_ended = report.state == JobReport::State::ended;
  if (has_ended == found->jobs.contains(report.id)) {
    Edit edit;
    auto& jobs = edit.of(*found).jobs;
    // A silent one of that name is an earlier run of the same job.
    std::erase_if(jobs, [&](const auto& one) {
      return one.first == report.id ||
             (one.second.name == report.name && !is_attended(one.second, now));
    });
    if (!has_ended) jobs[report.id] = {report.name, report.host};
    if (jobs.size() > most_jobs_on_system) {
      return Refusal(reason::over_limit,
                     fmt::format("a system may have {} jobs", most_jobs_on_system));
    }
    edit.notices.push_back({Notice::About::system, system, Notice::What::changed,
                            fmt::format("job {} has {} system {}", in_quotes(report.name),
                                        has_ended ? "left" : "started on", system)});
    PERDURE_TRY(store(edit));
  }
  JobOrder order;
  if (has_ended) return order;

  const bool is_stopped = report.state == JobReport::State::stopped;
  if (is_stopped && state_.is_busy(system)) order = {Duration(0), "it is being changed"};
  for (const Block* block : state_.blocks_of(system)) {
    if (!block->has_failed()) continue;
    order = {block->drain.deadline, fmt::format("block {} has failed", block->id())};
  }
  if (const Halt* halt = find_in(halts_, system)) {
    order = {std::max(halt->deadline - now, Duration(0)), halt->cause};
  }
  Job& job = *state_.job(system, report.id);
  job.heard = now;
  // Without an order, it is about to go on.
  job.is_stopped = is_stopped && order.stop_within;
  if (job.is_stopped) changed_.notify_all();
  return order;
}

}  // namespace perdure::fabric
