#include "sweep.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "audit.hpp"
#include "support/sanitized.hpp"

namespace perdure {
namespace {

using Kind = FileCall::Kind;

std::optional<std::uint64_t> seeds_asked_for() {
  const char* text = std::getenv("PERDURE_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? std::nullopt : std::optional<std::uint64_t>(std::stoull(text));
}

/// Stopping before any other call leaves the same store as stopping after it.
bool is_distinct_stop(const FileCall& call) {
  return call.changes_anything() && call.kind != Kind::close &&
         call.path.find(events_folder) == std::string::npos;
}

/// The same for power cuts. The two extremes differ only from one sync, or new name, to the next.
std::vector<Loss> distinct_losses(const FileCall& call) {
  if (!is_distinct_stop(call)) return {};
  std::vector<Loss> losses(seeds_asked_for().value_or(1), Loss::random);
  if (call.kind == Kind::sync_directory) losses.push_back(Loss::everything);
  if (call.kind == Kind::sync || call.changes_a_name()) losses.push_back(Loss::data);
  return losses;
}

}  // namespace

Scenario jobs(std::vector<Job> prepared, Job job) {
  const auto prepare = [prepared = std::move(prepared)](Site& site) {
    for (const Job& earlier : prepared) {
      site.run(earlier);
      site.restart();
    }
  };
  const auto act = [job = std::move(job)](Site& site) {
    const std::vector<Written> promised = site.history();
    JobReport report = site.run(job);
    if (job.restores) expect_right_restore(report, promised);
    return report;
  };
  return {prepare, act};
}

std::vector<FileCall> Sweep::rehearse(const Scenario& scenario) {
  Site site(sandbox_, GetParam());
  scenario.prepare(site);
  site.files().take_calls();
  EXPECT_THAT(scenario.act(site).complaints(), ::testing::IsEmpty());
  std::vector<FileCall> calls = site.files().take_calls();
  EXPECT_FALSE(calls.empty());
  site.cut_power(Loss::everything, 0);
  expect_promises_kept(site);
  return calls;
}

void Sweep::play(const Scenario& scenario, const InjectedFault& fault,
                 const std::function<void(Site&, const JobReport&)>& afterwards) {
#ifdef PERDURE_SANITIZED
  const std::size_t one_in = 8 * GetParam().one_fault_in;
#else
  const std::size_t one_in = GetParam().one_fault_in;
#endif
  const bool in_sample = plays_++ == 0 || sampler_() % one_in == 0;
  if (HasFailure() || !(in_sample || seeds_asked_for())) return;
  SCOPED_TRACE(fmt::format("errno {} at call {}", fault.error, fault.call));
  Site site(sandbox_, GetParam());
  scenario.prepare(site);
  site.files().inject(fault);
  const JobReport report = scenario.act(site);
  SCOPED_TRACE(to_string(site.files().struck().value_or(FileCall{.path = "nothing"})));
  afterwards(site, report);
  expect_promises_kept(site);
  expect_full_recovery(site);
}

void Sweep::fail_each_call(const Scenario& scenario) {
  const std::vector<FileCall> calls = rehearse(scenario);
  for (std::size_t index = 0; index < calls.size(); ++index) {
    std::vector<InjectedFault> faults{{index, EIO}};
    if (is_distinct_stop(calls[index])) faults.push_back({index, ENOSPC});
    if (calls[index].changes_a_name()) faults.push_back({index, EIO, /*happens_anyway=*/true});
    std::size_t turn = index;
    for (const InjectedFault& fault : faults) {
      play(scenario, fault, [&](Site& site, const JobReport& report) {
        if (const auto call = site.files().struck())
          expect_failure_reported(report, *call, fault.error);
        turn++ % 2 == 0 ? site.cut_power(Loss::everything, 0) : site.restart();
      });
    }
  }
}

void Sweep::kill_at_each_call(const Scenario& scenario) {
  const std::vector<FileCall> calls = rehearse(scenario);
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (!is_distinct_stop(calls[index])) continue;
    play(scenario, {.call = index, .halts = true},
         [](Site& site, const JobReport&) { site.restart(); });
  }
}

void Sweep::cut_power_at_each_call(const Scenario& scenario) {
  std::uint64_t seed = 0;
  const std::vector<FileCall> calls = rehearse(scenario);
  for (std::size_t index = 0; index < calls.size(); ++index) {
    for (const Loss loss : distinct_losses(calls[index])) {
      SCOPED_TRACE(fmt::format("loss {} with seed {}", static_cast<int>(loss), ++seed));
      play(scenario, {.call = index, .halts = true},
           [&](Site& site, const JobReport&) { site.cut_power(loss, seed); });
    }
  }
}

}  // namespace perdure
