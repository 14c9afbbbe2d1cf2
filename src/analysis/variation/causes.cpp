#include "analysis/variation/causes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace perdure::variation {
namespace {

/// Shares of the difference between the runs, below which nothing is listed.
constexpr double least_cause = 0.05;
constexpr double least_ranked = 0.01;
constexpr std::size_t most_ranked = 20;

/// Less comes from the device in any run, for a library or a folder.
constexpr double least_cold_bytes = 256 << 10;
/// No device needs longer for its bytes, unless they are scattered.
constexpr double least_device_bytes_per_second = 20e6;

void append(Entries& to, const Entries& more) { to.insert(to.end(), more.begin(), more.end()); }

class Inquiry {
 public:
  Inquiry(const Ledger& ledger, const Matching& matching, std::span<const double> lengths)
      : ledger_(ledger),
        matching_(matching),
        lengths_(lengths),
        difference_(ledger.change_in(lengths).growth()) {}

  Blame conclude() && {
    if (difference_ <= 0) return {};
    find_cold_roles();
    blame_files();
    blame_computing();
    accuse(CauseKind::checkpoints, ledger_.entries_in(Account::checkpoint));
    accuse(CauseKind::cold_cache, cold_);
    blame_queues_and_waits();
    blame_idleness();
    if (unexplained() > difference_ / 2) {
      causes_.push_back(
          {CauseKind::unrecorded, {unexplained(), {lengths_.begin(), lengths_.end()}}});
    }
    std::ranges::stable_sort(causes_, std::greater(),
                             [](const Cause& cause) { return cause.growth.excess; });
    Entries with_spans = spans_;
    append(with_spans, blamed_);
    return {std::move(causes_),
            ranked(blamed_, &Entry::phase),
            ranked(blamed_, &Entry::role),
            ranked(blamed_, &Entry::file),
            ranked(with_spans, &Entry::operation),
            ledger_.growth_of(ledger_.entries_in(Account::wait))};
  }

 private:
  std::vector<Ranked> ranked(const Entries& entries, TraceId Entry::*id) const {
    std::vector<Ranked> all;
    for (const auto& [key, own] : grouped_by(entries, id)) {
      Growth growth = ledger_.growth_of(own);
      if (growth.excess >= least_ranked * difference_) all.push_back({key, std::move(growth)});
    }
    std::ranges::stable_sort(all, std::greater(),
                             [](const Ranked& one) { return one.growth.excess; });
    all.resize(std::min(all.size(), most_ranked));
    return all;
  }

  TraceId main_part(const Entries& entries, TraceId Entry::*id, double excess) const {
    const std::vector<Ranked> parts = ranked(entries, id);
    return !parts.empty() && parts.front().growth.excess > excess / 2 ? parts.front().id : no_id;
  }

  std::vector<TraceId> slowed_files(const Entries& entries) const {
    std::multimap<double, TraceId, std::greater<>> by_excess;
    for (const auto& [file, own] : grouped_by(entries, &Entry::file)) {
      by_excess.emplace(ledger_.growth_of(own).excess, file);
    }
    std::vector<TraceId> files;
    for (const auto& [excess, file] : by_excess) {
      if (excess > by_excess.begin()->first / 20) files.push_back(file);
    }
    return files;
  }

  void accuse(CauseKind kind, const Entries& entries, double at_most = INFINITY) {
    Cause cause{kind, ledger_.growth_of(entries)};
    const double excess = cause.growth.excess;
    cause.growth.excess = std::min(excess, at_most);
    const bool is_listed = cause.growth.excess >= least_cause * difference_;
    if (at_most >= excess / 2) append(blamed_, entries);
    if (!is_listed) return;
    cause.files = slowed_files(entries);
    cause.operation = main_part(entries, &Entry::operation, excess);
    cause.phase = main_part(entries, &Entry::phase, excess);
    cause.cpu = ledger_.change_in(&Life::working_cpu, cause.growth.roles);
    cause.runnable = ledger_.change_in(&Life::runnable, cause.growth.roles);
    cause.device_bytes = ledger_.change_in(&Life::device_bytes, cause.growth.roles);
    if (entries.front()->account == Account::compute || entries.front()->account == Account::idle) {
      name_span(cause);
    }
    causes_.push_back(std::move(cause));
  }

  /// The shortest span that holds most of the loss is the innermost.
  void name_span(Cause& cause) {
    Entries spans = ledger_.entries_in(Account::span);
    const std::set<TraceId> roles(cause.growth.roles.begin(), cause.growth.roles.end());
    std::erase_if(spans, [&](const Entry* entry) { return !roles.contains(entry->role); });
    double shortest = INFINITY;
    for (const Ranked& span : ranked(spans, &Entry::operation)) {
      const double seconds = ledger_.change_in(span.growth.seconds).slow;
      if (span.growth.excess <= cause.growth.excess / 2 || seconds >= shortest) continue;
      shortest = seconds;
      cause.operation = span.id;
    }
    std::erase_if(spans, [&](const Entry* entry) { return entry->operation != cause.operation; });
    append(spans_, spans);
  }

  double unexplained() const {
    double rest = difference_;
    for (const Cause& cause : causes_) rest -= cause.growth.excess;
    return rest;
  }

  Entries reads_in(const Entries& entries) const {
    Entries reads = entries;
    std::erase_if(reads, [&](const Entry* entry) {
      return matching_.operations[entry->operation].effect != Effect::read;
    });
    return reads;
  }

  double growth_in(double Life::*figure, TraceId role) const {
    return ledger_.change_in(figure, std::span(&role, 1)).growth();
  }

  /// Those whose slower reads are accounted for by what they fetched from the device besides.
  void find_cold_roles() {
    auto reads_by_role = grouped_by(reads_in(ledger_.entries_in(Account::io)), &Entry::role);
    for (TraceId role = 0; role < std::ssize(matching_.roles); ++role) {
      const double fetched = growth_in(&Life::device_bytes, role);
      if (fetched < least_cold_bytes) continue;
      const Entries& reads = reads_by_role[role];
      std::vector<double> slowed_bytes(lengths_.size());
      for (const auto& [file, own] : grouped_by(reads, &Entry::file)) {
        const Change seconds = ledger_.change_in(ledger_.growth_of(own).seconds);
        if (seconds.slow <= 1.5 * seconds.fast) continue;
        for (const Entry* entry : own) slowed_bytes[entry->run] += entry->distinct_bytes;
      }
      const double slowed = ledger_.change_in(slowed_bytes).slow;
      const double bearable = ledger_.growth_of(reads).excess * least_device_bytes_per_second;
      if (fetched >= std::min(slowed / 4, bearable)) cold_readers_.insert(role);
      if (fetched > 2 * slowed) paging_roles_.insert(role);
    }
  }

  CauseKind kind_for(const Entries& on_file, const Growth& growth) const {
    const auto ratio = [](const Change& change) {
      return change.fast > 0 ? change.slow / change.fast : 1;
    };
    const double more = std::max(ratio(growth.calls), ratio(growth.bytes)) - 1;
    const double usual_seconds = ledger_.change_in(growth.seconds).fast;
    if (usual_seconds == 0 || usual_seconds * more > growth.excess / 2) return CauseKind::more_io;
    const bool is_cold = cold_readers_.contains(growth.roles.front()) &&
                         ledger_.growth_of(reads_in(on_file)).excess > growth.excess / 2;
    return is_cold ? CauseKind::cold_cache : CauseKind::slow_file;
  }

  /// Files that matter little by themselves are one cause with the rest of their folder.
  void blame_files() {
    std::map<std::pair<CauseKind, std::string_view>, Entries> folders;
    for (const auto& [file, own] : grouped_by(ledger_.entries_in(Account::io), &Entry::file)) {
      const Growth growth = ledger_.growth_of(own);
      const CauseKind kind = growth.excess > 0 ? kind_for(own, growth) : CauseKind::slow_file;
      const std::string_view path = matching_.files[file];
      if (kind == CauseKind::cold_cache) {
        append(cold_, own);
      } else if (growth.excess > difference_ / 2) {
        accuse(kind, own);
      } else {
        append(folders[{kind, path.substr(0, path.rfind('/') + 1)}], own);
      }
    }
    for (const auto& [folder, entries] : folders) accuse(folder.first, entries);
  }

  /// Whether it waited for the device with no call to show for it, as with a mapped file.
  bool lost_time_paging(TraceId role, const Entries& between_calls) const {
    const double lost = ledger_.growth_of(between_calls).excess;
    return paging_roles_.contains(role) && growth_in(&Life::working_cpu, role) < lost / 2 &&
           growth_in(&Life::device_bytes, role) > lost * least_device_bytes_per_second;
  }

  void blame_computing() {
    Entries between_calls = ledger_.entries_in(Account::compute);
    append(between_calls, ledger_.entries_in(Account::idle));
    Entries computing;
    for (const auto& [role, own] : grouped_by(between_calls, &Entry::role)) {
      if (lost_time_paging(role, own)) {
        append(cold_, own);
        continue;
      }
      for (const Entry* entry : own) {
        (entry->account == Account::compute ? computing : idling_).push_back(entry);
      }
    }
    accuse(are_few_ranks(ledger_.growth_of(computing).roles) ? CauseKind::straggler
                                                             : CauseKind::computation,
           computing);
  }

  bool are_few_ranks(const std::vector<TraceId>& roles) const {
    std::set<std::int32_t> all;
    std::set<std::int32_t> these;
    for (const Role& role : matching_.roles) all.insert(role.rank);
    for (const TraceId role : roles) these.insert(matching_.roles[role].rank);
    all.erase(-1);
    return !these.contains(-1) && 2 * these.size() <= all.size();
  }

  /// The growth of its wait for a core, beyond what its use of one would lead one to expect.
  double unusual_queueing(TraceId role) const {
    const Change cpu = ledger_.change_in(&Life::cpu, std::span(&role, 1));
    const Change runnable = ledger_.change_in(&Life::runnable, std::span(&role, 1));
    return cpu.fast > 0 ? runnable.slow - runnable.fast * std::max(cpu.slow / cpu.fast, 1.0) : 0;
  }

  /// Whoever holds the others up doesn't wait longer. What all ranks lose in MPI is the network's,
  /// unless some were without a core there, and so didn't answer.
  void blame_queues_and_waits() {
    Entries queues = ledger_.entries_in(Account::queue);
    const double queued = ledger_.growth_of(queues).excess;
    const Entries waits = ledger_.entries_in(Account::wait);
    const std::map<TraceId, Entries> by_role = grouped_by(waits, &Entry::role);
    double common = unexplained() - queued;
    for (const auto& [role, own] : by_role)
      common = std::min(common, ledger_.growth_of(own).excess);
    const std::size_t outside_mpi = queues.size();
    for (const auto& [role, own] : by_role) {
      const bool was_away = unusual_queueing(role) > queued + common / 2;
      if (was_away && common >= least_cause * difference_) append(queues, own);
    }
    if (queues.size() > outside_mpi) {
      accuse(CauseKind::competing_process, queues, queued + common);
    } else {
      accuse(CauseKind::competing_process, queues);
      accuse(CauseKind::communication, waits, common);
    }
  }

  /// A shell is idle for as long as its children take, so the last to start are to blame.
  void blame_idleness() {
    std::vector<TraceId> roles = ledger_.growth_of(idling_).roles;
    const auto is_ranked = [&](TraceId role) { return matching_.roles[role].rank >= 0; };
    const auto start_of = [&](TraceId role) {
      return ledger_.change_in(&Life::start, std::span(&role, 1)).slow;
    };
    if (std::ranges::any_of(roles, is_ranked)) {
      std::erase_if(roles, std::not_fn(is_ranked));
    } else if (!roles.empty()) {
      roles = {std::ranges::max(roles, {}, start_of)};
    }
    const std::set<TraceId> chosen(roles.begin(), roles.end());
    std::erase_if(idling_, [&](const Entry* entry) { return !chosen.contains(entry->role); });
    const bool knows_cpu_time = ledger_.change_in(&Life::cpu, roles).slow > 0;
    const CauseKind kind = knows_cpu_time ? CauseKind::idle : CauseKind::computation;
    accuse(are_few_ranks(roles) ? CauseKind::straggler : kind, idling_, unexplained());
  }

  const Ledger& ledger_;
  const Matching& matching_;
  std::span<const double> lengths_;
  double difference_;
  std::set<TraceId> cold_readers_;
  std::set<TraceId> paging_roles_;  ///< They fetched much more than their slower reads asked for.
  Entries cold_;
  Entries idling_;
  Entries blamed_;
  Entries spans_;
  std::vector<Cause> causes_;
};

}  // namespace

std::string_view name_of(CauseKind kind) {
  constexpr std::array names{"slow_file",     "more_io",     "cold_cache",  "competing_process",
                             "straggler",     "computation", "checkpoints", "message_race",
                             "communication", "idle",        "unrecorded"};
  return names.at(static_cast<std::size_t>(kind));
}

Blame assign_blame(const Ledger& ledger, const Matching& matching,
                   std::span<const double> lengths) {
  return Inquiry(ledger, matching, lengths).conclude();
}

}  // namespace perdure::variation
