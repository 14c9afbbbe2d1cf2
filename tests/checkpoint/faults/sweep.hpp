#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "site.hpp"

namespace perdure {

/// Something that is done to a site, and that a sweep disturbs.
struct Scenario {
  std::function<void(Site&)> prepare;
  std::function<JobReport(Site&)> act;
};

/// Runs `prepared` jobs undisturbed, and then `job`, whose restore it checks.
Scenario jobs(std::vector<Job> prepared, Job job);

/// Plays a scenario again and again on new sites, with a fault at each of its calls in turn, and
/// audits the site each time. A sweep stops at the first fault that breaks a guarantee.
///
/// PERDURE_TEST_SEEDS=N makes every sweep exhaustive, with N random power cuts at each call.
/// With several ranks, their calls interleave differently each time, so a failure may not repeat.
class Sweep : public ::testing::TestWithParam<Layout> {
 protected:
  /// The job goes on after the failure. Half of the time, the power is cut when it has ended.
  void fail_each_call(const Scenario& scenario);
  void kill_at_each_call(const Scenario& scenario);
  void cut_power_at_each_call(const Scenario& scenario);

  /// The calls of an undisturbed run.
  std::vector<FileCall> rehearse(const Scenario& scenario);
  /// Prepares a new site, and acts on it with the fault, unless this play is left out of the
  /// sample.
  void play(const Scenario& scenario, const InjectedFault& fault,
            const std::function<void(Site&, const JobReport&)>& afterwards);

 private:
  Sandbox sandbox_;
  std::size_t plays_ = 0;
  std::mt19937_64 sampler_;
};

}  // namespace perdure
