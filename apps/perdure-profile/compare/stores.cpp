#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/variation/checkpoints.hpp"
#include "base/log.hpp"
#include "compare/report.hpp"
#include "output/phrases.hpp"
#include "system/child_process.hpp"
#include "system/programs.hpp"
#include "verb.hpp"

namespace perdure::cli::comparing {
namespace {

constexpr Duration diff_patience = std::chrono::hours(7 * 24);

std::string without(std::string_view prefix, std::string_view line) {
  return std::string(line.substr(line.starts_with(prefix) ? prefix.size() : 0));
}

/// Its warnings are passed on.
Result<std::string> diff_output(const std::vector<std::string>& arguments) {
  const std::optional<std::string> perdure = find_companion("perdure");
  if (!perdure) {
    return Error{ErrorKind::not_found, "perdure is neither beside perdure-profile nor in PATH"};
  }
  std::vector<std::string> command{*perdure, "diff", "--json", "--quick"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  PERDURE_ASSIGN(const ProgramOutput output, run_to_end(command, {}, diff_patience));
  std::string json;
  std::vector<std::string> errors;
  for (const std::string& line : output.lines) {
    if (line.starts_with("perdure: warning: ")) {
      warn(without("perdure: warning: ", line));
    } else if (line.starts_with("perdure: ")) {
      errors.push_back(without("perdure: error: ", line));
    } else {
      json += line;
    }
  }
  if (output.status != static_cast<int>(Exit::failure) &&
      output.status <= static_cast<int>(Exit::undecided)) {
    return json;
  }
  if (errors.empty()) errors.push_back(fmt::format("perdure diff ended with {}", output.status));
  return Error{ErrorKind::io, joined(errors, "; ")};
}

std::string series_name_in(const nlohmann::json& series, const char* side) {
  return series.at(side).is_string() ? series.at(side).get<std::string>() : "";
}

SeriesTimes side_by_side(const nlohmann::json& series, const CheckpointTimes& baseline,
                         const CheckpointTimes& other, const AssumedNoise& assumed) {
  SeriesTimes times{series_name_in(series, "a")};
  std::map<std::uint64_t, VersionTimes> versions;
  for (const nlohmann::json& row : series.at("versions")) {
    const auto number = row.at("version").get<std::uint64_t>();
    versions[number].verdict = row.at("verdict").get<std::string>();
    if (versions[number].verdict == "different" && !times.results_part) times.results_part = number;
  }
  // The runs also know of versions that were pruned, or that the comparison didn't come to.
  const std::string other_name = series_name_in(series, "b");
  std::vector<Meeting> meetings;
  std::vector<std::uint64_t> met;
  for (const auto& [saved, time] : baseline) {
    const auto same = other.find({other_name, saved.second});
    if (saved.first != times.name || same == other.end()) continue;
    versions[saved.second].reached = meetings.emplace_back(Meeting{time, same->second});
    met.push_back(saved.second);
  }
  if (const std::size_t at = first_apart(meetings, assumed); at < met.size()) {
    times.timing_parts = met[at];
  }
  for (auto& [number, version] : versions) {
    version.version = number;
    times.versions.push_back(std::move(version));
  }
  return times;
}

}  // namespace

Result<std::vector<SeriesTimes>> compare_stores(const Report& report,
                                                const std::vector<std::string>& arguments) {
  PERDURE_ASSIGN(const std::string output, diff_output(arguments));
  PERDURE_ASSIGN(const CheckpointTimes baseline, checkpoint_times(report.baseline()));
  PERDURE_ASSIGN(const CheckpointTimes other, checkpoint_times(report.other()));
  return without_exceptions([&]() -> Result<std::vector<SeriesTimes>> {
    const auto document = nlohmann::json::parse(output);
    std::vector<SeriesTimes> all;
    for (const nlohmann::json& series : document.at("series")) {
      if (series.at("versions").empty()) continue;
      all.push_back(side_by_side(series, baseline, other, report.assumed));
    }
    return all;
  });
}

}  // namespace perdure::cli::comparing
