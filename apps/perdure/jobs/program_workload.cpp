#include "jobs/program_workload.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>

#include "base/folder.hpp"
#include "flush/drain.hpp"
#include "jobs/job_processes.hpp"
#include "storage/store/summary.hpp"

namespace perdure::cli {
namespace {

using jobs::Workload;
/// The series that sessions have used, by their stores' packed addresses.
using UsedStores = std::map<std::string, std::set<std::string>>;

std::optional<Milestone> newest_version(const Store& store, const std::string& name) {
  const Result<Series> series = parse_series(name);
  const auto entries =
      series.ok() ? read_catalogue(store, *series).value_or({}) : std::vector<CatalogueEntry>();
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->state != WriteState::complete || !entry->objection.empty()) continue;
    const std::optional<WallTime> written = summarise_write(store, *entry).written;
    return Milestone{name, entry->write.version, written.value_or(WallTime())};
  }
  return std::nullopt;
}

Workload::Drain drain_stores(const UsedStores& stores) {
  Workload::Drain done{.is_done = true};
  for (const auto& [packed, all_series] : stores) {
    const std::optional<StoreAddress> address = unpack_address(packed);
    if (!address) continue;
    const Store store(*address);
    const auto outcome =
        without_exceptions([&] { return drain(store, address->timeout, [](double) {}); });
    for (const Error& failure : outcome.ok() ? outcome->failures : std::vector{outcome.error()}) {
      done.failures.push_back(failure.message + "; `perdure flush` tries again");
    }
    for (const std::string& series : all_series) {
      const std::optional<Milestone> newest = newest_version(store, series);
      if (newest && (!done.newest || newest->time > done.newest->time)) done.newest = newest;
    }
  }
  return done;
}

std::uint64_t bytes_in_staging(const UsedStores& stores) {
  std::uint64_t total = 0;
  for (const auto& [packed, all_series] : stores) {
    const std::optional<StoreAddress> address = unpack_address(packed);
    if (!address || address->staging.empty() || address->staging_is_kept) continue;
    for (const StagingFolder& folder : list_staging_folders(parent_of(address->staging))) {
      if (folder.path == address->staging) total += folder.bytes;
    }
  }
  return total;
}

class ProgramWorkload final : public Workload {
 public:
  ProgramWorkload(std::vector<std::string> command, SystemLink* system)
      : command_(std::move(command)), system_(system) {}

  Status launch(const std::string& mailbox) override {
    if (mailbox_) (void)remove_tree(mailbox_->path());
    PERDURE_ASSIGN(mailbox_, Mailbox::create(mailbox));
    if (draining_.valid()) undrained_.clear();
    draining_ = {};
    exit_status_.reset();
    // In a group of its own, a signal to this one's reaches only the supervisor. But then it can't
    // read from the terminal.
    const bool has_terminal = ::tcgetpgrp(STDIN_FILENO) == ::getpgrp();
    group_ = has_terminal ? Spawn::Group::shared : Spawn::Group::own;
    std::vector<std::string> variables = system_ ? system_->prepare() : std::vector<std::string>();
    for (const char* const name : {mailbox_variable, forwarded_mailbox_variable}) {
      variables.push_back(fmt::format("{}={}", name, mailbox));
    }
    PERDURE_ASSIGN(child_, processes_.start({command_, std::move(variables), group_, SIGTERM}));
    return {};
  }

  std::optional<int> exit_status() override {
    if (system_) system_->follow();
    const std::map<pid_t, int> ended = processes_.reap();
    if (!exit_status_ && ended.contains(child_)) exit_status_ = ended.at(child_);
    return exit_status_;
  }

  bool is_crash_in_doubt() override { return system_ && system_->is_in_doubt(); }

  std::vector<Report> reports() override {
    std::vector<Report> all = mailbox_ ? mailbox_->read_reports() : std::vector<Report>();
    for (const Report& report : all) {
      if (!report.is_drained && !draining_.valid()) undrained_[report.store].insert(report.series);
    }
    return all;
  }

  std::uint64_t memory() override { return resident_bytes_of(processes_.all()); }

  Status give(const Order& order) override { return mailbox_->post(order); }

  void signal(jobs::Signal signal) override {
    const bool is_apart = group_ == Spawn::Group::own;
    if (child_ == 0 || exit_status() || (signal.is_from_terminal && !is_apart)) return;
    ::kill(is_apart ? -child_ : child_, signal.number);
  }

  bool kill(bool launchers_too) override {
    (void)exit_status();
    return processes_.kill(launchers_too);
  }

  Drain drain() override {
    (void)exit_status();
    if (!draining_.valid()) begin_drain();
    const bool is_done = draining_.wait_for(Duration::zero()) == std::future_status::ready;
    Drain state = is_done ? draining_.get() : Drain{};
    if (!is_done || !state.failures.empty()) state.staged_bytes = bytes_in_staging(undrained_);
    return state;
  }

 private:
  void begin_drain() {
    // If all sessions have closed well, they have also taken over what earlier launches left.
    if (const std::vector<Report> last = reports();
        !last.empty() && std::ranges::all_of(last, &Report::is_drained)) {
      for (const Report& report : last) undrained_.erase(report.store);
    }
    std::promise<Drain> outcome;
    draining_ = outcome.get_future().share();
    if (undrained_.empty()) return outcome.set_value({.is_done = true});
    // Detached, so that an interrupt needn't wait for a tier that hangs.
    std::thread([stores = undrained_, outcome = std::move(outcome)]() mutable {
      outcome.set_value(drain_stores(stores));
    }).detach();
  }

  std::vector<std::string> command_;
  SystemLink* system_;
  JobProcesses processes_;
  std::optional<Mailbox> mailbox_;
  Spawn::Group group_ = Spawn::Group::shared;
  pid_t child_ = 0;
  std::optional<int> exit_status_;
  UsedStores undrained_;
  std::shared_future<Drain> draining_;
};

}  // namespace

std::unique_ptr<Workload> make_program_workload(std::vector<std::string> command,
                                                SystemLink* system) {
  return std::make_unique<ProgramWorkload>(std::move(command), system);
}

}  // namespace perdure::cli
