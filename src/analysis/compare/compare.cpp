#include "analysis/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "analysis/compare/version_pair.hpp"
#include "base/text.hpp"

namespace perdure::analysis {
namespace {

using Versions = std::vector<std::uint64_t>;

struct ChosenSeries {
  Series series;
  Versions versions;
  bool is_alone = false;  ///< Whether its side has or names no other, at any version.
};

/// The versions to compare: A's number, and B's.
using Pairing = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

struct Agenda {
  Findings findings;              ///< With all but the versions.
  std::vector<Pairing> pairings;  ///< For each of its series.
};

bool is_of_file(const Series& series) { return series.name.empty(); }

/// Leaves out series of which it chooses nothing.
Result<std::vector<ChosenSeries>> choose(History& history, const VersionChoice& choice) {
  std::vector<ChosenSeries> chosen;
  PERDURE_ASSIGN(const std::vector<Series> all, history.series());
  std::size_t candidates = 0;
  for (const Series& series : all) {
    if (choice.series && choice.series != series && !is_of_file(series)) continue;
    PERDURE_ASSIGN(Versions versions, history.versions(series));
    if (!versions.empty()) ++candidates;
    std::erase_if(versions, [&](std::uint64_t version) {
      return !is_of_file(series) && (version < choice.first || version > choice.last);
    });
    if (!versions.empty()) chosen.push_back({series, std::move(versions)});
  }
  for (ChosenSeries& one : chosen) one.is_alone = candidates == 1;
  return chosen;
}

bool pair_by_any_name(const ChosenSeries& a, const ChosenSeries& b) {
  return (a.is_alone && b.is_alone) || is_of_file(a.series) || is_of_file(b.series);
}

std::string describe_chosen(const std::vector<ChosenSeries>& chosen) {
  constexpr std::size_t most_told = 4;
  std::vector<std::string> told;
  for (const auto& [series, versions, is_alone] : chosen) {
    if (told.size() == most_told) return fmt::format("{} and more", fmt::join(told, ", "));
    const std::string last = versions.size() == 1 ? "" : fmt::format("-{}", versions.back());
    told.push_back(is_of_file(series)
                       ? "arrays"
                       : fmt::format("{}@{}{}", to_string(series), versions[0], last));
  }
  return told.empty() ? "none to compare" : fmt::format("{}", fmt::join(told, ", "));
}

void pair_versions(const ChosenSeries& a, const ChosenSeries& b, bool are_named_singly,
                   Agenda& agenda) {
  SeriesFindings& findings =
      agenda.findings.series.emplace_back(SeriesFindings{a.series, b.series});
  Pairing& pairing = agenda.pairings.emplace_back();
  if (are_named_singly || is_of_file(a.series) || is_of_file(b.series)) {
    pairing.emplace_back(a.versions.back(), b.versions.back());
    return;
  }
  for (const std::uint64_t version : a.versions) {
    if (std::ranges::binary_search(b.versions, version)) pairing.emplace_back(version, version);
  }
  std::ranges::set_difference(a.versions, b.versions, std::back_inserter(findings.only_in_a));
  std::ranges::set_difference(b.versions, a.versions, std::back_inserter(findings.only_in_b));
}

Result<Agenda> plan(History& a, const VersionChoice& choice_a, History& b,
                    const VersionChoice& choice_b) {
  PERDURE_ASSIGN(const auto in_a, choose(a, choice_a));
  PERDURE_ASSIGN(const auto in_b, choose(b, choice_b));
  const bool are_named_singly = choice_a.first == choice_a.last && choice_b.first == choice_b.last;
  Agenda agenda;
  if (in_a.size() == 1 && in_b.size() == 1 && pair_by_any_name(in_a[0], in_b[0])) {
    pair_versions(in_a[0], in_b[0], are_named_singly, agenda);
  } else {
    for (const ChosenSeries& one : in_a) {
      const auto other = std::ranges::find(in_b, one.series, &ChosenSeries::series);
      other != in_b.end() ? pair_versions(one, *other, are_named_singly, agenda)
                          : agenda.findings.only_in_a.push_back(one.series);
    }
    for (const ChosenSeries& one : in_b) {
      if (std::ranges::count(in_a, one.series, &ChosenSeries::series) == 0)
        agenda.findings.only_in_b.push_back(one.series);
    }
  }
  if (!std::ranges::all_of(agenda.pairings, &Pairing::empty)) return agenda;
  return make_error(ErrorKind::mismatch, "no version is on both sides: A has {}, and B has {}",
                    describe_chosen(in_a), describe_chosen(in_b));
}

Bytes view_of(const Agenda& agenda) {
  Encoder out;
  for (const Pairing& pairing : agenda.pairings) {
    out.number(pairing.size());
    for (const auto& [in_a, in_b] : pairing) {
      out.number(in_a);
      out.number(in_b);
    }
  }
  return std::move(out).bytes();
}

void strike_regions(const Snapshot& snapshot, std::set<std::string>& names) {
  for (const Field& field : snapshot.whole) names.erase(field.info.name);
  for (const ShardParts& shard : snapshot.shards) {
    for (const Part& part : shard.parts) names.erase(part.info.name);
  }
}

/// Ahead of the comparison, which a mistyped name would end early with a false difference.
Status check_typed(History& a, History& b, const Agenda& agenda, std::set<std::string> unseen) {
  if (unseen.empty()) return {};
  for (std::size_t index = 0; index < agenda.pairings.size(); ++index) {
    const SeriesFindings& series = agenda.findings.series[index];
    for (const auto& [in_a, in_b] : agenda.pairings[index]) {
      PERDURE_ASSIGN(const Snapshot of_a, a.open(series.a, in_a));
      PERDURE_ASSIGN(const Snapshot of_b, b.open(series.b, in_b));
      strike_regions(of_a, unseen);
      strike_regions(of_b, unseen);
      if (unseen.empty()) return {};
    }
  }
  return make_error(ErrorKind::not_found,
                    "--dtype names {}, but no region of the compared versions is called that",
                    in_quotes(*unseen.begin()));
}

Status check_all_seen(const Seen& seen, const CompareOptions& options) {
  const auto missing = [&](const char* verb, const std::string& name) {
    return make_error(ErrorKind::not_found, "no region {} {}; among those there are {}", verb,
                      in_quotes(name), fmt::join(seen.names, ", "));
  };
  for (const std::string& id : options.ids) {
    if (!seen.ids.contains(id)) return missing("is called", id);
  }
  for (const std::string& pattern : options.regions) {
    if (!seen.patterns.contains(pattern)) return missing("fits", pattern);
  }
  if (!seen.names.empty()) return {};
  return Error{ErrorKind::not_found, "neither side has any arrays to compare"};
}

class Comparison {
 public:
  Comparison(History& a, History& b, const CompareOptions& options, std::size_t versions)
      : a_(a), b_(b), options_(options), versions_(static_cast<double>(versions)) {}

  Status add_series(const Pairing& pairing, SeriesFindings& series) {
    for (const auto& [in_a, in_b] : pairing) {
      if (options_.quick && series.first_version) break;
      const bool b_is_named = is_of_file(series.a);
      const std::uint64_t number = b_is_named ? in_b : in_a;
      Result<VersionFindings> found = add_version(series, in_a, in_b);
      if (!found.ok()) {
        const Series& named = b_is_named ? series.b : series.a;
        return is_of_file(named)
                   ? found.error()
                   : found.error().within(fmt::format("{}@{}", to_string(named), number));
      }
      found->version = number;
      series.verdict = std::max(series.verdict, found->verdict);
      if (found->verdict == Verdict::different && !series.first_version)
        series.first_version = number;
      series.versions.push_back(*std::move(found));
      ++done_;
    }
    return {};
  }

  Seen seen;

 private:
  Result<VersionFindings> add_version(const SeriesFindings& series, std::uint64_t in_a,
                                      std::uint64_t in_b) {
    Result<Snapshot> a = a_.open(series.a, in_a);
    Result<Snapshot> b = b_.open(series.b, in_b);
    PERDURE_TRY(Team(options_.group).agree(a.ok() ? status_of(b) : a.error()));
    RegionOptions for_regions{
        {options_.tolerance, options_.quick}, options_.threads, !series.first_version};
    if (options_.on_progress) {
      for_regions.on_progress = [&](double part) {
        options_.on_progress((done_ + part) / versions_);
      };
    }
    return compare_version(*std::move(a), *std::move(b),
                           {is_of_file(series.a), is_of_file(series.b)}, options_, for_regions,
                           seen);
  }

  History& a_;
  History& b_;
  const CompareOptions& options_;
  double versions_;
  double done_ = 0;
};

}  // namespace

Result<Findings> compare_histories(History& a, const VersionChoice& choice_a, History& b,
                                   const VersionChoice& choice_b, const CompareOptions& options) {
  const DefaultFloatModes modes;
  const Team team(options.group);
  Result<Agenda> agenda = plan(a, choice_a, b, choice_b);
  PERDURE_TRY(team.agree(status_of(agenda)));
  PERDURE_TRY(team.check_same_view(view_of(*agenda)));
  PERDURE_TRY(team.agree(check_typed(a, b, *agenda, options.typed)));

  std::size_t versions = 0;
  for (const Pairing& pairing : agenda->pairings) versions += pairing.size();
  Comparison comparison(a, b, options, versions);
  Findings& findings = agenda->findings;
  for (std::size_t index = 0; index < findings.series.size(); ++index) {
    SeriesFindings& series = findings.series[index];
    PERDURE_TRY(comparison.add_series(agenda->pairings[index], series));
    findings.verdict = std::max(findings.verdict, series.verdict);
  }
  // A quick comparison may have ended before the version that has a region.
  if (!options.quick || findings.verdict != Verdict::different ||
      comparison.seen.ids.size() < options.ids.size()) {
    PERDURE_TRY(check_all_seen(comparison.seen, options));
  }
  findings.bytes_compared = comparison.seen.bytes;
  return std::move(findings);
}

}  // namespace perdure::analysis
