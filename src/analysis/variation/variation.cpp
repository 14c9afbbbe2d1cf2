#include "analysis/variation/variation.hpp"

#include <algorithm>
#include <set>

namespace perdure::variation {
namespace {

/// Of each side, the further runs in which a divergence is looked for.
constexpr std::size_t most_witnesses = 4;
/// Of the processes that diverge, the first that are tried for one that tells the sides apart.
constexpr std::size_t most_suspects = 8;

double time_of(const Divergence& divergence) {
  const Step& step = divergence.fork.baseline ? *divergence.fork.baseline : *divergence.fork.other;
  // A receive is decided when it ends.
  return divergence.is_race && step.calls == 1 ? step.end : step.start;
}

std::optional<Fork> fork_in(const Alignment& alignment, const Steps& baseline, const Steps& other) {
  if (alignment.reached_an_end && (baseline.are_cut || other.are_cut)) return std::nullopt;
  return alignment.fork;
}

double followed_for(const std::vector<Meeting>& meetings) {
  return meetings.empty() ? -1 : meetings.back().baseline - meetings.front().baseline;
}

class OrderInquiry {
 public:
  OrderInquiry(std::span<const Run> runs, const AssumedNoise& assumed, Variation& variation)
      : runs_(runs), assumed_(assumed), variation_(variation) {}

  Status conduct() {
    for (TraceId role = 0; role < std::ssize(variation_.matching.roles); ++role) {
      const Role& one = variation_.matching.roles[role];
      if (!one.is_launcher && !one.is_daemon) PERDURE_TRY(follow(role));
    }
    variation_.has_timelines = baseline_has_steps_ && other_has_steps_;
    if (!variation_.has_timelines) return {};
    std::ranges::stable_sort(divergences_, {}, time_of);
    PERDURE_ASSIGN(variation_.first_divergence, first_telling());
    std::erase_if(divergences_, [](const Divergence& one) { return !one.is_race; });
    PERDURE_ASSIGN(variation_.first_race, first_telling());
    return {};
  }

  /// Unless its runs soon go different ways.
  Status take_pace_from(TraceId role) {
    PERDURE_ASSIGN(const Steps baseline, steps_of(variation_.baseline_run, role));
    PERDURE_ASSIGN(const Steps other, steps_of(variation_.other_run, role));
    Alignment alignment = align(baseline.all, other.all);
    if (followed_for(alignment.meetings) > followed_for(variation_.pace.meetings) / 2) {
      set_pace(role, std::move(alignment), other);
    }
    return {};
  }

  const Race& race_of(TraceId role) const { return races_.at(role); }

 private:
  Result<Steps> steps_of(std::size_t run, TraceId role) const {
    return read_steps(runs_, variation_.matching, run, role);
  }

  Status follow(TraceId role) {
    PERDURE_ASSIGN(const Steps baseline, steps_of(variation_.baseline_run, role));
    PERDURE_ASSIGN(const Steps other, steps_of(variation_.other_run, role));
    baseline_has_steps_ |= !baseline.all.empty();
    other_has_steps_ |= !other.all.empty();
    variation_.timelines_are_cut |= baseline.are_cut || other.are_cut;
    Alignment alignment = align(baseline.all, other.all);
    if (const auto fork = fork_in(alignment, baseline, other)) {
      divergences_.push_back({role, *fork});
    }
    if (std::optional<Race> race = find_race(baseline.all, other.all)) {
      divergences_.push_back({role, race->fork, /*is_race=*/true});
      races_[role] = *std::move(race);
    }
    if (followed_for(alignment.meetings) > followed_for(variation_.pace.meetings)) {
      set_pace(role, std::move(alignment), other);
    }
    return {};
  }

  void set_pace(TraceId role, Alignment alignment, const Steps& other) {
    std::optional<Parting> parting;
    if (const std::size_t at = first_apart(alignment.meetings, assumed_);
        at < alignment.meetings.size()) {
      parting = Parting{alignment.meetings[at], other.all[alignment.steps[at]]};
    }
    variation_.pace = {role, std::move(alignment.meetings), parting};
  }

  /// Whether that run has left the typical baseline run by then.
  Result<bool> diverges_as_early(const Divergence& divergence, const Steps& baseline,
                                 std::size_t run) const {
    PERDURE_ASSIGN(const Steps steps, steps_of(run, divergence.role));
    std::optional<Fork> fork;
    if (!divergence.is_race) {
      fork = fork_in(align(baseline.all, steps.all), baseline, steps);
    } else if (const std::optional<Race> race = find_race(baseline.all, steps.all)) {
      fork = race->fork;
    }
    return fork && fork->calls_before <= divergence.fork.calls_before;
  }

  Result<bool> is_usual(const Divergence& divergence) const {
    PERDURE_ASSIGN(const Steps baseline, steps_of(variation_.baseline_run, divergence.role));
    for (const Group* side : {&variation_.sides.baseline, &variation_.sides.others}) {
      for (const std::size_t run : std::span(*side).first(std::min(side->size(), most_witnesses))) {
        if (run == variation_.baseline_run || run == variation_.other_run) continue;
        PERDURE_ASSIGN(const bool diverges, diverges_as_early(divergence, baseline, run));
        if (diverges == (side == &variation_.sides.baseline)) return true;
      }
    }
    return false;
  }

  /// The first that tells the sides apart, or else the very first.
  Result<std::optional<Divergence>> first_telling() {
    if (divergences_.empty()) return std::nullopt;
    for (std::size_t at = 0; at < std::min(divergences_.size(), most_suspects); ++at) {
      PERDURE_ASSIGN(divergences_[at].is_usual, is_usual(divergences_[at]));
      if (!divergences_[at].is_usual) return divergences_[at];
    }
    return divergences_.front();
  }

  std::span<const Run> runs_;
  const AssumedNoise& assumed_;
  Variation& variation_;
  bool baseline_has_steps_ = false;
  bool other_has_steps_ = false;
  std::vector<Divergence> divergences_;
  std::map<TraceId, Race> races_;
};

/// Another order of messages can give a process other work, from then on. It can't make a file, a
/// cache or a core slower, nor explain a rank that lost the race because it was slow already.
bool may_follow_from(const Race& race, const Cause& cause, const Variation& variation) {
  if (cause.kind == CauseKind::slow_file || cause.kind == CauseKind::cold_cache ||
      cause.kind == CauseKind::competing_process || cause.kind == CauseKind::checkpoints) {
    return false;
  }
  if (race.is_habitual) return false;
  std::set<std::int32_t> blamed;
  for (const TraceId role : cause.growth.roles) blamed.insert(variation.matching.roles[role].rank);
  const double direction = variation.shift.others > variation.shift.baseline ? 1 : -1;
  bool anyone_sends_again = false;
  bool anyone_is_late = false;
  const auto is_noticeable = [&](double delay, std::int64_t messages) {
    return direction * delay * static_cast<double>(messages) > cause.growth.excess / 2;
  };
  for (const auto& [rank, sender] : race.senders) {
    if (blamed.contains(rank) && is_noticeable(sender.delay, sender.messages_here)) return false;
    anyone_sends_again |= sender.next_delay.has_value();
    anyone_is_late |= is_noticeable(sender.delay + sender.next_delay.value_or(0), sender.messages);
  }
  return anyone_is_late || !anyone_sends_again;
}

void rank_race(const Race& race, Variation& variation) {
  std::vector<Cause>& causes = variation.blame.causes;
  const bool is_first = causes.empty() || may_follow_from(race, causes.front(), variation);
  Cause cause{.kind = CauseKind::message_race, .operation = race.fork.other->operation};
  if (is_first && !causes.empty()) cause.growth = causes.front().growth;
  cause.growth.roles = {variation.first_race->role};
  causes.insert(is_first ? causes.begin() : causes.end(), std::move(cause));
}

}  // namespace

Result<Variation> explain_variation(std::span<const Run> runs, const std::optional<Sides>& sides,
                                    const AssumedNoise& assumed) {
  Variation variation{match_runs(runs)};
  for (const Run& run : runs) variation.lengths.push_back(length_of(run));
  variation.sides = sides ? *sides : find_sides(variation.lengths);
  variation.baseline_run = typical_of(variation.lengths, variation.sides.baseline);
  variation.other_run = typical_of(variation.lengths, variation.sides.others);

  OrderInquiry order(runs, assumed, variation);
  PERDURE_TRY(order.conduct());
  variation.shift = judge_shift(variation.lengths, variation.sides, assumed,
                                deviation_within(variation.pace.meetings));

  Group fast = variation.sides.baseline;
  Group slow = variation.sides.others;
  if (variation.shift.others < variation.shift.baseline) std::swap(fast, slow);
  PERDURE_ASSIGN(const Ledger ledger,
                 draw_up_ledger(runs, variation.matching, std::move(fast), std::move(slow)));
  variation.blame = assign_blame(ledger, variation.matching, variation.lengths);
  if (!variation.shift.is_real) {
    std::erase_if(variation.blame.causes, [&](const Cause& cause) {
      return cause.growth.excess < variation.shift.limit / 2;
    });
    variation.pace.parting.reset();
  } else if (!variation.blame.roles.empty()) {
    PERDURE_TRY(order.take_pace_from(variation.blame.roles.front().id));
  }
  if (variation.first_race && !variation.first_race->is_usual) {
    rank_race(order.race_of(variation.first_race->role), variation);
  }
  return variation;
}

}  // namespace perdure::variation
