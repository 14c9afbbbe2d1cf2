#include "memory/advisor/placement.hpp"

#include <algorithm>

namespace perdure::advisor {
namespace {

/// Lowering one region's share.
struct Step {
  std::size_t workload = 0;
  std::size_t region = 0;
  double share = 1;
  double worth = 0;
  bool refused = false;  ///< For good, since later steps only add load.
};

/// At the workload's local pace, which is the most that it can be.
double rate_on_link(const Workload& workload, const Shares& shares) {
  return traffic_at(workload, shares).value().bytes_moved() / workload.local_seconds;
}

class Placer {
 public:
  Placer(const std::vector<Demand>& demands, const Link& link, const Forecaster& forecaster)
      : link_(link), forecaster_(forecaster) {
    for (const Demand& demand : demands) {
      const std::vector<Region>& regions = demand.workload->regions;
      for (std::size_t region = 0; region < regions.size(); ++region) {
        for (const CurvePoint& point : regions[region].curve) {
          steps_.push_back({placed_.size(), region, point.share});
        }
      }
      placed_.push_back({.demand = demand, .shares = Shares(regions.size(), 1), .link = link});
    }
  }

  Result<std::vector<Placed>> run() {
    while (!steps_.empty()) {
      PERDURE_TRY(rank_steps());
      for (Step& step : steps_) {
        PERDURE_ASSIGN(const bool taken, take_if_all_fit(step));
        if (taken) break;
        step.refused = true;
      }
      std::erase_if(steps_, [&](const Step& step) {
        return step.refused || step.share >= placed_[step.workload].shares[step.region];
      });
    }
    for (Placed& one : placed_) PERDURE_TRY(explain(one));
    return placed_;
  }

 private:
  Question question_after(const Step& step) const {
    const Placed& one = placed_[step.workload];
    Question question{one.demand.workload, one.shares, one.link};
    question.shares[step.region] = step.share;
    return question;
  }

  /// Best first, without those that free nothing or break their own workload's limit.
  Status rank_steps() {
    std::vector<Question> questions;
    for (const Step& step : steps_) questions.push_back(question_after(step));
    PERDURE_ASSIGN(const std::vector<Forecast> forecasts, forecaster_(questions));
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      Step& step = steps_[index];
      const Placed& one = placed_[step.workload];
      step.refused = !forecasts[index].is_within(one.demand.limit) ||
                     freed_bytes(*one.demand.workload, questions[index].shares) == one.freed();
      if (!step.refused) step.worth = worth_of(one, questions[index].shares, forecasts[index]);
    }
    std::erase_if(steps_, [](const Step& step) { return step.refused; });
    std::ranges::stable_sort(steps_, std::greater{}, &Step::worth);
    return {};
  }

  double worth_of(const Placed& one, const Shares& shares, const Forecast& forecast) const {
    // Among steps that cost next to nothing, this prefers the larger.
    constexpr double least_cost = 0.05;
    const Workload& workload = *one.demand.workload;
    const double of_limit =
        (forecast.slowdown - one.forecast.slowdown) / std::max(one.demand.limit - 1, 1e-9);
    const double of_link =
        link_.bandwidth > 0 ? (rate_on_link(workload, shares) - one.traffic) / link_.bandwidth : 0;
    return static_cast<double>(freed_bytes(workload, shares) - one.freed()) /
           (least_cost + std::max(0.0, of_limit) + std::max(0.0, of_link));
  }

  Result<bool> take_if_all_fit(const Step& step) {
    std::vector<Placed> next = placed_;
    Placed& moved = next[step.workload];
    moved.shares[step.region] = step.share;
    moved.traffic = rate_on_link(*moved.demand.workload, moved.shares);
    double total = link_.load;
    for (const Placed& one : next) total += one.traffic;
    if (link_.bandwidth > 0 && total >= link_.bandwidth) return false;

    std::vector<Question> questions;
    for (Placed& one : next) {
      one.link.load = std::max(link_.load, total - one.traffic);
      questions.push_back({one.demand.workload, one.shares, one.link});
    }
    PERDURE_ASSIGN(const std::vector<Forecast> forecasts, forecaster_(questions));
    for (std::size_t index = 0; index < next.size(); ++index) {
      if (!forecasts[index].is_within(next[index].demand.limit)) return false;
      next[index].forecast = forecasts[index];
    }
    placed_ = std::move(next);
    return true;
  }

  /// Goes by the mildest step that there was.
  Status explain(Placed& one) const {
    if (one.freed() > 0) return {};
    const Workload& workload = *one.demand.workload;
    std::vector<Question> questions;
    for (std::size_t region = 0; region < workload.regions.size(); ++region) {
      for (const CurvePoint& point : workload.regions[region].curve) {
        Shares shares = one.shares;
        shares[region] = point.share;
        if (freed_bytes(workload, shares) > 0) questions.push_back({&workload, shares, one.link});
      }
    }
    if (questions.empty()) {
      one.reason = "what it uses fits into the smallest cache";
      return {};
    }
    PERDURE_ASSIGN(const std::vector<Forecast> forecasts, forecaster_(questions));
    const Forecast mildest = std::ranges::min(
        forecasts, {}, [](const Forecast& f) { return std::pair(!f.doubt.empty(), f.bound); });
    one.reason = !mildest.doubt.empty() ? mildest.doubt
                 : mildest.is_within(one.demand.limit)
                     ? "the link has no room for its traffic"
                     : fmt::format("the mildest step may take {:.2f}x", mildest.bound);
    return {};
  }

  const Link link_;
  const Forecaster& forecaster_;
  std::vector<Placed> placed_;
  std::vector<Step> steps_;
};

}  // namespace

Result<std::vector<Placed>> place(const std::vector<Demand>& demands, const Link& link,
                                  const Forecaster& forecaster) {
  return Placer(demands, link, forecaster).run();
}

}  // namespace perdure::advisor
