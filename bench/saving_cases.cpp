// What incremental checkpoints and compression save, and what they cost.

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "cases.hpp"
#include "native_trial.hpp"

namespace perdure::bench {
namespace {

using enum Ratio;
using ByVariant = std::map<std::string, Samples>;

/// Each slot of staging needs one full copy, and tracking needs a checkpoint to start from.
constexpr int warm_up = 3;

/// Returns whether it is to be skipped.
bool note_shortage(const Plan& plan, std::uint64_t size, std::uint64_t versions, Section& section) {
  const std::string why = shortage_of(plan, {3 * size, 2 * size, versions * size});
  if (!why.empty()) section.notes.push_back(fmt::format("Skipped: {}.", why));
  return !why.empty();
}

/// Adds a job's samples, without the times of its first `skipped` versions.
void add_after(int skipped, const Samples& job, Samples& all) {
  for (const char* name : {"change", "blocked", "completed"}) {
    const std::vector<double> values = job[name];
    std::for_each(values.begin() + skipped, values.end(), [&](double one) { all.add(name, one); });
  }
  all.add("stored_bytes", job["stored_bytes"].at(0));
}

Status incremental_round(const Plan& plan, ByVariant& results, Section& section) {
  for (const std::string variant : {"copies", "marks", "tracking"}) {
    const Script script{.bytes = plan.size,
                        .versions = 10,
                        .percent_changed = 1,
                        .marks = variant == "marks",
                        .settings = {{"write_tracking", variant == "tracking" ? "true" : "false"},
                                     {"max_versions", "all"}}};
    PERDURE_ASSIGN(const Samples few, run_on_disk(plan, script, section));
    add_after(warm_up, few, results[variant]);
    if (script.marks) continue;

    Script rewriting = script;
    rewriting.versions = 6;
    rewriting.percent_changed = 100;
    rewriting.settings["max_versions"] = "1";
    Section expected_warnings;
    PERDURE_ASSIGN(const Samples all, run_on_disk(plan, rewriting, expected_warnings));
    results[variant].add("first_rewrite", all["change"].at(1));
    results[variant].add("last_rewrite", all["change"].back());
  }
  if (plan.peer.empty()) return {};
  const Workload workload{.bytes = plan.size, .steady = 3};
  if (const std::string why = shortage_for(plan, workload, Library::veloc); !why.empty()) {
    section.note_once(fmt::format("VeloC is skipped: {}.", why));
    return {};
  }
  const Result<Samples> peer = run_trial(plan, workload, Library::veloc);
  if (!peer.ok()) return peer.error().within("VeloC");
  results["VeloC"].add(*peer);
  return {};
}

Status compare_codecs(const Plan& plan, Script script, const std::string& group, Section& section) {
  const std::array<std::string, 4> codecs{"off", "auto", "lz4", "zstd"};
  ByVariant results;
  for (int round = 0; round < plan.rounds; ++round) {
    // The fixed codecs are there for comparison, and have no target.
    for (const std::string& codec : std::span(codecs).first(round == 0 && !plan.quick ? 4 : 2)) {
      script.settings["compression"] = codec;
      PERDURE_ASSIGN(const Samples job, run_on_disk(plan, script, section));
      add_after(1, job, results[codec]);
    }
  }
  for (const std::string& codec : std::span(codecs).subspan(1)) {
    section.add(
        {"Until durable, " + codec, results[codec]["completed"], "off", results["off"]["completed"],
         times_longer, codec == "auto" ? std::optional(1.05) : std::nullopt},
        group);
  }
  for (const std::string& codec : std::span(codecs).subspan(1)) {
    section.add({"Stored, " + codec, results[codec]["stored_bytes"], "off",
                 results["off"]["stored_bytes"], times_longer, std::nullopt, Unit::bytes},
                group);
  }
  return {};
}

Status compare_with_first(const Plan& plan, const Script& last, const std::string& group,
                          Section& section) {
  Script first = last;
  first.versions = 1;
  PERDURE_ASSIGN(const NativeTrial young, NativeTrial::create(plan, plan.folder));
  PERDURE_ASSIGN(const NativeTrial old, NativeTrial::create(plan, plan.folder));
  PERDURE_ASSIGN(const Samples young_store, young.run(first, section));
  PERDURE_ASSIGN(const Samples old_store, old.run(last, section));

  const auto restore = [&](const NativeTrial& trial, Script script, Samples& samples) -> Status {
    script.restore_only = true;
    PERDURE_TRY(drop_from_page_cache(trial.persistent()));
    PERDURE_ASSIGN(const Samples job, trial.run(script, section));
    samples.add(job);
    return {};
  };
  Samples of_first;
  Samples of_last;
  for (int round = 0; round < 2 * plan.rounds - 1; ++round) {
    PERDURE_TRY(restore(young, first, of_first));
    PERDURE_TRY(restore(old, last, of_last));
  }
  const char* const against = "version 1";
  section.add({"Restore", of_last["restore"], against, of_first["restore"], times_longer, 1.5},
              group);
  section.add(
      {"The same with opening", of_last["open_and_restore"], against, of_first["open_and_restore"]},
      group);
  section.add({"Disk use", old_store["stored_bytes"], against, young_store["stored_bytes"],
               times_longer, std::nullopt, Unit::bytes},
              group);
  section.add({"Files", old_store["files"], against, young_store["files"], times_longer,
               std::nullopt, Unit::count},
              group);
  return {};
}

}  // namespace

Status run_incremental(const Plan& plan, Section& section) {
  section.title = fmt::format("10 versions of {}, with 1% changed each time in runs of 1 MiB",
                              format_size(plan.size));
  if (note_shortage(plan, plan.size, 6, section)) return {};
  ByVariant results;
  for (int round = 0; round < plan.rounds; ++round) {
    PERDURE_TRY(incremental_round(plan, results, section));
  }
  for (const std::string variant : {"copies", "marks", "tracking"}) {
    section.add({"Disk use, " + variant,
                 results[variant]["stored_bytes"],
                 "one version",
                 {static_cast<double>(plan.size)},
                 times_longer,
                 1.15,
                 Unit::bytes});
  }
  const Samples& copies = results["copies"];
  const std::vector<double> peer = results["VeloC"]["blocked"];
  section.add({"Blocked, copies", copies["blocked"], "VeloC", peer, times_shorter});
  for (const std::string variant : {"marks", "tracking"}) {
    const std::vector<double> blocked = results[variant]["blocked"];
    section.add({"Blocked, " + variant, blocked, "copies", copies["blocked"], times_shorter});
    section.add({"Blocked, " + variant, blocked, "VeloC", peer, times_shorter, 50});
  }
  for (const std::string variant : {"marks", "tracking"}) {
    section.add({"Writing 1%, " + variant, results[variant]["change"], "plain", copies["change"]});
  }
  const Samples& tracking = results["tracking"];
  section.add(
      {"Writing all, tracking", tracking["first_rewrite"], "plain", copies["first_rewrite"]});
  section.add(
      {"The same, the fifth time", tracking["last_rewrite"], "plain", copies["last_rewrite"]});
  return {};
}

Status run_compression(const Plan& plan, Section& section) {
  const int versions = plan.quick ? 2 : 4;
  section.title = fmt::format("{} versions in which everything changes", versions);
  if (note_shortage(plan, plan.size / 2, versions, section)) return {};
  for (const bool is_capped : {false, true}) {
    for (const auto& [kind, name] : {std::pair{DataKind::random, "random words"},
                                     std::pair{DataKind::smooth, "smooth doubles"},
                                     std::pair{DataKind::sparse, "sparse doubles"}}) {
      const Script script{.bytes = is_capped ? plan.size / 16 : plan.size / 2,
                          .kind = kind,
                          .versions = versions,
                          .settings = {{"persistent_bandwidth", is_capped ? "100 MB/s" : "none"},
                                       {"max_versions", "all"}}};
      const std::string group = fmt::format("{} of {}, to the disk{}", format_size(script.bytes),
                                            name, is_capped ? " capped at 100 MB/s" : "");
      PERDURE_TRY(compare_codecs(plan, script, group, section));
    }
  }
  return {};
}

Status run_history(const Plan& plan, Section& section) {
  Script script{.bytes = std::max(plan.size / 16, std::min(plan.size, mib)),
                .versions = plan.quick ? 20 : 1000,
                .percent_changed = 1};
  section.title = fmt::format("version {} of {}, with 1% changed each time, and nothing cached",
                              script.versions, format_size(script.bytes));
  // Runs straddle chunks, and packs may be written anew.
  if (note_shortage(plan, script.bytes, script.versions / 10 + 2, section)) return {};
  for (const char* kept : {"all", "2"}) {
    script.settings["max_versions"] = kept;
    PERDURE_TRY(compare_with_first(plan, script, fmt::format("max_versions = {}", kept), section));
  }
  return {};
}

}  // namespace perdure::bench
