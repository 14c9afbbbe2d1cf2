// What parity across failure domains costs, and how fast it is made and used.

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "cases.hpp"
#include "native_trial.hpp"
#include "raw_rates.hpp"

namespace perdure::bench {
namespace {

/// Enough to fill scratch and start reusing it, with a version held back for its parity.
constexpr int versions_to_fill_scratch = 4;

struct Layout {
  const char* redundancy;
  Scheme scheme;
  int ranks;
  std::uint64_t size_divisor;
};

constexpr Layout bare_pair{"none", {}, 2, 1};
constexpr std::array protected_layouts{
    Layout{"partner", {1, 1}, 2, 1}, Layout{"xor:3", {3, 1}, 4, 4}, Layout{"rs:4+2", {4, 2}, 6, 4}};

Status measure_layout(const Plan& plan, const Layout& layout, Samples& all, Section& section) {
  const Script script{
      .bytes = plan.size / layout.size_divisor,
      .versions = versions_to_fill_scratch + (plan.quick ? 1 : 4),
      .ranks_are_nodes = true,
      .lost_nodes = static_cast<int>(layout.scheme.parity),
      .settings = {
          {"redundancy", layout.redundancy}, {"ec_interval", "0"}, {"scratch_versions", "2"}}};
  PERDURE_ASSIGN(const NativeTrial trial, NativeTrial::create(plan, plan.folder));
  PERDURE_ASSIGN(const Samples job, trial.run(script, section, layout.ranks));
  const auto bytes = static_cast<double>(script.bytes);
  for (int index = versions_to_fill_scratch; index < script.versions; ++index) {
    const double blocked = job["blocked"].at(index);
    all.add("blocked", blocked);
    all.add("protected", bytes / (job["completed"].at(index) - blocked));
  }
  if (script.lost_nodes == 0) return {};

  const double overhead = static_cast<double>(layout.scheme.parity) / layout.scheme.data;
  all.add("parity", job["parity_bytes"].at(0));
  all.add("least_parity", bytes * overhead);
  all.add("rebuilt", bytes * script.lost_nodes / layout.ranks / job["restore"].at(0));
  PERDURE_ASSIGN(const double link, loopback_rate(script.bytes));
  all.add("link", link);
  // Rebuilding M pieces from K is the same work as making M of parity.
  const double kernel = isal_rate(layout.scheme, script.bytes);
  all.add("isal_in", kernel);
  all.add("isal_out", kernel * overhead);
  return {};
}

void add_layout_rows(const Samples& samples, const std::string& group, Section& section) {
  const auto compare = [&](const char* measure, const char* ours, const char* against,
                           const char* theirs, Unit unit, std::optional<double> target = {}) {
    section.add(
        {measure, samples[ours], against, samples[theirs], Ratio::times_longer, target, unit},
        group);
  };
  compare("Extra space", "parity", "M/K of the data", "least_parity", Unit::bytes, 1.05);
  compare("Data protected", "protected", "loopback TCP", "link", Unit::rate);
  compare("Data protected", "protected", "ISA-L, data in", "isal_in", Unit::rate);
  compare("Data rebuilt", "rebuilt", "loopback TCP", "link", Unit::rate);
  compare("Data rebuilt", "rebuilt", "ISA-L, data out", "isal_out", Unit::rate);
}

}  // namespace

Status run_redundancy(const Plan& plan, Section& section) {
  section.title = "each rank a node with a scratch in memory, over loopback";
  // Three versions and their partners' copies.
  if (const std::string why = shortage_of(plan, {7 * plan.size, 6 * plan.size, 0}); !why.empty()) {
    section.notes.push_back(fmt::format("Skipped: {}.", why));
    return {};
  }
  std::map<std::string, Samples> results;
  for (int round = 0; round < plan.rounds; ++round) {
    PERDURE_TRY(measure_layout(plan, bare_pair, results[bare_pair.redundancy], section));
    for (const Layout& layout : protected_layouts) {
      PERDURE_TRY(measure_layout(plan, layout, results[layout.redundancy], section));
    }
  }
  for (const Layout& layout : protected_layouts) {
    const Samples& samples = results[layout.redundancy];
    const std::string group =
        fmt::format("{}, {} ranks x {}", layout.redundancy, layout.ranks,
                    format_size(plan.size / layout.size_divisor / layout.ranks));
    if (layout.ranks == bare_pair.ranks) {
      section.add({"Blocked", samples["blocked"], "no redundancy",
                   results[bare_pair.redundancy]["blocked"], Ratio::times_longer, 1.1},
                  group);
    }
    add_layout_rows(samples, group, section);
  }
  section.notes.emplace_back(
      "Rates are over all ranks, which share this host's cores. M bytes cross the link for each "
      "that is protected, and up to K for each that is rebuilt.");
  return {};
}

}  // namespace perdure::bench
