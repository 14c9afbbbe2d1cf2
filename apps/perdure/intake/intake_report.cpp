#include "intake/intake_report.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

using Outcome = Arrival::Outcome;

std::string_view outcome_name(Outcome outcome, std::string_view for_written) {
  const std::array<std::string_view, 6> names{for_written, "present", "repaired",
                                              "skipped",   "damaged", "failed"};
  return names.at(static_cast<std::size_t>(outcome));
}

/// "2 copied, 1 present"
std::string count_outcomes(const std::vector<Arrival>& arrivals, std::string_view for_written) {
  std::vector<std::string> counts;
  for (const Outcome outcome : {Outcome::written, Outcome::present, Outcome::repaired,
                                Outcome::skipped, Outcome::damaged, Outcome::failed}) {
    const auto count = std::ranges::count(arrivals, outcome, &Arrival::outcome);
    if (count > 0)
      counts.push_back(fmt::format("{} {}", count, outcome_name(outcome, for_written)));
  }
  return joined(counts);
}

bool concerns_one_series(const Error& error) {
  return error.kind == ErrorKind::exists || error.kind == ErrorKind::invalid_argument ||
         error.kind == ErrorKind::unsupported || error.kind == ErrorKind::denied;
}

}  // namespace

IntakeReport::IntakeReport(Words words, const Arguments& arguments)
    : words_(words),
      as_json_(arguments.has(json_flag)),
      dry_run_(arguments.has(dry_run_flag)),
      progress_(words.doing) {}

void IntakeReport::for_each_series(std::size_t count, const Work& work) {
  for (std::size_t index = 0; index < count; ++index) {
    const Status done =
        work(index, {[&](const Arrival& arrival) { add(arrival); },
                     [&](std::string note) { add_note(std::move(note)); },
                     [&](double part) { progress_.show(share_of(index, count, part)); },
                     [&](const Arrival& arrival) { add_prints(arrival); }});
    progress_.erase();
    if (done.ok()) continue;
    worst_error_ = std::max(worst_error_, exit_for(done.error()));
    const bool goes_on = concerns_one_series(done.error());
    log_error(errors_.emplace_back(done.error().message +
                                   (goes_on ? "" : "; the same command will go on from there")));
    if (!goes_on) return;
  }
}

void IntakeReport::add_note(std::string note) {
  progress_.erase();
  if (!as_json_) fmt::print("note: {}\n", printable(note));
  notes_.push_back(std::move(note));
}

void IntakeReport::add(const Arrival& arrival) {
  progress_.erase();
  const std::string version = label(arrival.series, arrival.write);
  if (arrival.outcome == Outcome::damaged || arrival.outcome == Outcome::failed) {
    log_error(fmt::format("cannot {} {}: {}", words_.verb, version, arrival.message));
  } else if (!as_json_) {
    fmt::print("{}: {}\n", version, describe(arrival));
  }
  arrivals_.push_back(arrival);
}

void IntakeReport::add_prints(const Arrival& arrival) {
  prints_.push_back(arrival);
  if (arrival.outcome != Outcome::damaged && arrival.outcome != Outcome::failed) return;
  progress_.erase();
  log_error(fmt::format("cannot {} the fingerprints of {}: {}", words_.verb,
                        label(arrival.series, arrival.write), arrival.message));
}

void IntakeReport::print_prints_summary() const {
  if (prints_.empty()) return;
  fmt::print("fingerprints of {}: {}\n", counted(prints_.size(), "version"),
             count_outcomes(
                 prints_, dry_run_ ? fmt::format("to {}", words_.verb) : std::string(words_.done)));
}

std::string IntakeReport::describe(const Arrival& arrival) const {
  if (arrival.outcome == Outcome::skipped) return "skipped, since " + arrival.message;
  if (arrival.outcome == Outcome::present) return "already there";
  std::vector<std::string> facts{counted(arrival.write.ranks, "rank")};
  if (!dry_run_) facts.push_back(format_size(arrival.bytes_written) + " written");
  if (arrival.was_checked) {
    facts.emplace_back(*arrival.was_checked ? "checksums verified" : "unchecked: no checksums");
  }
  return fmt::format("{}{} ({})", dry_run_ ? "would be " : "",
                     outcome_name(arrival.outcome, words_.done), joined(facts));
}

std::uint64_t IntakeReport::count_of(Outcome outcome) const {
  return static_cast<std::uint64_t>(std::ranges::count(arrivals_, outcome, &Arrival::outcome) +
                                    std::ranges::count(prints_, outcome, &Arrival::outcome));
}

Exit IntakeReport::finish() const {
  std::uint64_t bytes = 0;
  for (const Arrival& arrival : arrivals_) bytes += arrival.bytes_written;
  if (as_json_) {
    const auto to_json = [&](const Arrival& arrival) {
      return write_fields(arrival.series, arrival.write,
                          {{"ranks", arrival.write.ranks},
                           {"outcome", outcome_name(arrival.outcome, words_.done)},
                           {"bytes_written", arrival.bytes_written},
                           {"checked", arrival.was_checked},
                           {"message", arrival.message}});
    };
    print_json({{"dry_run", dry_run_},
                {"versions", json_array(arrivals_, to_json)},
                {"fingerprints", json_array(prints_, to_json)},
                {"bytes_written", bytes},
                {"notes", json_array(notes_)},
                {"errors", json_array(errors_)}});
  } else if (arrivals_.size() > 1 && !dry_run_) {
    fmt::print("{}: {}; {} written\n", counted(arrivals_.size(), "version"),
               count_outcomes(arrivals_, words_.done), format_size(bytes));
  } else if (arrivals_.empty() && prints_.empty() && errors_.empty()) {
    fmt::print("nothing to {}\n", words_.verb);
  }
  if (!as_json_) print_prints_summary();
  if (count_of(Outcome::failed) > 0) return Exit::failure;
  return std::max(worst_error_, count_of(Outcome::damaged) > 0 ? Exit::negative : Exit::success);
}

}  // namespace perdure::cli
