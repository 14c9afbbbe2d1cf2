#pragma once

// Where a process does something else in one run than in another.

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/variation/matching.hpp"
#include "analysis/variation/noise.hpp"

namespace perdure::variation {

/// An event that would recur in an undisturbed run. It may be many calls, with others between them.
struct Step {
  double start = 0;
  double end = 0;
  std::int64_t calls = 1;
  TraceId operation = no_id;  ///< The Matching's.
  TraceId file = no_id;
  std::int32_t sender = -1;
  TraceId own_file = no_id;  ///< The run's.
  TraceId own_site = no_id;
};

struct Steps {
  static constexpr std::size_t most = 2'000'000;

  std::vector<Step> all;
  bool are_cut = false;  ///< The process has more events than `most`.
};

/// What its main thread does, by start time, without polls and without what libraries do inside
/// a call.
Result<Steps> read_steps(std::span<const Run> runs, const Matching& matching, std::size_t run,
                         TraceId role);

/// What each run does where they first differ; nothing if it has ended.
struct Fork {
  std::optional<Step> baseline;
  std::optional<Step> other;
  std::int64_t calls_before = 0;  ///< On which they agree.
};

struct Alignment {
  std::vector<Meeting> meetings;
  std::vector<std::size_t> steps;  ///< For each meeting, the other run's last step before it.
  std::optional<Fork> fork;
  bool reached_an_end = false;  ///< Of either run's steps.
};

/// Follows two runs for as long as they make the same calls, however those were merged into steps
/// and whichever senders they matched.
Alignment align(std::span<const Step> baseline, std::span<const Step> other);

struct Contender {
  std::int64_t messages = 0;       ///< In the whole baseline.
  std::int64_t messages_here = 0;  ///< Those of them that were received at the race's call site.
  /// How much longer than in the baseline its message in the race took, since its message before.
  double delay = 0;
  std::optional<double> next_delay;  ///< The same for the one after.
};

struct Race {
  Fork fork;  ///< Counts wildcard receives.
  std::map<std::int32_t, Contender> senders;
  /// Even within the baseline, the senders don't take turns at that call site.
  bool is_habitual = false;
};

/// The first wildcard receive that matched another sender.
std::optional<Race> find_race(std::span<const Step> baseline, std::span<const Step> other);

}  // namespace perdure::variation
