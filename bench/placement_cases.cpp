// Adaptive placement against the two fixed policies.

#include <algorithm>
#include <array>
#include <span>

#include "base/file_system.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "native_trial.hpp"
#include "storage/tiers/open_tier.hpp"

namespace perdure::bench {
namespace {

using enum Ratio;

constexpr std::array policies{"adaptive", "fastest", "wait"};
constexpr std::uint64_t least_staging = 256 * kib;
constexpr double most_over_better = 1.1;

/// Sizes are in MiB for a plan of 1 GiB, and scale with it. Speeds are in MB/s.
struct Point {
  std::uint64_t size = 0;
  std::uint64_t staging = 0;
  int flash = 0;
  int persistent = 0;
  std::uint64_t flash_capacity = 0;
  int ranks = 1;
  int burst = 1;
  bool is_quick = false;  ///< It is part of a quick sweep.
};

constexpr auto sweep_points = std::to_array<Point>({
    {32, 64, 100, 400},
    {64, 16, 25, 1000},
    {64, 16, 1000, 100},
    {128, 16, 100, 1000},
    {128, 16, 200, 400},
    {128, 16, 400, 400},
    {128, 16, 1000, 200},
    {128, 64, 100, 1000},
    {128, 64, 200, 400},
    {128, 64, 400, 400},
    {128, 64, 1000, 200},
    {512, 16, 400, 1000},
    {512, 256, 1000, 400},
    {.size = 128,
     .staging = 16,
     .flash = 1000,
     .persistent = 200,
     .flash_capacity = 32,
     .is_quick = true},
    {.size = 128, .staging = 16, .flash = 100, .persistent = 1000, .ranks = 2, .is_quick = true},
    {.size = 128, .staging = 16, .flash = 1000, .persistent = 200, .ranks = 2},
    {.size = 64, .staging = 32, .flash = 100, .persistent = 1000, .burst = 3},
    {.size = 64, .staging = 32, .flash = 1000, .persistent = 400, .burst = 3, .is_quick = true},
});

std::uint64_t scaled(const Plan& plan, std::uint64_t size_mib) {
  return plan.size * size_mib / (target_size / mib);
}

std::uint64_t staging_of(const Plan& plan, const Point& point) {
  return std::max(scaled(plan, point.staging), least_staging);
}

std::uint64_t size_of(const Plan& plan, const Point& point) {
  // Where staging can shrink no further, neither does the checkpoint.
  return staging_of(plan, point) * point.size / point.staging;
}

std::uint64_t capacity_of(const Plan& plan, const Point& point) {
  return staging_of(plan, point) * point.flash_capacity / point.staging;
}

std::string describe(const Plan& plan, const Point& point) {
  std::string text = fmt::format(
      "{}, staging {}, flash {} MB/s, persistent {} MB/s", format_size(size_of(plan, point)),
      format_size(staging_of(plan, point)), point.flash, point.persistent);
  if (point.flash_capacity != 0) text += ", flash holds " + format_size(capacity_of(plan, point));
  if (point.ranks > 1) text += fmt::format(", {} ranks", point.ranks);
  if (point.burst > 1) text += fmt::format(", {} back to back", point.burst);
  return text;
}

/// In bytes per second, with the sync.
Result<double> write_speed_of(const std::string& parent, std::uint64_t size) {
  PERDURE_ASSIGN(const auto folder, TemporaryFolder::create(parent));
  const auto tier = open_tier({folder.path(), &real_file_system(), &real_clock()});
  const Bytes block(mib, std::byte{1});
  const Instant start = real_clock().now();
  PERDURE_ASSIGN(const auto file, tier->begin_put("probe", {.expected_size = size}));
  for (std::uint64_t done = 0; done < size; done += mib) PERDURE_TRY(file->append(block));
  PERDURE_TRY(file->commit());
  return static_cast<double>(size) / to_seconds(real_clock().now() - start);
}

/// The folder for both tiers, or "" if the case is to be skipped. It must outrun their caps, and in
/// a virtual machine fresh pages of memory may be slower than the disk.
Result<std::string> begin_section(const Plan& plan, std::span<const Point> points, int versions,
                                  Section& section) {
  std::uint64_t size = 0;
  int both_caps = 0;
  for (const Point& point : points) {
    size = std::max(size, size_of(plan, point));
    both_caps = std::max(both_caps, point.flash + point.persistent);
  }
  const std::uint64_t stored = size * (static_cast<std::uint64_t>(versions) + 1);
  if (const std::string why = shortage_of(plan, {size + stored, stored, stored}); !why.empty()) {
    section.notes.push_back(fmt::format("Skipped: {}.", why));
    return "";
  }
  PERDURE_ASSIGN(const double in_memory, write_speed_of(plan.memory_folder, stored));
  PERDURE_ASSIGN(const double on_disk, write_speed_of(plan.folder, stored));
  const std::string& folder = in_memory > on_disk ? plan.memory_folder : plan.folder;
  const double speed = std::max(in_memory, on_disk) / 1e6;
  section.notes.push_back(
      fmt::format("Both tiers are in {}, which takes {:.0f} MB/s without a cap.", folder, speed));
  if (speed < both_caps) {
    section.notes.push_back(fmt::format(
        "The caps add up to as much as {} MB/s, so the tiers compete, and spilling costs time.",
        both_caps));
  }
  return folder;
}

using ByPolicy = std::map<std::string, Samples>;

/// Launches each policy once, on a new store.
Result<ByPolicy> run_policies(const Plan& plan, const std::string& folder, const Point& point,
                              Script script, Section& section) {
  script.bytes = size_of(plan, point);
  script.burst = point.burst;
  script.pause_ms = plan.quick ? 100 : 600;
  script.settings = {{"compression", "off"},
                     {"max_versions", "all"},
                     {"staging_size", std::to_string(staging_of(plan, point))},
                     {"persistent_bandwidth", fmt::format("{} MB/s", point.persistent)},
                     {"tier.flash.bandwidth", fmt::format("{} MB/s", point.flash)}};
  if (point.flash_capacity != 0) {
    script.settings["tier.flash.capacity"] = std::to_string(capacity_of(plan, point));
  }
  ByPolicy results;
  for (const char* policy : policies) {
    PERDURE_ASSIGN(const NativeTrial trial, NativeTrial::create(plan, folder));
    script.settings["placement"] = policy;
    script.settings["tier.flash.path"] = trial.flash();
    const Result<Samples> samples = trial.run(script, section, point.ranks);
    if (!samples.ok()) return samples.error().within(policy);
    if ((*samples)["stored_bytes"].at(0) < static_cast<double>(script.bytes) * script.versions) {
      section.note_once(
          fmt::format("With {}, some checkpoints never reached the persistent tier.", policy));
    }
    results[policy] = *samples;
  }
  return results;
}

void add_rows(Section& section, const std::string& group, ByPolicy& results) {
  const Samples& adaptive = results["adaptive"];
  const bool wait_is_better =
      median(results["wait"]["completed"]) <= median(results["fastest"]["completed"]);
  for (const std::string policy : {"wait", "fastest"}) {
    Row row{"Completed", adaptive["completed"], policy, results[policy]["completed"]};
    if ((policy == "wait") == wait_is_better) row.target = most_over_better;
    section.add(std::move(row), group);
  }
  section.add({"Blocked", adaptive["blocked"], "wait", results["wait"]["blocked"], times_longer, 1},
              group);
  section.add({"Blocked", adaptive["blocked"], "fastest", results["fastest"]["blocked"]}, group);
}

}  // namespace

Status run_placement(const Plan& plan, Section& section) {
  const Point point{1024, 16, 25, 1000};
  section.title = describe(plan, point);
  PERDURE_ASSIGN(const std::string folder, begin_section(plan, {&point, 1}, 1, section));
  if (folder.empty()) return {};
  ByPolicy results;
  for (int round = 0; round < plan.rounds; ++round) {
    PERDURE_ASSIGN(const ByPolicy more, run_policies(plan, folder, point, {}, section));
    for (const auto& [policy, samples] : more) results[policy].add(samples);
  }
  const std::vector<double> completed = results["adaptive"]["completed"];
  const double at_cap = static_cast<double>(size_of(plan, point)) / (point.persistent * 1e6);
  section.add(
      {"Completed", completed, "fastest", results["fastest"]["completed"], times_shorter, 2});
  section.add({"Completed", completed, "wait", results["wait"]["completed"], times_longer,
               most_over_better});
  section.add({"Completed", completed, "the persistent cap", {at_cap}});
  const std::vector<double> blocked = results["adaptive"]["blocked"];
  section.add({"Blocked", blocked, "fastest", results["fastest"]["blocked"], times_shorter});
  section.add({"Blocked", blocked, "wait", results["wait"]["blocked"], times_longer, 1});
  return {};
}

Status run_sweep(const Plan& plan, Section& section) {
  const int repeats = plan.quick ? 1 : 2;
  section.title = "adaptive placement against the fixed policies";
  PERDURE_ASSIGN(const std::string folder, begin_section(plan, sweep_points, repeats, section));
  if (folder.empty()) return {};
  for (const Point& point : sweep_points) {
    if (plan.quick && !point.is_quick) continue;
    ByPolicy results;
    for (int round = 0; round < plan.rounds; ++round) {
      const Result<ByPolicy> more =
          run_policies(plan, folder, point, {.versions = repeats * point.burst}, section);
      if (!more.ok()) return more.error().within(describe(plan, point));
      for (const auto& [policy, samples] : *more) results[policy].add(samples);
    }
    add_rows(section, describe(plan, point), results);
  }
  return {};
}

Status run_shift(const Plan& plan, Section& section) {
  const Point point{128, 16, 250, 800};
  const int each = plan.quick ? 1 : 3;
  section.title = describe(plan, point);
  PERDURE_ASSIGN(const std::string folder, begin_section(plan, {&point, 1}, 3 * each, section));
  if (folder.empty()) return {};
  constexpr std::array phases{"At first", "While a competitor takes most of the persistent cap",
                              "Once it has gone"};
  std::array<ByPolicy, phases.size()> results;
  const Script script{.versions = 3 * each, .first_loaded = each + 1, .last_loaded = 2 * each};
  for (int round = 0; round < plan.rounds; ++round) {
    PERDURE_ASSIGN(const ByPolicy more, run_policies(plan, folder, point, script, section));
    for (const auto& [policy, samples] : more) {
      for (int index = 0; index < script.versions; ++index) {
        Samples& phase = results.at(index / each)[policy];
        for (const char* name : {"blocked", "completed"}) phase.add(name, samples[name].at(index));
        if (index % each == 0) phase.add("first_blocked", samples["blocked"].at(index));
      }
    }
  }
  for (std::size_t index = 0; index < phases.size(); ++index) {
    ByPolicy& phase = results[index];
    add_rows(section, phases[index], phase);
    section.add({"Blocked, the first of them", phase["adaptive"]["first_blocked"], "wait",
                 phase["wait"]["first_blocked"]},
                phases[index]);
  }
  return {};
}

}  // namespace perdure::bench
