#include "site.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "stamped_state.hpp"
#include "support/thread_group.hpp"

namespace perdure {
namespace {

/// The least that staging makes use of.
constexpr std::uint64_t small_staging = 64 * kib;

void append(std::vector<std::string>& to, const std::vector<std::string>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

template <class T>
bool note(const Result<T>& result, std::vector<std::string>& errors) {
  if (!result.ok()) errors.push_back(result.error().message);
  return result.ok();
}

}  // namespace

std::vector<std::string> JobReport::complaints() const {
  std::vector<std::string> all = start_errors;
  append(all, errors);
  append(all, log);
  return all;
}

Site::Site(Sandbox& sandbox, Layout layout)
    : sandbox_(sandbox), layout_(std::move(layout)), files_(layout_.traits) {
  clear_memory();
}

Settings Site::settings(std::uint32_t rank) const {
  const std::string node = fmt::format("node{}", layout_.node_per_rank ? rank : 0);
  Settings settings{.staging_dir = memory() + '/' + node, .mode = Mode::sync};
  settings.failure_domain = node;
  if (!layout_.parity) settings.redundancy = Scheme{};
  if (layout_.scratch) settings.scratch = fmt::format("{}/{}", scratch_path, node);
  if (layout_.persistent) {
    settings.persistent = persistent_path;
    settings.max_versions = layout_.keep;
  } else {
    settings.scratch_versions = layout_.keep;
  }
  if (layout_.staging == Staging::none) settings.staging_size = 0;
  if (layout_.staging == Staging::spills) {
    settings.staging_size = small_staging * (layout_.node_per_rank ? 1 : layout_.ranks);
  }
  return settings;
}

void Site::clear_memory() {
  for (const auto& node : std::filesystem::directory_iterator(memory())) {
    std::filesystem::remove_all(node);
  }
  for (std::uint32_t rank = 0; rank < layout_.ranks; ++rank) {
    std::filesystem::create_directory(settings(rank).staging_dir);
  }
}

void Site::restart() {
  files_.resume();
  // The holder of every hold is this process, which lives on, so they can only expire.
  clock_.advance(2 * hold_lifetime);
}

void Site::cut_power(Loss loss, std::uint64_t seed) {
  restart();
  files_.reboot(loss, seed);
  clear_memory();
  for (Written& written : history_) {
    if (written.promised == Level::staged) written.promised = Level::none;
  }
}

Result<StoreAddress> Site::address(std::uint32_t rank) {
  return locate_store(settings(rank), environment(), IfMissing::fail);
}

std::optional<Store> Site::lowest_tier() {
  Result<StoreAddress> found = address(0);
  if (!found.ok()) return std::nullopt;
  found->staging.clear();
  if (layout_.persistent) found->scratch.clear();
  return Store(*std::move(found), environment());
}

JobReport Site::run(const Job& job) {
  for (const std::uint64_t version : job.versions) history_.push_back({version});
  std::vector<JobReport> ranks(layout_.ranks);
  run_ranks(layout_.ranks, [&](std::unique_ptr<Group> group) {
    JobReport& mine = ranks[group->rank()];
    mine.threads = {std::this_thread::get_id()};
    run_rank(job, std::move(group), mine);
  });

  JobReport report = ranks[0];
  for (const JobReport& other : std::span(ranks).subspan(1)) {
    EXPECT_EQ(other.found_nothing, report.found_nothing);
    EXPECT_EQ(other.restored, report.restored) << "the ranks restored a mix of writes";
    append(report.start_errors, other.start_errors);
    append(report.errors, other.errors);
    report.threads.push_back(other.threads[0]);
  }
  report.log = sandbox_.take_log();
  return report;
}

bool Site::on_all_ranks(Session& session, bool so) {
  std::uint64_t all = so;
  return session.group().reduce({&all, 1}, Reduce::minimum).ok() && all != 0;
}

void Site::run_rank(const Job& job, std::unique_ptr<Group> group, JobReport& report) {
  const std::uint32_t rank = group->rank();
  const bool keeps_history = rank == 0;
  const auto opened = Session::open({.settings = LoadedSettings{settings(rank)},
                                     .group = std::move(group),
                                     .environment = environment()});
  if (!note(opened, report.start_errors)) return;
  Session& session = **opened;
  if (job.restores) restore(session, report);

  Written* unconfirmed = nullptr;  // The newest write that every rank took.
  const auto confirm = [&](const Result<Level>& level) {
    if (note(level, report.errors) && keeps_history && unconfirmed != nullptr) {
      unconfirmed->promised = *level;
    }
  };
  for (std::size_t stamp = history_.size() - job.versions.size(); stamp < history_.size();
       ++stamp) {
    if (job.waits && !on_all_ranks(session, !files_.is_halted())) return;
    if (history_[stamp].version == job.dies_at && on_all_ranks(session, true)) files_.halt();
    const bool taken = checkpoint(session, stamp, report);
    if (taken && keeps_history) {
      unconfirmed = &history_[stamp];
      unconfirmed->promised = Level::staged;
    }
    if (job.waits) confirm(session.wait());
  }
  if (!on_all_ranks(session, !files_.is_halted())) return;
  const Status closed = session.close();
  confirm(closed.ok() ? Result<Level>(layout_.persistent ? Level::durable : Level::local)
                      : closed.error());
}

void Site::restore(Session& session, JobReport& report) {
  const auto found = session.find({series});
  if (!note(found, report.start_errors)) return;
  report.found_nothing = *found == nullptr;
  if (report.found_nothing) return;
  const Result<std::size_t> stamp = read_stamp(**found, session.group().rank(), layout_);
  EXPECT_FALSE(stamp.is(ErrorKind::internal)) << outcome_of(stamp);
  if (note(session.group().agree(status_of(stamp)), report.start_errors)) {
    report.restored = *stamp;
    EXPECT_EQ((*found)->manifest().shard.write.version, history_.at(*stamp).version);
  }
  session.done_reading();
}

bool Site::checkpoint(Session& session, std::size_t stamp, JobReport& report) {
  const Result<Taken> taken = session.checkpoint(
      series.name, history_[stamp].version, stamped_state(stamp, session.group().rank(), layout_));
  if (note(taken, report.errors) && taken->earlier_failure) {
    report.errors.push_back(taken->earlier_failure->message);
  }
  return on_all_ranks(
      session, taken.ok() || taken.error().message.find(" is still in ") != std::string::npos);
}

}  // namespace perdure
