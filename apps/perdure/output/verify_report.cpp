#include "output/verify_report.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t most_lines_per_write = 20;

std::string_view fault_name(Fault fault) {
  constexpr std::array<std::string_view, 3> names{"damaged", "missing", "unreadable"};
  return names.at(static_cast<std::size_t>(fault));
}

std::string_view condition_of(const Verdict& verdict) {
  if (verdict.findings.empty()) return "sound";
  const auto is_unreadable = [](const Finding& f) { return f.fault == Fault::unreadable; };
  return std::ranges::all_of(verdict.findings, is_unreadable) ? "unreadable" : "damaged";
}

std::string headline(const Verdict& verdict) {
  if (verdict.findings.empty()) {
    return fmt::format("sound ({}, {} read)", counted(verdict.copies, "shard"),
                       format_size(verdict.bytes_read));
  }
  if (condition_of(verdict) == "unreadable") return "could not be checked in full";
  if (verdict.is_restorable()) return "damaged, but it can still be restored";
  return fmt::format("damaged, and it cannot be restored: this node sees no sound copy of {}",
                     describe_ranks(verdict.lost_ranks));
}

std::string describe_finding(const OpenedStore& opened, const Finding& finding) {
  std::string text = fmt::format("{} tier: {}", opened.tier_name(finding.role), finding.message);
  if (finding.file) text = fmt::format("rank {}, {}", finding.rank, text);
  if (finding.regions.size() < 2) return text;
  std::vector<std::string> names;
  names.reserve(finding.regions.size());
  for (const std::string& name : finding.regions) names.push_back(in_quotes(name));
  return fmt::format("{}; the regions hit are {}", text, first_few(names));
}

template <class Item, class Describe>
void print_some(const std::vector<Item>& items, Describe describe) {
  const std::size_t shown = std::min(items.size(), most_lines_per_write);
  for (std::size_t i = 0; i < shown; ++i) fmt::print("  {}\n", printable(describe(items[i])));
  if (shown < items.size()) fmt::print("  and {} more; --json lists all\n", items.size() - shown);
}

}  // namespace

void VerifyReport::add_bad_identity(const Error& error, const std::optional<Status>& repair) {
  const bool repaired = repair && repair->ok() && !dry_run_;
  identity_ = repaired ? "repaired" : fault_name(fault_of(error));
  repair_would_help_ |= !repair;
  if (as_json_) return;
  fmt::print("the store's identity: {}\n  {}\n", fault_name(fault_of(error)), error.message);
  if (!repair) return;
  fmt::print("  {}\n", !repair->ok() ? "not repaired: " + repair->error().message
                                     : (dry_run_ ? "would rewrite " : "rewrote ") + error.path);
}

void VerifyReport::add(const CheckedWrite& checked) {
  const std::string_view condition = condition_of(checked.now);
  ++checked_;
  bytes_read_ += checked.found.bytes_read;
  if (condition == "damaged") ++damaged_;
  if (condition == "damaged" && !checked.now.is_restorable()) ++lost_;
  if (condition == "unreadable") ++unreadable_;
  if (condition == "sound" && !checked.found.findings.empty()) ++repaired_;
  repair_would_help_ |= checked.repairs.empty() && !plan_repair(checked.now).empty();
  for (const Finding& finding : checked.found.findings) {
    affected_[finding.path].push_back(label(checked.entry.series, checked.entry.write));
  }
  if (as_json_) {
    writes_.emplace_back(to_json(checked));
  } else {
    print_write(checked);
  }
}

void VerifyReport::add_incomplete(const CatalogueEntry& entry) {
  incomplete_.push_back(label(entry.series, entry.write));
}

void VerifyReport::add_parity(const CatalogueEntry& entry, const ParityVerdict& verdict) {
  parity_files_ += verdict.files;
  bytes_read_ += verdict.bytes_read;
  for (const Finding& finding : verdict.findings) {
    if (finding.fault == Fault::unreadable) {
      add_failure({ErrorKind::io, finding.message});
      continue;
    }
    ++damaged_parity_;
    parity_problems_.emplace_back(write_fields(entry.series, entry.write,
                                               {{"tier", opened_.tier_name(finding.role)},
                                                {"path", finding.path},
                                                {"message", finding.message}}));
    if (as_json_) continue;
    fmt::print("{}: its parity is damaged, which counts as one lost node\n  {}\n",
               label(entry.series, entry.write), printable(describe_finding(opened_, finding)));
  }
}

void VerifyReport::add_prints(const Series& series, const WriteId& write, const Status& checked) {
  if (checked.is(ErrorKind::not_found)) return;  // It has been removed since the listing.
  if (!checked.ok() && fault_of(checked.error()) == Fault::unreadable) {
    return add_failure(checked.error());
  }
  ++print_files_;
  if (checked.ok()) return;
  const Error& error = checked.error();
  print_problems_.emplace_back(
      write_fields(series, write, {{"path", error.path}, {"message", error.message}}));
  if (as_json_) return;
  fmt::print("{}: its fingerprints are damaged\n  {}\n", label(series, write),
             printable(error.message));
}

void VerifyReport::add_failure(const Error& error) {
  log_error(error.message);
  failures_.push_back(error.message);
}

Exit VerifyReport::finish() const {
  Exit exit = unreadable_ > 0 || !failures_.empty() ? Exit::failure : Exit::success;
  if (damaged_ + damaged_parity_ + print_problems_.size() > 0 ||
      (identity_ != "sound" && identity_ != "repaired"))
    exit = Exit::negative;
  if (as_json_) {
    print_json(
        {{"sound", exit == Exit::success},
         {"identity", identity_},
         {"bytes_read", bytes_read_},
         {"versions", writes_},
         {"files",
          json_array(
              affected_,
              [](const auto& file) {
                return Json::Object{{"path", file.first}, {"versions", json_array(file.second)}};
              })},
         {"parity", Json::Object{{"files", parity_files_}, {"problems", parity_problems_}}},
         {"fingerprints", Json::Object{{"files", print_files_}, {"problems", print_problems_}}},
         {"incomplete", json_array(incomplete_)},
         {"errors", json_array(failures_)}});
  } else {
    print_conclusion();
  }
  return exit;
}

void VerifyReport::print_write(const CheckedWrite& checked) const {
  const auto is_new = [&](const Finding& finding) {
    return affected_.at(finding.path).size() == 1;
  };
  fmt::print("{}{}: {}\n", label(checked.entry.series, checked.entry.write),
             checked.entry.state == WriteState::replaced ? " (replaced)" : "",
             headline(checked.found));
  print_some(checked.found.findings, [&](const Finding& finding) {
    if (is_new(finding)) return describe_finding(opened_, finding);
    return fmt::format("rank {}, {} tier: it shares the faulty file of {}", finding.rank,
                       opened_.tier_name(finding.role), affected_.at(finding.path).front());
  });
  std::vector<TriedRepair> repairs = checked.repairs;
  std::erase_if(repairs, [&](const TriedRepair& repair) { return !is_new(repair.step.finding); });
  print_some(repairs, [&](const TriedRepair& repair) { return describe_repair(repair); });
  if (!repairs.empty() && !dry_run_) fmt::print("  now {}\n", headline(checked.now));
}

void VerifyReport::print_conclusion() const {
  if (!incomplete_.empty()) {
    fmt::print("incomplete, and so not checked: {}\n", first_few(incomplete_));
  }
  std::vector<std::string> counts;
  const auto add_count = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) counts.push_back(fmt::format("{} {}", count, what));
  };
  add_count(checked_ - repaired_ - damaged_ - unreadable_, "sound");
  add_count(repaired_, "repaired");
  add_count(damaged_, "damaged");
  add_count(unreadable_, "unreadable");
  fmt::print("checked {} ({}){}{}\n", counted(checked_, "version"), format_size(bytes_read_),
             counts.empty() ? "" : ": ", joined(counts));
  if (parity_files_ > 0) {
    fmt::print("checked {}{}\n", counted(parity_files_, "parity file"),
               damaged_parity_ == 0 ? "" : fmt::format(": {} damaged", damaged_parity_));
  }
  if (print_files_ > 0) {
    fmt::print("checked {} of fingerprints{}\n", counted(print_files_, "file"),
               print_problems_.empty() ? "" : fmt::format(": {} damaged", print_problems_.size()));
  }
  if (!print_problems_.empty()) {
    fmt::print("{} takes them anew where the data is left, and `perdure rm` deletes the others\n",
               opened_.suggest("fingerprint", "--atol X"));
  }
  if (repair_would_help_) {
    fmt::print("run {} to mend what can be mended\n", opened_.suggest("verify", "--repair"));
  }
  if (lost_ > 0) {
    fmt::print(
        "a job passes over a version that it cannot restore; try --repair on a node that still has "
        "a copy, or delete it with {}\n",
        opened_.suggest("rm", "NAME@VERSION"));
  }
}

std::string VerifyReport::describe_repair(const TriedRepair& repair) const {
  if (!repair.outcome.ok()) return "not repaired: " + repair.outcome.error().message;
  const bool drops = repair.step.remedy == Remedy::drop_file;
  if (dry_run_) return (drops ? "would drop " : "would rewrite ") + repair.step.finding.path;
  return (drops ? "dropped " : "rewrote ") + repair.step.finding.path;
}

Json::Object VerifyReport::to_json(const CheckedWrite& checked) const {
  const auto problem = [&](const Finding& finding) {
    return Json::Object{{"fault", fault_name(finding.fault)},
                        {"tier", opened_.tier_name(finding.role)},
                        {"rank", finding.file ? Json(finding.rank) : Json()},
                        {"path", finding.path},
                        {"regions", json_array(finding.regions)},
                        {"message", finding.message}};
  };
  const auto repair = [&](const TriedRepair& tried) {
    return Json::Object{{"action", tried.step.remedy == Remedy::drop_file ? "drop" : "rewrite"},
                        {"path", tried.step.finding.path},
                        {"done", tried.outcome.ok() && !dry_run_},
                        {"error", tried.outcome.ok() ? Json() : tried.outcome.error().message}};
  };
  return write_fields(checked.entry.series, checked.entry.write,
                      {{"condition", condition_of(checked.now)},
                       {"restorable", checked.now.is_restorable()},
                       {"lost_ranks", json_array(checked.now.lost_ranks)},
                       {"problems", json_array(checked.found.findings, problem)},
                       {"repairs", json_array(checked.repairs, repair)}});
}

}  // namespace perdure::cli
