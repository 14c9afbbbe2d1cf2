#pragma once

// What the text, the JSON and the page say alike.

#include <array>
#include <span>
#include <string>
#include <vector>

#include "compare/report.hpp"

namespace perdure::cli::comparing {

/// "1.24 s", with enough digits to tell runs apart.
std::string time_text(double seconds);
std::string signed_time_text(double seconds);
/// Of the difference between the sides.
std::string share_text(const Report& report, double seconds);

std::string_view verdict_of(const Report& report);
std::string headline_of(const Report& report);

struct Note {
  std::string topic;
  std::string text;
};

/// The sides, and how the noise was judged.
std::vector<Note> opening_notes(const Report& report);
/// Waiting, order and timing.
std::vector<Note> closing_notes(const Report& report);

/// Its path in a slower run, unless it stands for several there.
std::string file_name(const Report& report, TraceId file);
std::string operation_name(const Report& report, TraceId operation);

std::string title_of(const Cause& cause);
std::string place_of(const Report& report, const Cause& cause);
std::string evidence_for(const Report& report, const Cause& cause);

struct Ranking {
  std::string_view singular;
  std::string_view plural;
  std::span<const Ranked> items;
  std::string (*name)(const Report& report, TraceId id);
};

std::array<Ranking, 4> rankings_of(const Report& report);

std::string outcome_of(const SeriesTimes& series);
/// The first and the last version, and those around the places where the runs part.
std::vector<VersionTimes> telling_versions(const SeriesTimes& series, std::size_t around);
/// Its version, verdict, two times and lag.
std::array<std::string, 5> cells_of(const VersionTimes& version);

}  // namespace perdure::cli::comparing
