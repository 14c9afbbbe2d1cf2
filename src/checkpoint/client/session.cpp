#include "checkpoint/client/session.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "base/keep_until_exit.hpp"
#include "base/log.hpp"
#include "checkpoint/client/local_files.hpp"
#include "checkpoint/client/marks.hpp"
#include "checkpoint/client/session_state.hpp"
#include "checkpoint/engine/recorded_span.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/format/imported.hpp"

namespace perdure {
namespace {

/// Lets a profile tell when each version was reached.
std::string checkpoint_span_name(const Series& series, std::uint64_t version) {
  if (recording_of_process() == 0) return "checkpoint";
  return fmt::format("checkpoint {}@{}", to_string(series), version);
}

/// Two runs that share a store and a name by mistake would otherwise swap state in silence.
void warn_if_from_another_job(const Manifest& manifest, bool expects_same_command) {
  if (manifest.shard.rank != 0 || is_imported(manifest.attributes)) return;
  const std::string what = describe(manifest.shard.series, manifest.shard.write);
  const std::string_view index = manifest.attribute(attribute::array_index);
  const std::string_view command = manifest.attribute(attribute::command);
  const auto or_none = [](std::string_view text) { return text.empty() ? "none" : text; };
  if (index != job_array_index()) {
    warn(
        fmt::format("{} was written under job-array index {}, and this job's is {}; give each "
                    "its own store or checkpoint name",
                    what, or_none(index), or_none(job_array_index())));
  } else if (expects_same_command && command != command_line().substr(0, kib)) {
    warn(fmt::format("{} was written by another command line: `{}`", what, command));
  }
}

}  // namespace

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}

Result<std::unique_ptr<Session>> Session::open(SessionOptions options) {
  const RecordedSpan span("open");
  PERDURE_ASSIGN(Membership member,
                 join_attempt(*options.group, {options.settings, options.owner, options.only_series,
                                               options.environment}));
  auto state = std::make_unique<State>(std::move(options.group), std::move(member));
  state->expects_same_command = options.expects_same_command;
  PERDURE_TRY(state->group->agree(without_exceptions([&]() -> Status {
    state->start();
    if (options.copies_in_parallel) state->flow->set_copy_threads(state->copying_threads());
    return {};
  })));
  state->connect_to_daemon();
  if (const Status met = state->meet_peers(); !met.ok()) {
    state->stop();
    if (state->member.leads_node()) reclaim_staging(*state->member.store);
    return met.error();
  }
  state->tracker->housekeeper().log({.kind = "open", .message = command_line().substr(0, kib)});
  state->tracker->housekeeper().adopt();
  return std::unique_ptr<Session>(new Session(std::move(state)));
}

Session::~Session() {
  const bool is_forked_child = state_->process != ::getpid();
  if (!is_forked_child && !state_->closed) {
    const Status outcome = without_exceptions([&] {
      if (is_writing()) (void)abort();
      Status settled = state_->settle_alone();
      state_->stop();
      if (!state_->stuck) reclaim_staging(store());
      return settled;
    });
    if (!outcome.ok()) log_error(outcome.error().message);
  }
  // Its threads don't exist in a child, and can't be joined when stuck.
  if (is_forked_child || state_->stuck) keep_until_exit(state_.release());
}

const Settings& Session::settings() const { return state_->member.settings; }

const Store& Session::store() const { return *state_->member.store; }

Group& Session::group() { return *state_->group; }

Series Session::series(std::string name) const { return {std::move(name), state_->member.owner}; }

void Session::expect(std::uint64_t bytes, std::size_t regions) {
  state_->pool->expect(slot_size_for(bytes, regions));
}

void Session::set_stream(device::Stream stream) { state_->flow->set_stream(stream); }

void Session::forget_region(std::string_view name) { state_->tracking.forget(name); }

std::uint64_t Session::skipped_bytes() const { return state_->tracker->changes().skipped_bytes(); }

Status Session::begin(const std::string& name, std::uint64_t version, std::uint64_t likely_bytes,
                      std::size_t likely_regions) {
  const RecordedSpan span(checkpoint_span_name(series(name), version).c_str());
  const std::uint64_t size = likely_regions == 0 ? 0 : slot_size_for(likely_bytes, likely_regions);
  return state_->begin(series(name), version, size);
}

Status Session::add(std::span<const RegionData> regions) {
  const RecordedSpan span("checkpoint");
  std::vector<RegionData> stamped;
  state_->track([&] {
    stamped.assign(regions.begin(), regions.end());
    if (is_writing()) state_->tracking.stamp(stamped);
    regions = stamped;
  });
  return state_->flow->add(regions);
}

Status Session::add_file(const std::string& region_name, Attributes attributes,
                         const std::string& path) {
  const RecordedSpan span("checkpoint");
  return state_->flow->add_file(region_name, std::move(attributes), path);
}

Result<Taken> Session::commit(WhenDecided when_decided) {
  const RecordedSpan span("checkpoint");
  if (is_writing()) state_->track([&] { state_->tracking.end_checkpoint(); });
  return state_->noted(state_->flow->commit(std::move(when_decided)));
}

Status Session::abort() { return state_->flow->abort(); }

bool Session::is_writing() const { return state_->flow && state_->flow->is_writing(); }

Result<Taken> Session::checkpoint(const std::string& name, std::uint64_t version,
                                  std::span<const RegionData> regions) {
  const RecordedSpan span(checkpoint_span_name(series(name), version).c_str());
  PERDURE_TRY(state_->begin(series(name), version, slot_size_for(regions)));
  (void)add(regions);  // Commit reports its failure.
  return commit();
}

void Session::skip_failed(const std::string& name, std::uint64_t version, const Error& cause) {
  state_->flow->skip_failed(series(name), version, cause);
}

Status Session::start(const std::string& name, std::uint64_t version,
                      std::vector<RegionData> regions) {
  const RecordedSpan span(checkpoint_span_name(series(name), version).c_str());
  // Here and not in the copier, so that the watches are the application's thread's alone.
  state_->track([&] {
    if (is_writing()) return;
    state_->tracking.begin_checkpoint(name);
    state_->tracking.stamp(regions);
    state_->tracking.end_checkpoint();
  });
  return state_->flow->start(series(name), version, std::move(regions));
}

Result<Taken> Session::fence() {
  const RecordedSpan span("checkpoint");
  return state_->noted(state_->flow->fence());
}

void Session::end_two_phase() { state_->flow->implied_fence(); }

Result<bool> Session::due() {
  end_two_phase();
  state_->stopper->note_due();
  PERDURE_ASSIGN(const bool agreed, state_->tracker->due(group()));
  return agreed && !is_writing();
}

Result<bool> Session::should_stop() { return state_->stopper->should_stop(); }

Status Session::suspend(const std::function<Status()>& take) {
  if (is_writing()) (void)abort();
  end_two_phase();
  state_->tracking.forget_all();
  PERDURE_ASSIGN(state_->suspended_to, state_->stopper->save(take));
  return {};
}

Result<Level> Session::wait() {
  const RecordedSpan span("wait");
  Status agreed;
  PERDURE_TRY(state_->settle(/*drain=*/true, agreed));
  PERDURE_TRY(state_->noted(agreed));
  return state_->tracker->best_level();
}

Status Session::wait_here(bool before_checkpoint) {
  const RecordedSpan span("wait");
  Tracker& tracker = *state_->tracker;
  end_two_phase();
  PERDURE_TRY(tracker.drain());
  PERDURE_TRY(tracker.collect(tracker.awaits_decision() ? 0 : SIZE_MAX));
  // Among several ranks, news of earlier writes has only just come, and acting on it can be slow.
  if (tracker.is_acting_on_decision() || (!before_checkpoint && state_->member.ranks == 1)) {
    PERDURE_TRY(state_->drain_housekeeping());
  }
  return state_->noted(tracker.take_failure_for_wait(/*collective=*/false));
}

void Session::forget_reported_failures() { state_->tracker->forget_reported_failures(); }

bool Session::is_idle() {
  if (state_->flow->is_copying()) return false;
  (void)state_->tracker->collect(SIZE_MAX);  // The next wait meets the same failure.
  return state_->tracker->tasks() == 0;
}

void Session::on_fingerprinted(std::function<void(const ShardId&)> listener) {
  state_->tracker->on_prints(std::move(listener));
}

Status Session::await_fingerprints() {
  end_two_phase();
  PERDURE_TRY(state_->tracker->synchronize(group()));
  return group().agree(state_->tracker->await_prints());
}

Result<std::unique_ptr<ShardReader>> Session::find(const VersionQuery& query) {
  const RecordedSpan span("find");
  const std::shared_ptr<void> paused = state_->pool->pause_preparing();
  const std::unique_ptr<Group> alone = query.source_rank ? make_solo_group() : nullptr;
  PERDURE_ASSIGN(const RecoveryContext context, state_->begin_search(query, alone.get()));
  PERDURE_ASSIGN(auto reader, find_version(context, query));
  if (!reader) return nullptr;
  reader->around_reads([this] { return begin_filling(); });
  state_->note_found(query.series, reader->manifest().shard.write, reader.get());
  if (!alone) warn_if_from_another_job(reader->manifest(), state_->expects_same_command);
  return reader;
}

Result<bool> Session::search(const VersionQuery& query, const Examine& examine) {
  const RecordedSpan span("find");
  const std::shared_ptr<void> paused = state_->pool->pause_preparing();
  PERDURE_ASSIGN(const RecoveryContext context, state_->begin_search(query, /*alone=*/nullptr));
  return search_versions(context, query, examine);
}

void Session::note_found(const Series& series, const WriteId& write,
                         const ShardReader* first_shard) {
  state_->note_found(series, write, first_shard);
  if (state_->member.rank != 0) return;
  warn_if_from_another_job(first_shard->manifest(), state_->expects_same_command);
}

std::shared_ptr<void> Session::begin_filling() {
  struct Filling {
    RecordedSpan span{"restore"};
    std::shared_ptr<void> paused;
  };
  Marks::note_restore();
  auto filling = std::make_shared<Filling>();
  filling->paused = state_->pool->pause_preparing();
  return filling;
}

Trials& Session::trials() { return state_->trials; }

void Session::done_reading() {
  state_->tracker->housekeeper().holds().release_readers();
  state_->tracker->housekeeper().reclaim_once();
}

Status Session::discard_local(const std::string& name) {
  PERDURE_TRY(check_series_name(name));
  const Series doomed = series(name);
  end_two_phase();
  PERDURE_TRY(state_->tracker->drain());
  state_->tracker->forget(doomed);
  PERDURE_TRY(state_->drain_housekeeping());
  state_->pool->discard(doomed);
  return discard_local_copies(state_->member, doomed);
}

Result<std::string> Session::make_routed_folder() { return perdure::make_routed_folder(store()); }

Status Session::close(bool drain) {
  const RecordedSpan span("close");
  if (state_->closed) return Error{ErrorKind::wrong_state, "it is already closed"};
  if (is_writing()) (void)abort();
  if (state_->suspended_to) drain = *state_->suspended_to >= store().lowest();
  Status outcome;
  const bool together = state_->settle(drain, outcome).ok();
  if (!together) outcome = state_->settle_alone();
  if (together && !drain) state_->peers->linger();
  state_->stop(together && drain && outcome.ok());
  // The node's leader clears the folder once every rank has let go of its slots.
  if (together) (void)group().agree({});
  if (!state_->stuck && (state_->member.leads_node() || !together)) reclaim_staging(store());
  if (outcome.ok() || !state_->suspended_to) return outcome;
  if (state_->member.rank == 0) warn(outcome.error().message + "; the job is saved all the same");
  return {};
}

}  // namespace perdure
