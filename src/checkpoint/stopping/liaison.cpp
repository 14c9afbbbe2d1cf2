#include "checkpoint/stopping/liaison.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/host.hpp"
#include "base/location.hpp"
#include "base/log.hpp"
#include "base/threads.hpp"
#include "checkpoint/stopping/record.hpp"
#include "storage/store/calibration.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/shard_copy.hpp"
#include "storage/tiers/metered_tier.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

/// In looks: the longest and shortest time between reports.
constexpr int looks_between_reports = 25;
constexpr int looks_between_news = 5;
constexpr Duration patience_with_mailbox = 5s;
/// By then many jobs have flushed something, which measures the tier for nothing.
constexpr Duration calibration_delay = 2s;
/// More than can be on their way at once.
constexpr std::size_t most_remembered = 64;

}  // namespace

std::vector<TierPace> tier_paces(const Store& store) {
  const std::size_t writers = std::max<std::size_t>(store.address().node_ranks.size(), 1);
  std::vector<TierPace> tiers;
  for (const Role role : store.flush_targets()) {
    const std::optional<double> speed =
        find_wrapper<MeteredTier>(store.tier(role))->total_speed(writers);
    // With nothing below it, a pool is the one place from which other nodes can resume.
    const bool is_last_pool = role == store.lowest() && is_pool_url(store.tier(role).locate(""));
    tiers.push_back({std::string(store.name_of(role)),
                     store.level(role) == Level::staged && !is_last_pool, store.is_shared(role),
                     static_cast<std::uint64_t>(speed.value_or(0))});
  }
  return tiers;
}

Role suspend_target(const Store& store, bool keeps_nodes) {
  const std::optional<std::size_t> index = choose_tier(tier_paces(store), keeps_nodes);
  return index ? store.flush_targets()[*index] : Role::staging;
}

Liaison::Liaison(Setup setup)
    : setup_(std::move(setup)),
      store_(*setup_.store),
      ranks_on_node_(std::max<std::uint32_t>(store_.address().node_ranks.size(), 1)),
      id_(random_id()),
      opened_(store_.clock().wall()),
      started_(store_.clock().now()) {
  report_.pace.is_group = store_.address().ranks > 1;
  report_.pace.spans_nodes = store_.address().ranks > ranks_on_node_;
  report_.pace.is_calibrating = true;
  report_.store = pack_address(store_.address());
}

std::shared_ptr<Liaison> Liaison::start(Setup setup) {
  std::shared_ptr<Liaison> liaison(new Liaison(std::move(setup)));
  start_thread("perdure-liaison", [liaison] { liaison->run(); }).detach();
  return liaison;
}

void Liaison::note_step(Call call) {
  const Instant now = store_.clock().now();
  const std::lock_guard lock(mutex_);
  JobPace& pace = report_.pace;
  if (!std::exchange(call == Call::due ? pace.follows_due : pace.stops_itself, true)) {
    last_step_.reset();
    ++news_;
  }
  if (call == Call::due && pace.stops_itself) return;
  pace.last_step = store_.clock().wall();
  const std::optional<Instant> before = std::exchange(last_step_, now);
  if (!before) return;
  const Duration step = now - *before;
  if (pace.longest_step == 0s) ++news_;
  pace.shortest_step = pace.longest_step == 0s ? step : std::min(step, pace.shortest_step * 9 / 8);
  pace.longest_step = std::max(step, pace.longest_step * 7 / 8);
}

void Liaison::note_size(std::uint64_t own, std::uint64_t least_other, std::uint64_t most_other) {
  const std::lock_guard lock(mutex_);
  set_size(own, least_other, most_other);
}

void Liaison::set_size(std::uint64_t own, std::uint64_t least_other, std::uint64_t most_other) {
  JobPace& pace = report_.pace;
  const std::uint64_t others = ranks_on_node_ - 1;
  const std::uint64_t bytes = std::max(own, most_other) + others * most_other;
  if (bytes > 2 * pace.bytes) ++news_;
  pace.bytes = bytes;
  pace.doubtful_bytes = bytes - own - others * least_other;
}

void Liaison::note_taken(const ShardId& shard, std::uint64_t bytes) {
  const WallTime now = store_.clock().wall();
  const std::lock_guard lock(mutex_);
  JobPace& pace = report_.pace;
  if (!pace.stops_itself) set_size(bytes, 0, bytes);
  // From the last of its own series, since a program may write several in a row.
  WallTime before = written_.empty() ? pace.last_checkpoint.value_or(now) : now;
  for (const Written& written : written_) {
    if (written.shard.series == shard.series) before = written.milestone.time;
  }
  const Duration gap = std::max(now - before, 0ns);
  if (!pace.changed_bytes || !pace.stops_itself) pace.checkpoint_gap = gap;
  pace.last_checkpoint = now;
  if (written_.empty()) ++news_;
  report_.series = to_string(shard.series);
  written_.push_back({shard, {report_.series, shard.write.version, now}, false, gap});
  if (order_) answers_.try_emplace(shard.series, written_.back());
  if (written_.size() > most_remembered) written_.pop_front();
}

void Liaison::note_restored(const Series& series, const WriteId& write) {
  const std::lock_guard lock(mutex_);
  // A job that looks at an old version hasn't gone back to it.
  if (!written_.empty()) return;
  report_.pace.last_checkpoint = store_.clock().wall();
  report_.series = to_string(series);
  report_.version = {report_.series, write.version, store_.clock().wall()};
  ++news_;
}

void Liaison::note_complete(const ShardId& shard, Role role) {
  const std::lock_guard lock(mutex_);
  const auto written = std::ranges::find(written_, shard, &Written::shard);
  if (written == written_.end()) return;
  if (role == Role::staging) report_.version = written->milestone;
  const std::vector<Role>& targets = store_.flush_targets();
  if (!targets.empty() && role == targets.front() && written->gap > 0s) to_measure_ = *written;
  const auto answer = answers_.find(shard.series);
  if (answer != answers_.end() && shard.write >= answer->second.shard.write &&
      role >= suspend_target(store_, order_->keeps_nodes)) {
    answer->second.is_whole = true;
    wants_stop_ |= is_answered();
  }
  ++news_;
}

/// By every series that the program writes again and again.
bool Liaison::is_answered() const {
  for (const auto& [series, answer] : answers_) {
    if (!answer.is_whole) return false;
  }
  return !answers_.empty() && std::ranges::all_of(written_, [&](const Written& written) {
    return written.gap == 0s || answers_.contains(written.shard.series);
  });
}

void Liaison::note_flushing(bool is_flushing) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(report_.pace.is_flushing, is_flushing) != is_flushing) ++news_;
}

void Liaison::note_stopped() {
  const std::lock_guard lock(mutex_);
  report_.has_stopped = true;
  ++news_;
}

bool Liaison::wants_checkpoint() {
  const std::lock_guard lock(mutex_);
  return order_ && answers_.empty() && (order_->pre_copy_for > 0s || !report_.pace.stops_itself);
}

bool Liaison::wants_stop() {
  const std::lock_guard lock(mutex_);
  return wants_stop_;
}

std::optional<Order> Liaison::order() {
  const std::lock_guard lock(mutex_);
  return order_;
}

void Liaison::report_suspend(const Status& outcome, bool is_waiting) {
  std::unique_lock lock(mutex_);
  report_.has_stopped = true;
  report_.is_saved = outcome.ok();
  // It may have taken no last checkpoint, or taken that just before it asked.
  const Duration unsaved = report_.pace.last_step - report_.pace.last_checkpoint.value_or(opened_);
  report_.unsaved = unsaved > report_.pace.shortest_step / 2 ? unsaved : 0s;
  report_.is_waiting = is_waiting;
  if (!outcome.ok()) report_.failure = outcome.error().message;
  publish_and_wait(lock);
}

void Liaison::close(bool is_drained) {
  std::unique_lock lock(mutex_);
  if (std::exchange(report_.is_closed, true)) return;
  report_.is_drained = is_drained;
  publish_and_wait(lock);
}

void Liaison::publish_and_wait(std::unique_lock<std::mutex>& lock) {
  const std::uint64_t mine = ++news_;
  changed_.notify_all();
  changed_.wait_for(lock, patience_with_mailbox, [&] { return news_published_ >= mine; });
}

void Liaison::run() {
  const Duration interval =
      setup_.mailbox.empty() ? 50ms : record::polling_interval(setup_.mailbox);
  for (int looks = looks_between_reports;; ++looks) {
    (void)without_exceptions([&] {
      look();
      return Status{};
    });
    std::unique_lock lock(mutex_);
    const bool is_pressing = order_ || report_.has_stopped || report_.is_closed;
    const int least_looks = news_ == news_published_ ? looks_between_reports
                            : is_pressing            ? 0
                                                     : looks_between_news;
    if (looks >= least_looks) {
      looks = 0;
      const std::uint64_t news = news_;
      report_.written = store_.clock().wall();
      const bool is_last = report_.is_closed;
      const Status posted = without_exceptions([&]() -> Status {
        Report report = report_;
        lock.unlock();
        report.pace.memory = resident_bytes(this_process().pid) * ranks_on_node_;
        return setup_.mailbox.empty() ? Status{} : post_report(setup_.mailbox, id_, report);
      });
      if (lock.owns_lock()) lock.unlock();
      if (!is_last) note_posted(posted);
      lock.lock();
      news_published_ = news;
      changed_.notify_all();
      if (is_last) return;
    }
    changed_.wait_for(lock, interval, [&] {
      return news_ != news_published_ && (report_.has_stopped || report_.is_closed);
    });
  }
}

void Liaison::note_posted(const Status& posted) {
  has_posted_ |= posted.ok();
  if (posted.ok() || std::exchange(has_warned_, true)) return;
  const std::string job = parent_of(parent_of(setup_.mailbox));
  if (!has_posted_ || !posted.is(ErrorKind::not_found) ||
      !real_file_system().exists(job).value_or(false)) {
    return warn(posted.error().message + "; a suspend may not reach this job");
  }
  warn("this job has been launched anew, so this launch is to stop");
  const std::lock_guard lock(mutex_);
  wants_stop_ = true;
}

/// Of a program that doesn't ask whether to stop, and so has to be killed.
void Liaison::await_answers(std::unique_lock<std::mutex>& lock) {
  for (const auto& [series, answer] : std::map(answers_)) {
    lock.unlock();
    const bool is_there = answer.is_whole || is_whole(answer.shard);
    lock.lock();
    if (!is_there) continue;
    answers_.at(series).is_whole = true;
    if (!report_.version || report_.version->time < answer.milestone.time) {
      report_.version = answer.milestone;
    }
  }
  if (!is_answered() || report_.has_stopped || report_.pace.stops_itself) return;
  report_.is_saved = report_.is_waiting = true;
  ++news_;
}

void Liaison::look() {
  std::unique_lock lock(mutex_);
  if (report_.is_closed || report_.has_stopped) return;
  if (!report_.pace.stops_itself && !report_.is_saved) await_answers(lock);
  const bool awaits_order = !order_ && !setup_.mailbox.empty();
  const std::optional<Written> landed = std::exchange(to_measure_, std::nullopt);
  lock.unlock();

  const Result<Order> order = awaits_order ? read_order(setup_.mailbox) : Error{};
  if (landed && !order.ok()) measure_changes(*landed);
  if (!order.ok()) measure_tiers();

  lock.lock();
  const Instant now = store_.clock().now();
  if (order.ok()) {
    order_ = *order;
    ordered_ = now;
    ++news_;
  }
  if (order_ && report_.pace.stops_itself && now - ordered_ >= order_->pre_copy_for) {
    wants_stop_ = true;
  }
  if (setup_.allocation && report_.pace.stops_itself) {
    const WallTime wall = store_.clock().wall();
    const Duration needed = time_to_suspend(report_.pace, 0, /*keeps_nodes=*/false, wall);
    wants_stop_ |= setup_.allocation->is_ending(needed, wall);
  }
}

void Liaison::measure_tiers() {
  const auto is_in_demand = [&] {
    const std::lock_guard lock(mutex_);
    return report_.is_closed || report_.has_stopped || order_ ||
           (setup_.mailbox.empty() && !report_.pace.stops_itself);
  };
  std::vector<TierPace> tiers = tier_paces(store_);
  if (!has_calibrated_ && store_.clock().now() - started_ >= calibration_delay && !is_in_demand()) {
    has_calibrated_ = true;
    const auto stop = [&] {
      return is_in_demand() || (!setup_.mailbox.empty() && read_order(setup_.mailbox).ok());
    };
    for (std::size_t index = 0; index < tiers.size(); ++index) {
      if (tiers[index].speed > 0) continue;
      (void)recalibrate_tier(store_, store_.flush_targets()[index], stop);
    }
    tiers = tier_paces(store_);
  }
  const std::lock_guard lock(mutex_);
  report_.pace.tiers = std::move(tiers);
  report_.pace.is_calibrating = !has_calibrated_;
}

/// Rank 0's share stands for that of all.
void Liaison::measure_changes(const Written& written) {
  const auto copy = ShardCopy::open(store_, store_.flush_targets().front(), written.shard);
  if (!copy.ok()) return;
  const auto total = static_cast<double>((*copy)->manifest().raw_bytes());
  const double share = std::min(static_cast<double>((*copy)->stored_bytes()) / (total + 1), 1.0);
  const std::lock_guard lock(mutex_);
  JobPace& pace = report_.pace;
  pace.changed_bytes = static_cast<std::uint64_t>(share * static_cast<double>(pace.bytes));
  pace.checkpoint_gap = written.gap;
  ++news_;
}

/// Whether it would outlast the job's processes. On one node, the supervisor drains staging.
bool Liaison::is_whole(const ShardId& shard) const {
  const bool spans_nodes = store_.address().ranks > ranks_on_node_;
  std::set<std::uint32_t> ranks;
  for (const Role role : store_.roles()) {
    if (spans_nodes && !store_.is_shared(role)) continue;
    ranks.merge(list_shards(store_.tier(role), shard.series, shard.write).value_or({}));
    if (ranks.size() == shard.write.ranks) return true;
  }
  return false;
}

}  // namespace perdure
