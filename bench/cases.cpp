#include "cases.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "trial.hpp"

namespace perdure::bench {
namespace {

using enum Ratio;
using Target = std::optional<double>;

struct Results {
  Samples perdure;
  Samples veloc;
  Samples veloc_with_checksums;
};

void note_handicaps(const Samples& samples, Section& section) {
  const auto ever_lacked = [&](const char* name) {
    return std::ranges::count(samples[name], 0.0) > 0;
  };
  if (ever_lacked("limit_has_huge_pages")) {
    section.notes.emplace_back("The kernel refused huge pages for the streaming copy.");
  }
  if (ever_lacked("stored_every_byte")) {
    section.notes.emplace_back("The persistent tier holds fewer bytes than were checkpointed.");
  }
  if (ever_lacked("limit_is_direct")) {
    section.notes.emplace_back("The file system refused direct I/O, so the limit is buffered.");
  }
}

/// Runs the libraries in turn, round by round, so that drift in the machine's speed hits all.
Result<Results> compare(const Plan& plan, const Workload& workload, Section& section,
                        bool also_with_checksums = false) {
  section.title = fmt::format("{} rank{} x {}", workload.ranks, workload.ranks == 1 ? "" : "s",
                              format_size(workload.bytes / workload.ranks));
  Results results;
  if (const std::string why = shortage_for(plan, workload, Library::perdure); !why.empty()) {
    section.notes.push_back(fmt::format("Skipped: {}.", why));
    return results;
  }
  std::vector<std::pair<Library, Samples*>> turns{{Library::perdure, &results.perdure}};
  if (!plan.peer.empty()) {
    if (const std::string why = shortage_for(plan, workload, Library::veloc); !why.empty()) {
      section.notes.push_back(fmt::format("VeloC is skipped: {}.", why));
    } else {
      turns.emplace_back(Library::veloc, &results.veloc);
      if (also_with_checksums) {
        turns.emplace_back(Library::veloc_with_checksums, &results.veloc_with_checksums);
      }
    }
  }
  for (int round = 0; round < plan.rounds; ++round) {
    for (const auto& [library, samples] : turns) {
      const Result<Samples> trial = run_trial(plan, workload, library);
      if (!trial.ok())
        return trial.error().within(library == Library::perdure ? "Perdure" : "VeloC");
      samples->add(*trial);
    }
  }
  note_handicaps(results.perdure, section);
  return results;
}

void add_against_veloc(Section& section, const Results& results, const char* measure,
                       const char* sample, Target target = {}) {
  section.add(
      {measure, results.perdure[sample], "VeloC", results.veloc[sample], times_shorter, target});
}

struct Targets {
  Target blocked_over_copy;
  Target blocked_under_veloc;
  Target flushed_over_limit;
  Target flushed_under_veloc;
};

Status measure_steady_state(const Plan& plan, const Workload& workload, const Targets& targets,
                            Section& section) {
  PERDURE_ASSIGN(const Results results, compare(plan, workload, section));
  const Samples& ours = results.perdure;
  if (workload.limits) {
    section.add({"Blocked", ours["blocked"], "streaming copy", ours["copy"], times_longer,
                 targets.blocked_over_copy});
  }
  add_against_veloc(section, results, "Blocked", "blocked", targets.blocked_under_veloc);
  const char* const flushed = "Until checksummed and synced";
  if (workload.limits) {
    section.add({flushed, ours["flushed"], "copy + direct write", ours["copy_and_write"],
                 times_longer, targets.flushed_over_limit});
  }
  section.add({flushed, ours["flushed"], "VeloC, unsynced", results.veloc["flushed"], times_shorter,
               targets.flushed_under_veloc});
  add_against_veloc(section, results, "Restart", "restart");
  return {};
}

Workload usual_workload(const Plan& plan) {
  return {.bytes = plan.size, .steady = plan.quick ? 3 : 5, .limits = true};
}

Status run_steady(const Plan& plan, Section& section) {
  return measure_steady_state(plan, usual_workload(plan), {1.2, 6, 1.2, 3}, section);
}

Status run_two_ranks(const Plan& plan, Section& section) {
  Workload workload = usual_workload(plan);
  workload.ranks = 2;
  return measure_steady_state(plan, workload, {.blocked_under_veloc = 4}, section);
}

Status run_small(const Plan& plan, Section& section) {
  return measure_steady_state(plan, {.bytes = kib, .steady = plan.quick ? 10 : 100}, {}, section);
}

Status run_regions(const Plan& plan, Section& section) {
  Workload workload = usual_workload(plan);
  workload.regions = 10000;
  PERDURE_TRY(measure_steady_state(plan, workload, {}, section));
  section.title += " in 10,000 regions";
  return {};
}

Status run_large(const Plan& plan, Section& section) {
  Plan once = plan;
  once.rounds = 1;
  const Workload workload{.bytes = 10 * plan.size, .warm_up = 2, .steady = 2, .limits = true};
  PERDURE_TRY(measure_steady_state(once, workload, {}, section));
  section.title += ", one round";
  return {};
}

Status run_restart(const Plan& plan, Section& section) {
  const Workload workload{.bytes = plan.size, .warm_up = 2, .restarts = plan.quick ? 1 : 3};
  PERDURE_ASSIGN(const Results results, compare(plan, workload, section, true));
  section.title += ", from scratch, in a new process";
  const std::vector<double> ours = results.perdure["restart"];
  section.add(
      {"Checked restart", ours, "VeloC, unchecked", results.veloc["restart"], times_longer, 1.25});
  section.add({"Checked restart", ours, "VeloC, checked", results.veloc_with_checksums["restart"],
               times_shorter, 6});
  section.add({"The same with Init", results.perdure["init_and_restart"], "VeloC, unchecked",
               results.veloc["init_and_restart"]});
  return {};
}

Status run_cold(const Plan& plan, Section& section) {
  const Workload workload{.bytes = plan.size, .warm_up = 1, .cold = true};
  PERDURE_ASSIGN(const Results results, compare(plan, workload, section));
  section.title += ", from the persistent tier, with nothing cached";
  section.add({"Checked restart", results.perdure["restart"], "VeloC, unchecked",
               results.veloc["restart"], times_shorter});
  return {};
}

Status run_first(const Plan& plan, Section& section) {
  for (const int pause_ms : {0, plan.quick ? 200 : 3000}) {
    section.notes.clear();  // The second pass makes the same ones.
    const Workload workload{.bytes = plan.size, .warm_up = 1, .pause_ms = pause_ms};
    PERDURE_ASSIGN(const Results results, compare(plan, workload, section));
    const std::string measure =
        pause_ms == 0 ? "Blocked, at once" : fmt::format("Blocked, {} s later", pause_ms / 1e3);
    add_against_veloc(section, results, measure.c_str(), "first_blocked");
  }
  section.title += ", the first checkpoint after protecting";
  return {};
}

Status run_memory(const Plan& plan, Section& section) {
  const Workload workload{.bytes = plan.size, .warm_up = 5, .memory = true};
  PERDURE_ASSIGN(const Results results, compare(plan, workload, section));
  section.title += ", at the peak";
  const Samples& ours = results.perdure;
  section.add({.measure = "Staging", .perdure = ours["staging_bytes"], .unit = Unit::bytes});
  section.add({"Beyond staging", ours["bytes_beyond_staging"], "allowance",
               std::vector<double>{64.0 * mib}, times_longer, 1, Unit::bytes});
  section.add({.measure = "In all",
               .perdure = ours["library_bytes"],
               .against = "VeloC",
               .reference = results.veloc["library_bytes"],
               .unit = Unit::bytes});
  return {};
}

constexpr auto cases = std::to_array<Case>({
    {"steady", "blocked time, and time until durable, on one rank", run_steady},
    {"two-ranks", "the same with the size split over two ranks", run_two_ranks},
    {"two-phase", "blocked time of the native API's two-phase checkpoint", run_two_phase},
    {"restart", "a checked restart from scratch", run_restart},
    {"memory", "memory beyond the application's own", run_memory},
    {"first", "the first checkpoint of a job", run_first},
    {"cold", "a restart from the persistent tier", run_cold},
    {"heat", "the total slowdown of the example heat solver", run_heat},
    {"small", "checkpoints of 1 KiB", run_small},
    {"regions", "the size split into 10,000 regions", run_regions},
    {"large", "ten times the size", run_large},
    {"placement", "adaptive placement with little staging and slow flash", run_placement},
    {"sweep", "the placement policies over sizes and speeds", run_sweep},
    {"shift", "the same while the persistent tier slows down and recovers", run_shift},
    {"incremental", "disk use and blocked time when 1% changes", run_incremental},
    {"compression", "time until durable and bytes stored, for each codec", run_compression},
    {"history", "a restore of version 1,000 of an incremental series", run_history},
    {"redundancy", "blocked time, space and rates of parity across nodes", run_redundancy},
    {"pool", "transfers of 1 MiB to and from pools, beside plain TCP", run_pool},
    {"far", "faults and scans in a far region, beside bare ones and UMap", run_far},
    {"diff", "comparing two arrays, with and without fingerprints", run_diff},
    {"suspend", "deadlines kept and steps lost, over 100 seeded trials", run_suspend},
    {"preempt", "how soon an urgent job starts, within a budget of memory", run_preempt},
});

}  // namespace

std::span<const Case> all_cases() { return cases; }

}  // namespace perdure::bench
