#include "cluster/fabric/replay.hpp"

#include <algorithm>
#include <cmath>
#include <list>
#include <numeric>

#include "cluster/fabric/allocator.hpp"

namespace perdure::fabric {
namespace {

/// How many waiting jobs are tried at each event.
constexpr std::size_t backfill_depth = 64;
constexpr std::size_t kind_count = replayed_kinds.size();

class Replay {
 public:
  Replay(const Assumptions& assumed, bool is_composed)
      : assumed_(assumed), is_composed_(is_composed) {
    for (std::uint32_t rack = 0; rack < assumed.racks; ++rack) {
      for (std::size_t index = 0; index < (is_composed ? kind_count : 1); ++index) {
        for (std::uint32_t number = 0; number < in_rack(index); ++number) add(rack, index, number);
      }
    }
  }

  ReplayOutcome run(const std::vector<TracedJob>& jobs) {
    const double start = now_ = jobs.empty() ? 0 : jobs.front().submitted;
    for (auto next = jobs.begin(); next != jobs.end() || !running_.empty();) {
      if (running_.empty() || (next != jobs.end() && next->submitted < running_.begin()->first)) {
        advance(next->submitted);
        admit(*next++);
      } else {
        advance(running_.begin()->first);
        release(running_.extract(running_.begin()).mapped());
      }
      start_jobs();
    }
    outcome_.makespan = now_ - start;
    outcome_.finished = waits_.size();
    if (waits_.empty() || outcome_.makespan == 0) return outcome_;
    std::ranges::sort(waits_);
    outcome_.mean_wait =
        std::accumulate(waits_.begin(), waits_.end(), 0.0) / static_cast<double>(waits_.size());
    outcome_.p95_wait = waits_[(waits_.size() * 95 - 1) / 100];
    for (std::size_t index = 0; index < kind_count; ++index) {
      const double capacity = std::max(1.0, outcome_.makespan * in_rack(index) * assumed_.racks);
      outcome_.utilisation[index] /= capacity;
      outcome_.stranded[index] /= capacity;
    }
    return outcome_;
  }

 private:
  struct Running {
    const TracedJob* job;
    Names blocks;
  };

  std::uint32_t in_rack(std::size_t index) const {
    return assumed_.servers * assumed_.each_server[index];
  }

  void add(std::uint32_t rack, std::size_t index, std::uint32_t number) {
    const std::string name = fmt::format("{}-{}", rack, replayed_kinds[index]);
    const Device device{.id = fmt::format("{}{}", name, number),
                        .kind = replayed_kinds[index],
                        .zones = {std::to_string(rack)},
                        .enclosure = fmt::format("{}{}", name, number / assumed_.enclosure_slots)};
    stock_.put(device, {});
    if (index > 0) ++enclosures_.try_emplace(device.enclosure, index, 0).first->second.second;
  }

  Wish wish_of(const TracedJob& job) const {
    Wish wish{{{.kind = kind::compute, .count = job.needs[0]}}};
    for (std::size_t index = 1; index < kind_count; ++index) {
      const std::uint32_t count = job.needs[index];
      const std::uint32_t each = assumed_.each_server[index];
      if (count == 0) continue;
      if (is_composed_ || each == 0) {
        wish.needs.push_back({.kind = replayed_kinds[index], .count = count});
      } else {
        wish.needs[0].count = std::max(wish.needs[0].count, (count + each - 1) / each);
      }
    }
    return wish;
  }

  void admit(const TracedJob& job) {
    const Answer<Names> now = allocate(stock_, wish_of(job));
    if (now.ok() || now.error().may_pass) return waiting_.push_back(&job);
    ++outcome_.impossible;
  }

  void start_jobs() {
    std::optional<Names> held;
    std::size_t tried = 0;
    for (auto next = waiting_.begin(); next != waiting_.end() && tried++ < backfill_depth;) {
      const auto job = next++;
      const Wish wish = wish_of(**job);
      if (std::optional<Names> blocks = try_allocate(stock_, wish)) {
        begin(**job, *std::move(blocks));
        waiting_.erase(job);
      } else if (!held) {
        held = hold_back(stock_, wish, /*is_everywhere=*/false);
        for (const std::string& id : *held) stock_.set_taken(id, true);
      }
    }
    for (const std::string& id : held.value_or(Names())) stock_.set_taken(id, false);
  }

  void begin(const TracedJob& job, Names blocks) {
    const bool is_pooled = is_composed_ && blocks.size() > job.needs[0];
    const double delay = is_pooled ? assumed_.compose_seconds : 0;
    waits_.push_back(now_ - job.submitted + delay);
    for (const std::string& id : blocks) stock_.set_taken(id, true);
    for (std::size_t index = 0; index < kind_count; ++index) {
      busy_[index] += job.needs[index];
      outcome_.utilisation[index] += job.needs[index] * job.seconds;
    }
    running_.emplace(now_ + delay + job.seconds * (is_pooled ? assumed_.slowdown : 1),
                     Running{&job, std::move(blocks)});
  }

  void release(const Running& done) {
    for (const std::string& id : done.blocks) stock_.set_taken(id, false);
    for (std::size_t index = 0; index < kind_count; ++index) busy_[index] -= done.job->needs[index];
  }

  /// Adds up what the present state costs until then.
  void advance(double time) {
    const double seconds = time - std::exchange(now_, time);
    ByKind<double> powered{};
    ByKind<double> reachable{};
    double watts = 0;
    for (const auto& [name, zone] : stock_.zones()) {
      ByKind<double> free{};
      for (const Lot* lot : zone.lots) {
        const auto index = std::ranges::find(replayed_kinds, lot->sample.kind);
        free[index - replayed_kinds.begin()] += static_cast<double>(lot->free.size());
      }
      for (std::size_t index = 0; index < kind_count; ++index) {
        const double each = assumed_.each_server[index];
        reachable[index] += is_composed_ ? (free[0] > 0 ? free[index] : 0) : free[0] * each;
        // Servers that have no job are off, in both designs.
        if (!is_composed_ || index == 0) powered[index] += (assumed_.servers - free[0]) * each;
      }
    }
    for (const auto& [id, contents] : enclosures_) {
      if (stock_.load(id).taken == 0) continue;
      powered[contents.first] += contents.second;
      watts += assumed_.enclosure_watts;
    }
    for (std::size_t index = 0; index < kind_count; ++index) {
      const double all = static_cast<double>(in_rack(index)) * assumed_.racks;
      outcome_.stranded[index] += (all - busy_[index] - reachable[index]) * seconds;
      watts += busy_[index] * assumed_.busy_watts[index] +
               (powered[index] - busy_[index]) * assumed_.idle_watts[index];
    }
    outcome_.kilowatt_hours += watts * seconds / 3.6e6;
  }

  const Assumptions& assumed_;
  const bool is_composed_;
  Stock stock_;
  std::map<std::string, std::pair<std::size_t, std::uint32_t>> enclosures_;  ///< Kind and count.
  std::list<const TracedJob*> waiting_;
  std::multimap<double, Running> running_;  ///< By their ends.
  double now_ = 0;
  ByKind<double> busy_{};
  std::vector<double> waits_;
  ReplayOutcome outcome_;
};

}  // namespace

ReplayOutcome replay(std::vector<TracedJob> jobs, const Assumptions& assumed, bool is_composed) {
  std::ranges::stable_sort(jobs, {}, &TracedJob::submitted);
  return Replay(assumed, is_composed).run(jobs);
}

}  // namespace perdure::fabric
