#include "checkpoint/client/checkpoint_flow.hpp"

#include "base/host.hpp"
#include "checkpoint/staging/spilled.hpp"
#include "device/scan.hpp"
#include "storage/store/print_taking.hpp"

namespace perdure {
namespace {

using Action = SlotChoice::Action;

/// Copies smaller than this end before an engine could get out of their way.
constexpr std::uint64_t least_announced_copy = 16 * mib;
/// Flushes that may be in progress at once, which must be well within what tallies cover.
constexpr std::size_t most_tasks = Ledger::window / 2;

std::uint64_t total_bytes(std::span<const RegionData> regions) {
  std::uint64_t total = 0;
  for (const RegionData& region : regions) total += region.info->size_bytes();
  return total;
}

Error not_writing() { return {ErrorKind::wrong_state, "no checkpoint has been begun"}; }

Status given_up() { return Error{ErrorKind::timeout, "it was given up"}; }

/// In the application's thread, since this is the moment that the copies come after.
Status find_queues(device::Scan& scan, std::span<RegionData> regions, device::Stream usual) {
  for (RegionData& region : regions) {
    if (region.queue) continue;
    PERDURE_ASSIGN(region.queue,
                   scan.queue_for(region.view(), region.stream ? region.stream : usual));
  }
  return {};
}

class CopyAnnounced {
 public:
  explicit CopyAnnounced(Dispatcher* dispatcher) : dispatcher_(dispatcher) {
    if (dispatcher_ != nullptr) dispatcher_->set_copying(true);
  }
  ~CopyAnnounced() {
    if (dispatcher_ != nullptr) dispatcher_->set_copying(false);
  }
  CopyAnnounced(const CopyAnnounced&) = delete;
  CopyAnnounced& operator=(const CopyAnnounced&) = delete;

 private:
  Dispatcher* dispatcher_;
};

}  // namespace

std::uint64_t slot_size_for(std::span<const RegionData> regions) {
  return slot_size_for(total_bytes(regions), regions.size());
}

CheckpointFlow::CheckpointFlow(const Membership& member, Group& group, SlotPool& pool,
                               Tracker& tracker)
    : member_(member),
      group_(group),
      pool_(pool),
      tracker_(tracker),
      calibrator_(member),
      attributes_{{std::string(attribute::failure_domain), member.settings.failure_domain}} {
  note_print_policy(attributes_, member.settings);
  if (member.rank != 0) return;
  attributes_.emplace(attribute::command, command_line().substr(0, kib));
  if (std::string index = job_array_index(); !index.empty()) {
    attributes_.emplace(attribute::array_index, std::move(index));
  }
}

/// Does part of a write unless an earlier part has failed, and counts its time as blocked.
void CheckpointFlow::step(const std::function<Status()>& action) {
  if (!write_->outcome.ok()) return;
  Clock& clock = member_.store->clock();
  const Instant start = clock.now();
  const Status outcome = abandoned_ ? given_up() : without_exceptions(action);
  write_->blocked += clock.now() - start;
  if (outcome.ok()) return;
  write_->writer.reset();
  write_->outcome =
      outcome.error().within("cannot take " + describe(write_->shard.series, write_->shard.write));
}

/// The part of beginning that may talk to other ranks. Unless it fails, there is a write to end.
Status CheckpointFlow::open_write(const Series& series, std::uint64_t version, std::uint64_t size) {
  if (is_writing()) {
    return make_error(ErrorKind::wrong_state, "{} has been begun, and must be ended first",
                      describe(write_->shard.series, write_->shard.write));
  }
  implied_fence();
  if (is_stuck()) {
    const Error error = make_error(ErrorKind::timeout,
                                   "cannot take version {} of {}: the copy of an "
                                   "earlier version is still held up",
                                   version, to_string(series));
    tracker_.begin(series, version);
    (void)tracker_.announce(group_, error, Duration::zero(), {});
    return error;
  }
  abandoned_ = false;
  write_ = Write{tracker_.begin(series, version)};
  write_->outcome = check_series_name(series.name);
  if (version > max_version) {
    write_->outcome.also(
        make_error(ErrorKind::invalid_argument, "a version can't be above {}", max_version));
  }
  step([&]() -> Status {
    PERDURE_TRY(tracker_.pace_parity());
    PERDURE_TRY(tracker_.collect(SIZE_MAX));
    if (tracker_.awaits_others() &&
        pool_.foresee(series, size, {.for_others = true}) == Action::ask_others) {
      PERDURE_TRY(tracker_.collect(0));
    }
    tracker_.housekeeper().reclaim_once();
    return {};
  });
  return {};
}

Status CheckpointFlow::find_slot(std::uint64_t size) {
  const Series& series = write_->shard.series;
  const Placement placement = member_.settings.placement;
  const bool may_spill = placement != Placement::wait && !spill_tiers(*member_.store).empty();
  if (may_spill && tracker_.tasks() < most_tasks &&
      pool_.foresee(series, size, {}) == Action::wait_for_flush) {
    const std::uint64_t bytes = size == 0 ? pool_.expected() : size;
    const std::vector<Spill> spills = spills_of(*member_.store);
    if (should_bypass_staging(placement, bytes, tracker_.until_next_flush(), facts_of(spills)) &&
        pool_.acquire_bare()) {
      return {};
    }
    for (const Spill& spill : spills) {
      if (spill.room() >= bytes) calibrator_.note_passed_over(spill.role());
    }
  }
  Action action = Action::wait_for_flush;
  Status waited = tracker_.wait_until([&] {
    if (tracker_.tasks() >= most_tasks) return false;
    action = pool_.acquire(series, size, {});
    return action != Action::wait_for_flush;
  });
  // With the flush stuck, another slot still saves this checkpoint, but the tier would only hang.
  if (!waited.ok()) {
    if (tracker_.tasks() >= most_tasks ||
        pool_.acquire(series, size, {.for_flush = false}) == Action::go_without) {
      return waited;
    }
    tracker_.add_failure(waited.error());
  }
  if (may_spill && action == Action::go_without) (void)pool_.acquire_bare();
  return {};
}

OverflowContext CheckpointFlow::overflow_context() {
  const ShardId& shard = write_->shard;
  return {member_.store,
          member_.settings.placement,
          [this, shard] { return tracker_.bases_for(shard); },
          [this] { return tracker_.backlog(); },
          [this, shard] { tracker_.housekeeper().claim_now(shard.series); },
          [this, shard](Role role) {
            tracker_.housekeeper().holds().hold_for_writing(role, shard.series, member_.attempt);
          },
          [this](Role role) { calibrator_.note_passed_over(role); },
          [this] {
            ++tracker_.activity();
            return abandoned_ ? given_up() : Status{};
          },
          gives_back_};
}

Status CheckpointFlow::take_slot(std::uint64_t size) {
  if (!gives_back_) PERDURE_TRY(find_slot(size));
  tracker_.free_spilled();
  Manifest manifest{write_->shard, member_.store->clock().wall(), attributes_};
  manifest.transforms = member_.transforms;
  write_->writer = std::make_unique<ShardWriter>(overflow_context(), pool_, tracker_.changes(),
                                                 std::move(manifest), size);
  return {};
}

Status CheckpointFlow::copy(std::span<const RegionData> regions, std::size_t threads) {
  const std::uint64_t bytes = total_bytes(regions);
  const bool fits = write_->writer->reserve(bytes, regions.size());
  const CopyAnnounced announced(fits && bytes >= least_announced_copy ? &tracker_.dispatcher()
                                                                      : nullptr);
  return write_->writer->add(regions, threads);
}

Status CheckpointFlow::hand_over() {
  PERDURE_ASSIGN(WrittenShard written, write_->writer->finish());
  write_->writer.reset();
  write_->flushed = tracker_.hand_over(write_->shard, std::move(written));
  return {};
}

Status CheckpointFlow::end_write(WhenDecided when_decided) {
  Write write = std::move(*write_);
  write_.reset();
  write.writer.reset();
  Status outcome = write.outcome;
  outcome.also(write.flushed);
  outcome.also(tracker_.announce(group_, write.outcome, write.blocked, std::move(when_decided)));
  return outcome;
}

Status CheckpointFlow::begin(const Series& series, std::uint64_t version, std::uint64_t size) {
  PERDURE_TRY(open_write(series, version, size));
  step([&] { return take_slot(size); });
  return write_->outcome.ok() ? Status{} : end_write({});
}

Status CheckpointFlow::add(std::span<const RegionData> regions) {
  if (!is_writing()) return not_writing();
  step([&]() -> Status {
    device::Scan scan;
    if (!scan.has_driver()) return copy(regions, copy_threads_);
    std::vector<RegionData> queued(regions.begin(), regions.end());
    PERDURE_TRY(find_queues(scan, queued, stream_));
    return copy(queued, copy_threads_);
  });
  return write_->outcome;
}

Status CheckpointFlow::add_file(const std::string& region_name, Attributes attributes,
                                const std::string& path) {
  if (!is_writing()) return not_writing();
  step([&]() -> Status {
    PERDURE_ASSIGN(const auto file, real_file_system().open(path));
    PERDURE_ASSIGN(const std::uint64_t size, file->size());
    RegionInfo info{region_name, RegionKind::file, ElementType::opaque, 1, {size}};
    info.attributes = std::move(attributes);
    PERDURE_TRY(check_region(info));
    write_->writer->reserve(size, 1);
    return write_->writer->add_file(std::make_shared<const RegionInfo>(std::move(info)), *file,
                                    path);
  });
  return write_->outcome;
}

Result<Taken> CheckpointFlow::commit(WhenDecided when_decided) {
  if (!is_writing()) return not_writing();
  // Before the flush starts, so that a failure of that is never reported as an earlier one.
  write_->earlier_failure = tracker_.take_failure_for_checkpoint();
  step([&] { return hand_over(); });
  return report(std::move(when_decided));
}

Result<Taken> CheckpointFlow::report(WhenDecided when_decided) {
  Taken taken{std::move(write_->earlier_failure)};
  const Status outcome = end_write(std::move(when_decided));
  if (outcome.ok()) return taken;
  if (taken.earlier_failure) tracker_.add_failure(*taken.earlier_failure);
  return outcome.error();
}

Status CheckpointFlow::abort() {
  if (!is_writing()) return not_writing();
  write_->outcome = {};
  return end_write({});
}

void CheckpointFlow::skip_failed(const Series& series, std::uint64_t version, const Error& cause) {
  if (!open_write(series, version, 0).ok()) return;
  write_->outcome = cause;
  (void)end_write({});
}

Status CheckpointFlow::start(const Series& series, std::uint64_t version,
                             std::vector<RegionData> regions) {
  const std::uint64_t size = slot_size_for(regions);
  PERDURE_TRY(open_write(series, version, size));
  step([&]() -> Status {
    if (!copier_) copier_.emplace("perdure-copy", /*threaded=*/true);
    device::Scan scan;
    return scan.has_driver() ? find_queues(scan, regions, stream_) : Status{};
  });
  if (!write_->outcome.ok()) return end_write({});
  in_background_ = true;
  copied_ = false;
  copier_->post([this, size, regions = std::move(regions)]() mutable {
    const Duration blocked = write_->blocked;
    step([&] { return take_slot(size); });
    step([&] { return copy(regions, /*threads=*/1); });
    write_->earlier_failure = tracker_.take_failure_for_checkpoint();
    step([&] { return hand_over(); });
    write_->blocked = blocked;
    regions.clear();
    copied_ = true;
    tracker_.notify();
  });
  return {};
}

Result<Taken> CheckpointFlow::fence() {
  if (!in_background_) return Taken{};
  in_background_ = false;
  Clock& clock = member_.store->clock();
  const Instant start = clock.now();
  // The copier may itself be about to give up on a flush, which takes up to two such waits.
  Status waited = tracker_.wait_until([&] { return copied_.load(); });
  for (int more = 2; more > 0 && !waited.ok(); --more) {
    waited = tracker_.wait_until([&] { return copied_.load(); });
  }
  if (waited.ok()) {
    write_->blocked += clock.now() - start;
    return report({});
  }
  // The regions go back to the application, so the copier must not read on when it wakes.
  abandoned_ = true;
  const Error error = waited.error().within("cannot take a two-phase checkpoint");
  (void)tracker_.announce(group_, error, Duration::zero(), {});
  return error;
}

void CheckpointFlow::implied_fence() {
  const Result<Taken> taken = fence();
  if (!taken.ok()) {
    tracker_.add_failure(taken.error());
  } else if (taken->earlier_failure) {
    tracker_.add_failure(*taken->earlier_failure);
  }
}

}  // namespace perdure
