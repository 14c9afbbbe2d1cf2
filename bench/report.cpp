#include "report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <sstream>
#include <utility>

#include "base/units.hpp"

namespace perdure::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* columns = "  {:<28}{:>12}  {:<24}{:>12}  {:<15}{}";

double ratio_of(const Row& row) {
  const double longer = median(row.perdure) / median(row.reference);
  return row.ratio == Ratio::times_shorter ? 1 / longer : longer;
}

bool meets_target(const Row& row) {
  return row.ratio == Ratio::times_longer ? ratio_of(row) <= *row.target
                                          : ratio_of(row) >= *row.target;
}

std::string amount(const std::vector<double>& values, Unit unit) {
  const double value = median(values);
  if (unit == Unit::count) return fmt::format("{:.0f}", value);
  if (unit == Unit::rate) return fmt::format("{:.2f} GB/s", value / 1e9);
  if (unit == Unit::bytes) return fmt::format("{:.1f} MiB", value / mib);
  return fmt::format("{:.{}f} ms", value * 1e3, value < 0.01 ? 3 : 1);
}

std::string describe_ratio(const Row& row) {
  const double ratio = ratio_of(row);
  if (row.ratio != Ratio::times_shorter) return fmt::format("{:.2f}x", ratio);
  return ratio >= 1 ? fmt::format("{:.2f}x faster", ratio)
                    : fmt::format("{:.2f}x slower", 1 / ratio);
}

void print_line(std::string line) {
  line.erase(line.find_last_not_of(' ') + 1);
  fmt::print("{}\n", line);
}

void print_row(const Row& row) {
  const bool at_most = row.ratio == Ratio::times_longer;
  std::string reference;
  std::string ratio;
  std::string target;
  if (!row.reference.empty()) {
    reference = amount(row.reference, row.unit);
    ratio = describe_ratio(row);
  }
  if (row.target) {
    target = fmt::format("at {} {}x: {}", at_most ? "most" : "least", *row.target,
                         meets_target(row) ? "met" : "MISSED");
  }
  print_line(fmt::format(columns, row.measure, amount(row.perdure, row.unit), row.against,
                         reference, ratio, target));
}

Json to_json(const std::vector<double>& values) {
  return {{"median", median(values)}, {"samples", values}};
}

Json to_json(const Row& row) {
  constexpr std::array units{"seconds", "bytes", "count", "bytes_per_second"};
  Json json{{"measure", row.measure},
            {"unit", units.at(static_cast<std::size_t>(row.unit))},
            {"perdure", to_json(row.perdure)}};
  if (!row.group.empty()) json["group"] = row.group;
  const bool at_most = row.ratio == Ratio::times_longer;
  if (!row.reference.empty()) {
    json["against"] = row.against;
    json["reference"] = to_json(row.reference);
    json[at_most ? "ratio" : "speedup"] = ratio_of(row);
  }
  if (row.target) {
    json[at_most ? "at_most" : "at_least"] = *row.target;
    json["met"] = meets_target(row);
  }
  return json;
}

}  // namespace

void Samples::add(const Samples& others) {
  for (const auto& [name, values] : others.values_) {
    for (const double value : values) add(name, value);
  }
}

void Samples::add_result(const std::string& line) {
  std::istringstream words(line);
  std::string kind;
  std::string name;
  double value = 0;
  if (words >> kind >> name >> value && kind == "result") add(name, value);
}

std::vector<double> Samples::operator[](const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<double>{} : found->second;
}

void Section::note_once(std::string note) {
  if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
}

void Section::add(Row row, std::string group) {
  if (row.perdure.empty()) return;
  row.group = std::move(group);
  if (row.reference.empty()) {
    if (!rows.empty() && rows.back().measure == row.measure) return;
    row.against.clear();
    row.target.reset();
  }
  rows.push_back(std::move(row));
}

void print_heading(const Plan& plan) {
  fmt::print("Medians of {} round{}, with scratch in {} and the persistent tier in {}.\n",
             plan.rounds, plan.rounds == 1 ? "" : "s", plan.memory_folder, plan.folder);
  if (plan.size != target_size) {
    fmt::print("The targets are stated for {}, not for this size.\n", format_size(target_size));
  }
  fmt::print("\n");
  print_line(fmt::format(columns, "", "Perdure", "Against", "", "Ratio", "Target"));
  std::fflush(stdout);
}

void print_table(const Section& section) {
  fmt::print("{}: {}\n", section.name, section.title);
  std::string_view group;
  for (const Row& row : section.rows) {
    if (std::exchange(group, row.group) != row.group) fmt::print(" {}\n", row.group);
    print_row(row);
  }
  for (const std::string& note : section.notes) fmt::print("  {}\n", note);
  std::fflush(stdout);
}

void print_json(const Plan& plan, const std::vector<Section>& sections) {
  Json cases = Json::array();
  for (const Section& section : sections) {
    Json rows = Json::array();
    for (const Row& row : section.rows) rows.push_back(to_json(row));
    cases.push_back({{"name", section.name},
                     {"title", section.title},
                     {"failed", section.failed},
                     {"rows", rows},
                     {"notes", section.notes}});
  }
  const Json report{{"bytes", plan.size}, {"rounds", plan.rounds}, {"cases", cases}};
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace perdure::bench
