#pragma once

// The text of all that the advisor stores or is sent. docs/advise.md describes it.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "memory/advisor/model.hpp"

namespace perdure::advisor {

inline constexpr int record_format = 1;

/// The regions of a PERDURE_FAR_REPORT by name, each with one point, at `share`.
Result<std::vector<Region>> parse_report(std::string_view text, double share);

/// One line of a journal, with its newline.
std::string record_of(const Workload& workload);
std::string record_of(const Run& run);

struct History {
  /// The latest profile of each. A run keeps the one that it was made under.
  std::map<std::string, std::shared_ptr<const Workload>, std::less<>> workloads;
  std::vector<Run> runs;
  std::vector<std::size_t> unreadable_lines;
};

/// Passes over damaged lines, but fails on one of a newer format.
Result<History> parse_journal(std::string_view text);

/// `source` stands for what it was trained on.
Result<std::string> save_model(const Model& model, std::string_view source);
/// Nothing if it is damaged, or from another source or recipe. Fails on a newer format.
Result<std::optional<Model>> load_model(std::string_view text, std::string_view source);

/// 16 hexadecimal digits.
std::string digest_of(std::string_view text);

}  // namespace perdure::advisor
