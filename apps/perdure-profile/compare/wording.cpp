#include "compare/wording.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.hpp"
#include "output/phrases.hpp"

namespace perdure::cli::comparing {
namespace {

std::string names_of(const Report& report, const Group& group) {
  std::vector<std::string> names;
  for (const std::size_t run : group) names.push_back(report.runs[run].name);
  return first_few(names);
}

std::string side_text(const Report& report, const Group& group, double median) {
  std::string text = fmt::format("{}: {}", names_of(report, group), time_text(median));
  if (group.size() == 1) return text;
  const auto [least, most] =
      std::ranges::minmax(group, {}, [&](std::size_t run) { return report.found.lengths[run]; });
  return fmt::format("{}, from {} to {}", text, time_text(report.found.lengths[least]),
                     time_text(report.found.lengths[most]));
}

std::string noise_text(const Report& report) {
  const Shift& shift = report.found.shift;
  std::string basis = "as these runs do";
  if (shift.source == NoiseSource::within_runs) {
    basis = "going by the stretches in which the slower was the faster";
  } else if (shift.source == NoiseSource::assumed) {
    basis = report.runs.size() == 2 ? "as is assumed (--noise); more runs would measure it"
                                    : "as is assumed (--noise); these differ less";
  }
  return fmt::format("up to {}, if like runs deviate by {}, {}", time_text(shift.limit),
                     time_text(shift.deviation), basis);
}

std::string role_name(const Report& report, TraceId role) {
  return report.found.matching.roles[role].name;
}

std::string roles_text(const Report& report, const std::vector<TraceId>& roles) {
  std::set<std::uint32_t> ranks;
  std::vector<std::string> names;
  for (const TraceId id : roles) {
    const Role& role = report.found.matching.roles[id];
    if (role.rank >= 0 && role.name.find('#') == std::string::npos) {
      ranks.insert(static_cast<std::uint32_t>(role.rank));
    } else {
      names.push_back(role.name);
    }
  }
  if (!ranks.empty()) names.insert(names.begin(), describe_ranks(ranks));
  return first_few(names);
}

std::string step_text(const Report& report, const Run& run, const Step& step) {
  std::string text = operation_name(report, step.operation);
  if (step.own_file != no_id) text += " of " + run.summary.files[step.own_file];
  if (step.own_site != no_id) text += " at " + run.summary.sites[step.own_site];
  return text;
}

std::string race_text(const Report& report, const Divergence& race) {
  return fmt::format("wildcard receive {} matched rank {} in {}, but rank {} in {}",
                     race.fork.calls_before + 1, race.fork.baseline->sender, report.baseline().name,
                     race.fork.other->sender, report.other().name);
}

std::string divergence_text(const Report& report, const Divergence& divergence) {
  const Fork& fork = divergence.fork;
  const auto deed = [&](const Run& run, const std::optional<Step>& step) {
    if (!step) return run.name + " does no more";
    return fmt::format("{} goes on with {} ({} in)", run.name, step_text(report, run, *step),
                       time_text(step->start));
  };
  std::string text = "on " + role_name(report, divergence.role);
  if (divergence.is_race) {
    text += fmt::format(", {} ({} in): {}", step_text(report, report.other(), *fork.other),
                        time_text(fork.other->start), race_text(report, divergence));
  } else {
    text += fmt::format(", after {}: {}, but {}",
                        counted(static_cast<std::uint64_t>(fork.calls_before), "like call"),
                        deed(report.baseline(), fork.baseline), deed(report.other(), fork.other));
  }
  return text + (divergence.is_usual ? "; runs of one side differ as early" : "");
}

std::string size_text(double bytes) {
  return format_size(static_cast<std::uint64_t>(std::clamp(bytes, 0.0, 0x1p63)));
}

std::string count_text(double count) { return fmt::format("{:.0f}", count); }

std::string against(std::string (*text)(double), const Change& change) {
  return fmt::format("{} against {}", text(change.slow), text(change.fast));
}

std::string work_evidence(const Cause& cause) {
  if (cause.cpu.slow == 0) return "more time between calls; the trace doesn't say on what";
  const bool computed = cause.cpu.growth() > cause.growth.excess / 2;
  return fmt::format("more time between calls, {}: CPU time {}",
                     computed ? "on a core" : "mostly not on a core",
                     against(time_text, cause.cpu));
}

}  // namespace

std::string time_text(double seconds) {
  const double size = std::abs(seconds);
  if (size >= 0.9995 && size < 59.5) return fmt::format("{:.3g} s", seconds);
  const std::chrono::duration<double> bounded(std::clamp(seconds, -9e9, 9e9));
  return format_duration(std::chrono::round<Duration>(bounded));
}

std::string signed_time_text(double seconds) {
  return (seconds > 0 ? "+" : "") + time_text(seconds);
}

std::string share_text(const Report& report, double seconds) {
  if (seconds <= 0 || report.difference() <= 0) return "";
  return fmt::format("{:.0f}%", 100 * std::min(1.0, seconds / report.difference()));
}

std::string_view verdict_of(const Report& report) {
  return report.found.shift.is_real ? "shift" : "noise";
}

std::string headline_of(const Report& report) {
  const Shift& shift = report.found.shift;
  const std::string others = names_of(report, report.found.sides.others);
  const std::string baseline = names_of(report, report.found.sides.baseline);
  if (report.difference() == 0) return fmt::format("{} took as long as {}", others, baseline);
  std::string amount = time_text(report.difference());
  if (shift.baseline > 0) {
    amount += fmt::format(" ({:.0f}%)", 100 * report.difference() / shift.baseline);
  }
  return fmt::format("{} took {} {} than {}", others, amount,
                     report.is_slower() ? "longer" : "less", baseline);
}

std::vector<Note> opening_notes(const Report& report) {
  const Variation& found = report.found;
  return {{"Baseline", side_text(report, found.sides.baseline, found.shift.baseline)},
          {"Compared", side_text(report, found.sides.others, found.shift.others)},
          {"Noise", noise_text(report)}};
}

std::vector<Note> closing_notes(const Report& report) {
  const Variation& found = report.found;
  std::vector<Note> notes;
  const Growth& waiting = found.blame.waiting;
  if (found.shift.is_real && waiting.excess > report.difference() / 10) {
    notes.push_back(
        {"Symptom", fmt::format("{} waited up to {} longer in MPI",
                                roles_text(report, waiting.roles), time_text(waiting.excess))});
  }
  if (!found.has_timelines) {
    notes.push_back({"Order", "not compared, as a run has totals but no timeline"});
  } else if (!found.first_divergence) {
    notes.push_back(
        {"Order",
         fmt::format("the same in {} and {}{}", report.baseline().name, report.other().name,
                     found.timelines_are_cut ? ", as far as it was read" : "")});
  } else {
    notes.push_back({"Order", "first differs " + divergence_text(report, *found.first_divergence)});
    if (found.first_race && !found.first_divergence->is_race) {
      notes.push_back({"Race", divergence_text(report, *found.first_race)});
    }
  }
  if (const std::optional<Parting>& parting = found.pace.parting) {
    notes.push_back(
        {"Timing",
         fmt::format("{} stays {} from {} in, after {} on {}", report.other().name,
                     parting->at.lag() > 0 ? "behind" : "ahead", time_text(parting->at.other),
                     step_text(report, report.other(), parting->after),
                     role_name(report, found.pace.role))});
  }
  return notes;
}

std::string file_name(const Report& report, TraceId file) {
  const std::size_t run = report.is_slower() ? report.found.other_run : report.found.baseline_run;
  const std::string& pattern = report.found.matching.files[file];
  if (pattern.find('*') == std::string::npos) return pattern;
  const std::vector<TraceId>& ids = report.found.matching.of_run[run].files;
  if (std::ranges::count(ids, file) != 1) return pattern;
  return report.runs[run].summary.files[std::ranges::find(ids, file) - ids.begin()];
}

std::string operation_name(const Report& report, TraceId operation) {
  return report.found.matching.operations[operation].name;
}

std::string title_of(const Cause& cause) {
  if (cause.kind == CauseKind::more_io) return "more I/O";
  std::string title(name_of(cause.kind));
  std::ranges::replace(title, '_', ' ');
  return cause.kind == CauseKind::slow_file && cause.files.size() > 1 ? title + 's' : title;
}

std::string place_of(const Report& report, const Cause& cause) {
  std::vector<std::string> parts;
  if (!cause.files.empty()) parts.push_back(file_name(report, cause.files.front()));
  if (cause.files.size() > 1) parts.back() += fmt::format(" and {} more", cause.files.size() - 1);
  if (cause.operation != no_id) parts.push_back(operation_name(report, cause.operation));
  if (!cause.growth.roles.empty()) parts.push_back(roles_text(report, cause.growth.roles));
  if (cause.phase != no_id) parts.push_back("phase " + operation_name(report, cause.phase));
  return joined(parts);
}

std::string evidence_for(const Report& report, const Cause& cause) {
  const Growth& growth = cause.growth;
  switch (cause.kind) {
    case CauseKind::slow_file:
      return "the calls are slower, not more: " + against(size_text, growth.bytes);
    case CauseKind::more_io:
      return fmt::format("calls: {}; bytes: {}", against(count_text, growth.calls),
                         against(size_text, growth.bytes));
    case CauseKind::cold_cache:
      return "read from the device: " + against(size_text, cause.device_bytes);
    case CauseKind::competing_process:
      return "ready to run, but without a core: " + against(time_text, cause.runnable);
    case CauseKind::straggler:
    case CauseKind::computation:
    case CauseKind::idle:
      return work_evidence(cause);
    case CauseKind::checkpoints:
      return "calls: " + against(count_text, growth.calls);
    case CauseKind::message_race:
      return race_text(report, *report.found.first_race) +
             (growth.excess > 0 ? "; the next cause may follow from it" : "");
    case CauseKind::communication:
      return "every rank waited longer, so no one rank held the others up";
    case CauseKind::unrecorded:
      break;
  }
  return "lost where nothing was recorded, such as before the first event or after the last";
}

std::array<Ranking, 4> rankings_of(const Report& report) {
  const Blame& blame = report.found.blame;
  return {{{"phase", "phases", blame.phases, operation_name},
           {"rank", "ranks", blame.roles, role_name},
           {"file", "files", blame.files, file_name},
           {"operation", "operations", blame.operations, operation_name}}};
}

std::string outcome_of(const SeriesTimes& series) {
  const auto has = [&](auto test) { return std::ranges::any_of(series.versions, test); };
  std::string results = "the results agree";
  if (series.results_part) {
    results = fmt::format("the results part at version {}", *series.results_part);
  } else if (has([](const VersionTimes& one) { return one.verdict == "undecided"; })) {
    results = "the results are undecided";
  }
  std::string timing = "the timing doesn't part";
  if (series.timing_parts) {
    timing = fmt::format("the timing parts at version {}", *series.timing_parts);
  } else if (!has([](const VersionTimes& one) { return one.reached.has_value(); })) {
    timing = "the runs don't hold the times of these checkpoints";
  }
  return fmt::format("{}, and {}", results, timing);
}

std::vector<VersionTimes> telling_versions(const SeriesTimes& series, std::size_t around) {
  const std::vector<VersionTimes>& all = series.versions;
  std::set<std::size_t> chosen;
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (at == 0 || at + 1 == all.size()) chosen.insert(at);
    if (all[at].version != series.results_part && all[at].version != series.timing_parts) continue;
    const std::size_t end = std::min(at + around + 1, all.size());
    for (std::size_t near = at - std::min(at, around); near < end; ++near) chosen.insert(near);
  }
  std::vector<VersionTimes> versions;
  for (const std::size_t at : chosen) versions.push_back(all[at]);
  return versions;
}

std::array<std::string, 5> cells_of(const VersionTimes& version) {
  if (!version.reached) return {std::to_string(version.version), version.verdict};
  return {std::to_string(version.version), version.verdict, time_text(version.reached->baseline),
          time_text(version.reached->other), signed_time_text(version.reached->lag())};
}

}  // namespace perdure::cli::comparing
