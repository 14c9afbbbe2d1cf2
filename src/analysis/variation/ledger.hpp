#pragma once

// Every process's time in every run, divided so that no second is counted twice.

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "analysis/variation/matching.hpp"

namespace perdure::variation {

enum class Account : std::uint8_t {
  io,
  checkpoint,  ///< Held up by Perdure.
  wait,        ///< In MPI, and so for some other rank.
  queue,       ///< Without a core, for longer than is usual in the faster runs.
  compute,     ///< Between calls, for reasons of its own.
  idle,        ///< Between calls, perhaps waiting for another process.
  span,        ///< Named by a trace, but of no known kind. It overlaps the rest.
};

/// Its ids are the Matching's.
struct Entry {
  std::size_t run = 0;
  Account account = Account::io;
  TraceId role = no_id;
  TraceId phase = no_id;
  TraceId operation = no_id;
  TraceId file = no_id;
  double seconds = 0;
  double calls = 0;
  double bytes = 0;
  double distinct_bytes = 0;  ///< At most.
};

struct Life {
  double start = 0;
  double end = 0;
  double cpu = 0;          ///< This and the rest are 0 in a trace without samples.
  double working_cpu = 0;  ///< Without what MPI spent on polling.
  double runnable = 0;
  double device_bytes = 0;
};

using Entries = std::vector<const Entry*>;

/// How some entries differ between the faster and the slower runs.
struct Growth {
  /// What they add to the run: processes that run side by side count once, by the worst.
  double excess = 0;
  std::vector<double> seconds;  ///< By run, of the processes that count.
  std::vector<TraceId> roles;   ///< Those that lost at least half as much as the first.
  Change calls;                 ///< Of those.
  Change bytes;
};

struct Ledger {
  Group fast;
  Group slow;
  std::vector<Entry> entries;
  std::vector<std::vector<Life>> lives;  ///< By role, then by run.

  /// The medians of a figure that is given by run.
  Change change_in(std::span<const double> by_run) const;
  /// Of the sum over those roles.
  Change change_in(double Life::*figure, std::span<const TraceId> roles) const;
  Growth growth_of(const Entries& chosen) const;
  Entries entries_in(Account account) const;
};

Result<Ledger> draw_up_ledger(std::span<const Run> runs, const Matching& matching, Group fast,
                              Group slow);

/// Leaves out the entries that have no such id.
std::map<TraceId, Entries> grouped_by(const Entries& entries, TraceId Entry::*id);

}  // namespace perdure::variation
