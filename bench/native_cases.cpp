#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "launcher.hpp"
#include "native_api.hpp"
#include "system/process_tree.hpp"
#include "trial.hpp"

namespace perdure::bench {
namespace {

Result<Handle> open_series(const std::string& persistent, const std::string& staging_dir) {
  perdure_options* options = nullptr;
  PERDURE_TRY(check(perdure_options_create(&options)));
  perdure_checkpointer* opened = nullptr;
  Status status = check(perdure_options_set(options, "persistent", persistent.c_str()));
  status.also(check(perdure_options_set(options, "staging_dir", staging_dir.c_str())));
  if (status.ok()) status = check(perdure_open("bench", options, &opened));
  perdure_options_destroy(options);
  PERDURE_TRY(status);
  return Handle(opened, perdure_release);
}

std::uint64_t word_at(std::uint64_t version, std::uint64_t index) {
  const std::uint64_t mixed = (index + (version << 40)) * 0x9e3779b97f4a7c15;
  return (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
}

/// Returns whether it is to be skipped.
bool note_shortage(const Plan& plan, const Workload& workload, Section& section) {
  const std::string why = shortage_for(plan, workload, Library::perdure);
  if (!why.empty()) section.notes.push_back(fmt::format("Skipped: {}.", why));
  return !why.empty();
}

Status two_phase_round(const Plan& plan, const Workload& workload, Samples& samples) {
  PERDURE_ASSIGN(const auto disk, TemporaryFolder::create(plan.folder));
  PERDURE_ASSIGN(const auto memory, TemporaryFolder::create(plan.memory_folder));
  const cli::DescendantGuard daemon;
  std::vector<std::uint64_t> words(workload.bytes / 8);
  PERDURE_ASSIGN(Handle series, open_series(disk.path(), memory.path()));
  PERDURE_TRY(check(
      perdure_protect_array(series.get(), "words", words.data(), PERDURE_UINT64, words.size())));

  const int last = workload.warm_up + workload.steady;
  for (int version = 1; version <= last; ++version) {
    if (is_interrupted()) return Error{ErrorKind::io, "it was interrupted"};
    for (std::size_t index = 0; index < words.size(); ++index)
      words[index] = word_at(version, index);
    const Instant start = real_clock().now();
    PERDURE_TRY(check(perdure_start(series.get(), version)));
    const Instant started = real_clock().now();
    PERDURE_TRY(check(perdure_fence(series.get())));
    const Instant fenced = real_clock().now();
    perdure_level level = PERDURE_LEVEL_NONE;
    PERDURE_TRY(check(perdure_wait(series.get(), &level)));
    if (version <= workload.warm_up) continue;
    samples.add("blocked", to_seconds(started - start));
    samples.add("fenced", to_seconds(fenced - start));
  }

  std::fill(words.begin(), words.end(), 0);
  std::int64_t restored = 0;
  PERDURE_TRY(check(perdure_restore(series.get(), PERDURE_NEWEST, &restored)));
  bool intact = restored == last;
  for (std::size_t index = 0; index < words.size(); ++index) {
    intact = intact && words[index] == word_at(last, index);
  }
  PERDURE_TRY(check(perdure_close(series.release())));
  if (intact) return {};
  return Error{ErrorKind::damaged, "the restore gave other data than the last checkpoint held"};
}

struct HeatRun {
  std::string checksum;
  double seconds = 0;
};

Result<HeatRun> solve_heat(const Plan& plan, std::vector<std::string> arguments) {
  PERDURE_ASSIGN(const auto disk, TemporaryFolder::create(plan.folder));
  PERDURE_ASSIGN(const auto memory, TemporaryFolder::create(plan.memory_folder));
  const Job job{
      .program = "perdure-heat",
      .arguments = std::move(arguments),
      .ranks = 2,
      .variables = {{"PERDURE_PERSISTENT", disk.path()}, {"PERDURE_STAGING_DIR", memory.path()}}};
  PERDURE_ASSIGN(const std::vector<std::string> output, launch(plan, job));
  for (const std::string& line : output) {
    // "finished step N checksum HEX seconds S"
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() == 7 && words[0] == "finished") {
      return HeatRun{std::string(words[4]), std::stod(std::string(words[6]))};
    }
  }
  return Error{ErrorKind::io, "perdure-heat printed no result"};
}

}  // namespace

Status run_two_phase(const Plan& plan, Section& section) {
  section.title = fmt::format("1 process x {}, native API", format_size(plan.size));
  const Workload workload{.bytes = plan.size, .steady = plan.quick ? 3 : 5};
  if (note_shortage(plan, workload, section)) return {};
  Samples samples;
  for (int round = 0; round < plan.rounds; ++round) {
    PERDURE_TRY(two_phase_round(plan, workload, samples));
  }
  section.add({"Blocked", samples["blocked"], "allowance", {0.002}, Ratio::times_longer, 1});
  section.add({"Until the copy is done", samples["fenced"]});
  return {};
}

Status run_heat(const Plan& plan, Section& section) {
  // A quarter of the size keeps a run within seconds.
  const auto side = static_cast<std::uint64_t>(std::sqrt(static_cast<double>(plan.size) / 4 / 8));
  const int every = plan.quick ? 10 : 50;
  constexpr int checkpoints = 6;
  const int steps = every * checkpoints + every / 2;  // The last flush overlaps steps too.
  section.title = fmt::format("2 ranks, a {0} x {0} grid, {1} steps with a checkpoint every {2}",
                              side, steps, every);
  if (note_shortage(plan, {.bytes = plan.size / 2, .warm_up = checkpoints}, section)) return {};

  const std::array<std::pair<const char*, std::vector<std::string>>, 3> variants{{
      {"none", {"--every", "0"}},
      {"blocking", {"--every", std::to_string(every)}},
      {"two-phase", {"--every", std::to_string(every), "--two-phase"}},
  }};
  Samples samples;
  std::set<std::string> checksums;
  for (int round = 0; round < plan.rounds; ++round) {
    for (auto [name, arguments] : variants) {
      arguments.insert(arguments.end(),
                       {"--size", std::to_string(side), "--steps", std::to_string(steps)});
      PERDURE_ASSIGN(const HeatRun run, solve_heat(plan, std::move(arguments)));
      samples.add(name, run.seconds);
      checksums.insert(run.checksum);
    }
  }
  if (checksums.size() != 1) return Error{ErrorKind::damaged, "the runs' results differ"};
  section.add({"Run time", samples["blocking"], "no checkpoints", samples["none"]});
  section.add({"Run time, two-phase", samples["two-phase"], "no checkpoints", samples["none"]});
  return {};
}

}  // namespace perdure::bench
