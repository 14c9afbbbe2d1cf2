#pragma once

// When a job may start. The model, `stagger run` and the Slurm script all follow these rules.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace perdure::stagger {

/// An index into the list of jobs.
using JobId = std::uint32_t;

/// For each job, those that must have succeeded before it starts.
using Needs = std::vector<std::vector<JobId>>;

/// A job outside the groups waits for none of them, and holds none up.
inline constexpr std::uint32_t no_group = 0;

struct Turn {
  JobId job = 0;
  std::uint32_t group = 1;   ///< It waits until the jobs of all lower groups have ended.
  double delay_seconds = 0;  ///< From getting its slot to starting.

  bool operator==(const Turn&) const = default;
};

/// One turn for each job. A free slot goes to the first that has nothing else to wait for.
using Schedule = std::vector<Turn>;

/// Every job starts as soon as its needs and the slots allow.
Schedule all_together(std::size_t jobs);

/// Jobs that each need the next, and the last the first. Empty if there are none.
std::vector<JobId> find_cycle(const Needs& needs);

/// Hands out slots. Its arguments must outlive it.
class Dispatcher {
 public:
  Dispatcher(const Needs& needs, const Schedule& schedule, std::uint32_t slots);

  /// Gives a slot to a job, if one may have it now.
  std::optional<Turn> next();
  /// Frees the job's slot. Returns the jobs that will now never start, since they need it.
  std::vector<JobId> finish(JobId job, bool has_succeeded);

 private:
  enum class State : std::uint8_t { waiting, running, succeeded, failed };

  std::uint32_t open_group() const;

  const Needs& needs_;
  const Schedule& schedule_;
  std::uint32_t free_slots_;
  std::vector<State> states_;
};

struct Handover {
  Turn turn;
  std::optional<JobId> slot_from;  ///< The job that had the slot before.
};

/// The turns in the order in which they get slots, if each job takes so many `seconds`. It lacks
/// those that would wait for ever, as one does that needs a job of a later group.
std::vector<Handover> rehearse(const Needs& needs, const Schedule& schedule, std::uint32_t slots,
                               std::span<const double> seconds);

}  // namespace perdure::stagger
