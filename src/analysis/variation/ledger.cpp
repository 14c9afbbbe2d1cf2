#include "analysis/variation/ledger.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/variation/checkpoints.hpp"
#include "analysis/variation/noise.hpp"

namespace perdure::variation {
namespace {

using Totals = std::vector<const EventTotal*>;

Result<Life> life_of(const Run& run, TraceId process, const Totals& totals) {
  Life life{.start = INFINITY};
  const auto cover = [&](std::int64_t from_ns, std::int64_t to_ns) {
    life.start = std::min(life.start, seconds_of(from_ns));
    life.end = std::max(life.end, seconds_of(to_ns));
  };
  if (sees_only_io(run)) return Life{0, length_of(run)};
  for (const EventTotal* total : totals) cover(total->first_ns, total->last_ns);
  if (process != no_id) {
    PERDURE_ASSIGN(const std::vector<UsageSample> samples, run.samples(process));
    if (samples.size() > 1) {
      const UsageSample& first = samples.front();
      const UsageSample& last = samples.back();
      cover(first.time_ns, last.time_ns);
      life.cpu = seconds_of(last.cpu_ns) - seconds_of(first.cpu_ns);
      life.runnable = seconds_of(last.runnable_ns) - seconds_of(first.runnable_ns);
      life.device_bytes = static_cast<double>(last.device_bytes_read) -
                          static_cast<double>(first.device_bytes_read);
    }
  }
  life.start = std::min(life.start, life.end);
  return life;
}

double working_cpu_in(const Life& life, double waited) {
  const double demand = life.cpu + life.runnable;
  const double rest = std::max(life.end - life.start - waited, demand - waited);
  return demand > 0 ? life.cpu * std::clamp(rest / demand, 0.0, 1.0) : 0;
}

double seconds_in(const std::vector<Entry>& entries, Account account) {
  double sum = 0;
  for (const Entry& entry : entries) sum += entry.account == account ? entry.seconds : 0;
  return sum;
}

/// Of a process in the faster runs.
struct Usual {
  double queueing = 0;  ///< The time without a core, for each second on one.
  double runnable = 0;
  double seconds_not_waiting = 0;
};

/// Divides the life of one process in one run.
class Bookkeeper {
 public:
  Bookkeeper(const Matching& matching, std::size_t run, TraceId role, const Life& life)
      : matching_(matching), blank_{.run = run, .role = role}, life_(life) {
    between_calls_[no_id] = life.end - life.start;
  }

  /// `sharers` is the number of ranks that the total is of.
  void add(const EventTotal& total, double sharers) {
    const Matching::Ids& ids = matching_.of_run[blank_.run];
    Entry entry = blank_;
    entry.phase = matched(ids.operations, total.phase);
    entry.operation = matched(ids.operations, total.operation);
    entry.file = matched(ids.files, total.file);
    entry.seconds = seconds_of(total.busy_ns) / sharers;
    entry.calls = static_cast<double>(total.calls);
    entry.bytes = static_cast<double>(total.bytes);
    entry.distinct_bytes =
        static_cast<double>(total.extent > 0 ? std::min(total.bytes, total.extent) : total.bytes);
    const Operation& operation = matching_.operations[entry.operation];
    if (operation.layer == Layer::phase) {
      between_calls_[entry.operation] += entry.seconds;
      between_calls_[entry.phase] -= entry.seconds;
      return;
    }
    if (operation.layer == Layer::perdure) {
      if (!is_perdure_call(operation)) return;
      entry.account = Account::checkpoint;
      entry.file = no_id;
    } else if (operation.layer == Layer::mpi) {
      entry.account = Account::wait;
    } else if (operation.layer == Layer::other) {
      entry.account = Account::span;
    } else if (entry.file == no_id || is_channel(matching_.files[entry.file])) {
      return;
    }
    entries_.push_back(entry);
  }

  /// Perdure's calls hold each other, and I/O and MPI calls, which have entries of their own.
  Status trim_checkpoints(const Run& run) {
    const double all = seconds_in(entries_, Account::checkpoint);
    const TraceId process = matching_.roles[blank_.role].processes[blank_.run];
    if (all <= 0 || process == no_id) return {};
    PERDURE_ASSIGN(const double own, seconds_in_perdure_itself(run, process));
    for (Entry& entry : entries_) {
      if (entry.account == Account::checkpoint) entry.seconds *= own / all;
    }
    return {};
  }

  void forget_time_between_calls() { between_calls_.clear(); }

  double seconds_waiting() const { return seconds_in(entries_, Account::wait); }
  double seconds_not_waiting() const { return life_.end - life_.start - seconds_waiting(); }

  std::vector<Entry> close(const Usual& usual) && {
    take_posix_out_of_mpiio();
    for (const Entry& entry : entries_) {
      if (entry.account != Account::span) between_calls_[entry.phase] -= entry.seconds;
    }
    double between = 0;
    for (auto& phase : between_calls_) between += phase.second = std::max(phase.second, 0.0);

    // What a rank loses to others while it polls in MPI delays nobody.
    const double io = seconds_in(entries_, Account::io);
    const double demand = life_.cpu + life_.runnable;
    const double active = std::clamp(demand, 0.0, between + io);
    const double unusual = life_.runnable - usual.queueing * life_.cpu;
    const double lost = std::min(seconds_not_waiting() - usual.seconds_not_waiting,
                                 life_.runnable - usual.runnable);
    const double queued =
        active > 0 ? std::clamp(std::min(unusual / demand, lost / active), 0.0, 1.0) : 0;

    // A rank whose waits are all seen answers for its pauses too.
    const double working = between > 0 ? std::min(active / between, 1.0) : 0;
    const double own = seconds_waiting() > 0 ? 1 : working;
    const double active_in_io = io > 0 ? std::max(active - between, 0.0) / io : 0;
    std::map<TraceId, double> queue;
    for (Entry& entry : entries_) {
      if (entry.account != Account::io) continue;
      queue[entry.phase] += entry.seconds * active_in_io * queued;
      entry.seconds *= 1 - active_in_io * queued;
    }
    for (const auto& [phase, seconds] : between_calls_) {
      book(Account::queue, phase, queue[phase] + seconds * working * queued);
      book(Account::compute, phase, seconds * (own - working * queued));
      book(Account::idle, phase, seconds * (1 - own));
    }
    return std::move(entries_);
  }

 private:
  Layer layer_of(const Entry& entry) const { return matching_.operations[entry.operation].layer; }

  void take_posix_out_of_mpiio() {
    std::map<TraceId, double> outer;
    std::map<TraceId, double> inner;
    for (const Entry& entry : entries_) {
      if (layer_of(entry) == Layer::mpiio) outer[entry.file] += entry.seconds;
    }
    for (const Entry& entry : entries_) {
      if (layer_of(entry) != Layer::posix || !outer.contains(entry.file)) continue;
      inner[entry.file] += entry.seconds;
    }
    for (Entry& entry : entries_) {
      if (layer_of(entry) != Layer::mpiio || inner[entry.file] <= 0) continue;
      entry.seconds *= 1 - inner[entry.file] / std::max(outer[entry.file], inner[entry.file]);
      entry.calls = entry.bytes = entry.distinct_bytes = 0;
    }
  }

  void book(Account account, TraceId phase, double seconds) {
    if (seconds <= 0) return;
    Entry& entry = entries_.emplace_back(blank_);
    entry.account = account;
    entry.phase = phase;
    entry.seconds = seconds;
  }

  const Matching& matching_;
  Entry blank_;
  Life life_;
  std::vector<Entry> entries_;
  std::map<TraceId, double> between_calls_;  ///< By phase.
};

struct Loser {
  TraceId role = no_id;
  double start = 0;  ///< In a slower run.
  double end = 0;
  double lost = 0;
  std::vector<double> seconds, calls, bytes;  ///< By run.
};

/// Of the processes that ran one after another, those that lost the most together.
std::vector<const Loser*> heaviest_chain(std::vector<Loser>& losers) {
  std::ranges::stable_sort(losers, {}, &Loser::end);
  std::vector<double> best(losers.size() + 1);  // Among the first so many.
  const auto ended_before = [&](std::size_t at) {
    const auto after = std::ranges::upper_bound(losers, losers[at].start, {}, &Loser::end);
    return std::min(at, static_cast<std::size_t>(after - losers.begin()));
  };
  for (std::size_t at = 0; at < losers.size(); ++at) {
    best[at + 1] = std::max(best[at], best[ended_before(at)] + losers[at].lost);
  }
  std::vector<const Loser*> chain;
  for (std::size_t count = losers.size(); count > 0;) {
    const bool is_in = best[count] > best[count - 1];
    if (is_in) chain.push_back(&losers[count - 1]);
    count = is_in ? ended_before(count - 1) : count - 1;
  }
  return chain;
}

void add_to(std::vector<double>& sums, const std::vector<double>& values) {
  for (std::size_t run = 0; run < sums.size(); ++run) sums[run] += values[run];
}

}  // namespace

Change Ledger::change_in(std::span<const double> by_run) const {
  return {median_of(by_run, fast), median_of(by_run, slow)};
}

Change Ledger::change_in(double Life::*figure, std::span<const TraceId> roles) const {
  std::vector<double> sums(fast.size() + slow.size());
  for (const TraceId role : roles) {
    for (std::size_t run = 0; run < sums.size(); ++run) sums[run] += lives[role][run].*figure;
  }
  return change_in(sums);
}

Growth Ledger::growth_of(const Entries& chosen) const {
  const std::vector<double> zeros(fast.size() + slow.size());
  std::vector<Loser> losers;
  for (const auto& [role, own] : grouped_by(chosen, &Entry::role)) {
    Loser loser{.role = role, .seconds = zeros, .calls = zeros, .bytes = zeros};
    for (const Entry* entry : own) {
      loser.seconds[entry->run] += entry->seconds;
      loser.calls[entry->run] += entry->calls;
      loser.bytes[entry->run] += entry->bytes;
    }
    loser.lost = change_in(loser.seconds).growth();
    loser.start = change_in(&Life::start, std::span(&role, 1)).slow;
    loser.end = change_in(&Life::end, std::span(&role, 1)).slow;
    if (loser.lost > 0) losers.push_back(std::move(loser));
  }
  Growth growth{.seconds = zeros};
  for (const Loser* loser : heaviest_chain(losers)) {
    growth.excess += loser->lost;
    add_to(growth.seconds, loser->seconds);
  }
  std::ranges::stable_sort(losers, std::greater(), &Loser::lost);
  std::vector<double> calls = zeros;
  std::vector<double> bytes = zeros;
  for (const Loser& loser : losers) {
    if (loser.lost < losers.front().lost / 2) break;
    growth.roles.push_back(loser.role);
    add_to(calls, loser.calls);
    add_to(bytes, loser.bytes);
  }
  growth.calls = change_in(calls);
  growth.bytes = change_in(bytes);
  return growth;
}

Entries Ledger::entries_in(Account account) const {
  Entries chosen;
  for (const Entry& entry : entries) {
    if (entry.account == account) chosen.push_back(&entry);
  }
  return chosen;
}

Result<Ledger> draw_up_ledger(std::span<const Run> runs, const Matching& matching, Group fast,
                              Group slow) {
  Ledger ledger{std::move(fast), std::move(slow)};
  std::vector totals(matching.roles.size(), std::vector<Totals>(runs.size()));
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const EventTotal& total : runs[run].summary.totals) {
      const TraceId role = matched(matching.of_run[run].roles, total.process);
      totals[role == no_id ? Matching::all_ranks : role][run].push_back(&total);
    }
  }
  for (TraceId role = 0; role < std::ssize(matching.roles); ++role) {
    std::vector<Life>& lives = ledger.lives.emplace_back();
    std::vector<Bookkeeper> books;
    std::vector<double> queueing;
    std::vector<double> not_waiting;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      PERDURE_ASSIGN(const Life life,
                     life_of(runs[run], matching.roles[role].processes[run], totals[role][run]));
      const std::int64_t sharers = role == Matching::all_ranks ? runs[run].summary.facts.ranks : 1;
      Bookkeeper& own = books.emplace_back(matching, run, role, life);
      for (const EventTotal* total : totals[role][run]) {
        own.add(*total, std::max(static_cast<double>(sharers), 1.0));
      }
      if (matching.roles[role].is_daemon ||
          (sees_only_io(runs[run]) && role != Matching::all_ranks)) {
        own.forget_time_between_calls();
      }
      PERDURE_TRY(own.trim_checkpoints(runs[run]));
      lives.emplace_back(life).working_cpu = working_cpu_in(life, own.seconds_waiting());
      queueing.push_back(life.cpu > 0 ? life.runnable / life.cpu : 0);
      not_waiting.push_back(own.seconds_not_waiting());
    }
    if (matching.roles[role].is_launcher) continue;
    const Usual usual{ledger.change_in(queueing).fast,
                      ledger.change_in(&Life::runnable, std::span(&role, 1)).fast,
                      ledger.change_in(not_waiting).fast};
    for (Bookkeeper& own : books) {
      const std::vector<Entry> entries = std::move(own).close(usual);
      ledger.entries.insert(ledger.entries.end(), entries.begin(), entries.end());
    }
  }
  return ledger;
}

std::map<TraceId, Entries> grouped_by(const Entries& entries, TraceId Entry::*id) {
  std::map<TraceId, Entries> groups;
  for (const Entry* entry : entries) {
    if (entry->*id != no_id) groups[entry->*id].push_back(entry);
  }
  return groups;
}

}  // namespace perdure::variation
