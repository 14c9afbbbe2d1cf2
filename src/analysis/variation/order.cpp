#include "analysis/variation/order.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace perdure::variation {
namespace {

/// Programs call these until something happens, so their number is a matter of time.
constexpr std::array<std::string_view, 4> poll_prefixes{"MPI_Test", "MPI_Iprobe", "MPI_Improbe",
                                                        "MPI_Waitsome"};

bool recurs(const Operation& operation, const Step& step, const Matching& matching) {
  if (step.sender >= 0) return true;
  if (operation.layer == Layer::perdure) return is_perdure_call(operation);
  if (step.file != no_id && is_channel(matching.files[step.file])) return false;
  return std::ranges::none_of(
      poll_prefixes, [&](std::string_view prefix) { return operation.name.starts_with(prefix); });
}

/// Perdure also collects its reductions outside its spans, whenever they happen to be done.
std::vector<bool> find_sites_in_perdure(const std::vector<std::string>& sites) {
  std::vector<bool> found;
  for (const std::string& site : sites) found.push_back(site.find("libperdure") < site.size());
  return found;
}

struct ThreadSteps {
  std::vector<Step> steps;
  double in_library_until = 0;
  bool calls_mpi = false;
};

/// The calls that one run has made and the other has yet to.
class Lead {
 public:
  bool has(const Step& step) const { return open_.contains(key_of(step)); }

  /// Whether it made such calls and was done with them by then.
  bool is_overdue(double time) const {
    return std::ranges::any_of(open_, [&](const auto& one) { return one.second.end <= time; });
  }

  std::optional<Step> first() const {
    if (open_.empty()) return std::nullopt;
    const auto end_of = [](const auto& one) { return one.second.end; };
    return std::ranges::min_element(open_, {}, end_of)->second;
  }

  /// Returns the number of calls that `behind` had made already.
  std::int64_t advance(Step step, Lead& behind) {
    std::int64_t common = 0;
    if (const auto owed = behind.open_.find(key_of(step)); owed != behind.open_.end()) {
      common = std::min(step.calls, owed->second.calls);
      if ((owed->second.calls -= common) == 0) behind.open_.erase(owed);
    }
    if ((step.calls -= common) > 0) {
      if (has(step)) step.calls += open_[key_of(step)].calls;
      open_[key_of(step)] = step;
    }
    return common;
  }

  static std::pair<TraceId, TraceId> key_of(const Step& step) {
    return {step.operation, step.file};
  }

 private:
  std::map<std::pair<TraceId, TraceId>, Step> open_;
};

std::optional<Step> step_at(std::span<const Step> steps, std::size_t at) {
  return at < steps.size() ? std::optional(steps[at]) : std::nullopt;
}

/// Goes through a run's wildcard receives.
class Receives {
 public:
  explicit Receives(std::span<const Step> steps) {
    for (const Step& step : steps) {
      if (step.sender >= 0) {
        all_.push_back(step);
      } else if (all_.empty()) {
        opening_ = step.start;
      }
    }
  }

  bool has_ended() const { return next_ == all_.size(); }
  const Step& next() const { return all_[next_]; }
  void pass(std::int64_t calls) {
    if ((all_[next_].calls -= calls) > 0) return;
    last_heard_[next().sender] = next().end;
    ++next_;
  }

  /// By sender: the times between its last message and its next two.
  std::map<std::int32_t, std::vector<double>> intervals() const {
    std::map<std::int32_t, std::vector<double>> found;
    std::map<std::int32_t, double> heard = last_heard_;
    for (const Step& step : std::span(all_).subspan(next_)) {
      std::vector<double>& own = found[step.sender];
      double& last = heard.try_emplace(step.sender, opening_).first->second;
      const double each = (step.end - step.start) / static_cast<double>(step.calls);
      if (own.size() < 2) own.push_back(step.start + each - last);
      if (own.size() < 2 && step.calls > 1) own.push_back(each);
      last = step.end;
    }
    return found;
  }

 private:
  std::vector<Step> all_;
  std::size_t next_ = 0;
  double opening_ = 0;  ///< Of the last other step before them.
  std::map<std::int32_t, double> last_heard_;
};

}  // namespace

Result<Steps> read_steps(std::span<const Run> runs, const Matching& matching, std::size_t run,
                         TraceId role) {
  const TraceId process = matching.roles[role].processes[run];
  if (process == no_id) return Steps{};
  const Matching::Ids& ids = matching.of_run[run];
  std::map<std::int32_t, ThreadSteps> threads;
  std::optional<std::int32_t> main_thread;
  const std::vector<bool> is_in_perdure = find_sites_in_perdure(runs[run].summary.sites);
  std::size_t count = 0;
  PERDURE_TRY(runs[run].each_event(process, [&](const TraceEvent& event) {
    if (event.site != no_id && is_in_perdure[event.site]) return true;
    const Step step{seconds_of(event.start_ns),
                    seconds_of(event.end_ns),
                    std::max<std::int64_t>(event.calls, 1),
                    matched(ids.operations, event.operation),
                    matched(ids.files, event.file),
                    event.sender,
                    event.file,
                    event.site};
    const Operation& operation = matching.operations[step.operation];
    ThreadSteps& thread = threads[event.thread];
    if (step.end < thread.in_library_until || !recurs(operation, step, matching)) return true;
    const bool is_mpi = operation.layer == Layer::mpi || operation.layer == Layer::mpiio;
    if (step.calls == 1 && (is_mpi || operation.layer == Layer::perdure)) {
      thread.in_library_until = step.end;
    }
    thread.calls_mpi = thread.calls_mpi || is_mpi;
    if (!main_thread || (is_mpi && !threads[*main_thread].calls_mpi)) main_thread = event.thread;
    thread.steps.push_back(step);
    return ++count < Steps::most;
  }));
  if (!main_thread) return Steps{};
  return Steps{std::move(threads[*main_thread].steps), count == Steps::most};
}

Alignment align(std::span<const Step> baseline, std::span<const Step> other) {
  Alignment alignment;
  Lead baseline_lead;
  Lead other_lead;
  std::int64_t calls = 0;
  std::size_t in_baseline = 0;
  std::size_t in_other = 0;
  while (true) {
    const std::optional<Step> one = step_at(baseline, in_baseline);
    const std::optional<Step> two = step_at(other, in_other);
    const bool baseline_did_more = baseline_lead.is_overdue(one ? one->start : INFINITY);
    const bool other_did_more = other_lead.is_overdue(two ? two->start : INFINITY);
    if (one && !baseline_did_more && other_lead.has(*one)) {
      calls += baseline_lead.advance(baseline[in_baseline++], other_lead);
    } else if (two && !other_did_more && baseline_lead.has(*two)) {
      calls += other_lead.advance(other[in_other++], baseline_lead);
    } else if (one && two && !baseline_did_more && !other_did_more &&
               Lead::key_of(*one) == Lead::key_of(*two)) {
      alignment.meetings.push_back({one->start, two->start});
      alignment.steps.push_back(in_other > 0 ? in_other - 1 : 0);
      calls += baseline_lead.advance(baseline[in_baseline++], other_lead);
      calls += other_lead.advance(other[in_other++], baseline_lead);
    } else {
      const Fork fork{baseline_did_more ? baseline_lead.first() : one,
                      other_did_more ? other_lead.first() : two, calls};
      if (fork.baseline || fork.other) alignment.fork = fork;
      alignment.reached_an_end = !one || !two;
      break;
    }
  }
  if (!alignment.fork && !alignment.meetings.empty()) {
    alignment.meetings.push_back({baseline.back().end, other.back().end});
    alignment.steps.push_back(other.size() - 1);
  }
  return alignment;
}

std::optional<Race> find_race(std::span<const Step> baseline, std::span<const Step> other) {
  Receives one(baseline);
  Receives two(other);
  std::int64_t calls = 0;
  while (!one.has_ended() && !two.has_ended() && one.next().sender == two.next().sender) {
    const std::int64_t common = std::min(one.next().calls, two.next().calls);
    one.pass(common);
    two.pass(common);
    calls += common;
  }
  if (one.has_ended() || two.has_ended()) return std::nullopt;
  Race race{{one.next(), two.next(), calls}};
  auto in_other = two.intervals();
  for (const auto& [sender, usual] : one.intervals()) {
    const std::vector<double>& own = in_other[sender];
    if (own.empty()) continue;
    Contender& contender = race.senders[sender] = {.delay = own[0] - usual[0]};
    if (own.size() > 1 && usual.size() > 1) contender.next_delay = own[1] - usual[1];
  }
  std::vector<std::int32_t> heard_here;
  for (const Step& step : baseline) {
    if (step.sender < 0) continue;
    const bool is_here = step.own_site == race.fork.baseline->own_site;
    if (is_here) heard_here.push_back(step.sender);
    if (!race.senders.contains(step.sender)) continue;
    race.senders[step.sender].messages += step.calls;
    race.senders[step.sender].messages_here += is_here ? step.calls : 0;
  }
  const auto turn = std::ssize(std::set(heard_here.begin(), heard_here.end()));
  race.is_habitual = !std::equal(heard_here.begin() + turn, heard_here.end(), heard_here.begin());
  return race;
}

}  // namespace perdure::variation
