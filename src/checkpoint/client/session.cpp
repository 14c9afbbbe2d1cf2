#include "checkpoint/client/session.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/host.hpp"
#include "base/keep_until_exit.hpp"
#include "base/log.hpp"
#include "base/threads.hpp"
#include "base/units.hpp"
#include "checkpoint/client/checkpoint_flow.hpp"
#include "checkpoint/client/local_files.hpp"
#include "checkpoint/client/marks.hpp"
#include "checkpoint/client/peers.hpp"
#include "checkpoint/client/stopper.hpp"
#include "checkpoint/client/trials.hpp"
#include "checkpoint/client/write_tracking.hpp"
#include "checkpoint/engine/daemon_launch.hpp"
#include "checkpoint/engine/recorded_span.hpp"
#include "checkpoint/redundancy/parity_file.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/format/imported.hpp"

namespace perdure {
namespace {

/// More threads than this only compete for the memory bus.
constexpr std::size_t most_copying_threads = 4;

/// Lets a profile tell when each version was reached.
std::string checkpoint_span_name(const Series& series, std::uint64_t version) {
  if (recording_of_process() == 0) return "checkpoint";
  return fmt::format("checkpoint {}@{}", to_string(series), version);
}

StagingOptions staging_options(const Membership& member) {
  StagingOptions options{member.settings.staging_size, member.node.size,
                         member.versions_kept(Role::staging)};
  options.rank_on_node = member.node.rank;
  if (parity_role(*member.store) == Role::staging) options.parity_beside = member.topology.scheme;
  options.depth = options.keep == 0 ? SIZE_MAX : std::max<std::size_t>(options.keep, 2);
  // A slot that has been flushed when its checkpoint returns is free for the next.
  if (member.settings.mode == Mode::sync && !member.store->address().staging_is_kept &&
      member.topology.scheme.parity == 0) {
    options.depth = 1;
  }
  return options;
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

/// The parts of a session, in the order in which they depend on each other.
class Session::State {
 public:
  State(std::unique_ptr<Group> ranks, Membership membership)
      : group(std::move(ranks)),
        member(std::move(membership)),
        tracking(member.settings.write_tracking, /*warns=*/member.leads_node()) {}

  void start() {
    pool.emplace(*member.store, staging_options(member));
    tracker.emplace(member, *pool);
    flow.emplace(member, *group, *pool, *tracker);
    peers.emplace(member, *group, tracker->dispatcher());
    stopper.emplace(member, *group, *pool, *tracker, *flow);
  }

  std::size_t copying_threads() const {
    return std::clamp<std::size_t>(usable_cores() / member.node.size, 1, most_copying_threads);
  }

  /// Collective.
  Status meet_peers() {
    PERDURE_TRY(peers->join());
    if (peers->duty()) tracker->take_duty(*peers->duty(), peers->options());
    peers->protect_restored = std::bind_front(&Tracker::protect_restored, &*tracker);
    return {};
  }

  /// Collective. One rank of each node starts the daemon, and the others then find it running.
  void connect_to_daemon() {
    Status usable;
    for (const bool is_turn : {member.leads_node(), !member.leads_node()}) {
      const bool wanted = is_turn && usable.ok() && member.settings.mode == Mode::async;
      usable.also(group->agree(wanted ? without_exceptions([&] { return connect(); }) : Status{}));
    }
    if (!usable.ok()) tracker->dispatcher().report_no_daemon(usable.error(), member.rank == 0);
  }

  Status begin(const Series& series, std::uint64_t version, std::uint64_t size) {
    PERDURE_TRY(flow->begin(series, version, size));
    track([&] { tracking.begin_checkpoint(series.name); });
    return {};
  }

  /// Tracking only saves time, so running out of memory for it mustn't fail a checkpoint.
  void track(const std::function<void()>& action) {
    if (!tracking.is_on()) return;
    const Status done = without_exceptions([&]() -> Status {
      action();
      return {};
    });
    if (!done.ok()) tracking.forget_all();
  }

  /// Passes on an outcome. Any failure may have come from damage to a slot.
  Status noted(Status outcome) {
    if (!outcome.ok()) tracker->changes().distrust_slots();
    return outcome;
  }
  Result<Taken> noted(Result<Taken> taken) {
    if (!taken.ok() || taken->earlier_failure) tracker->changes().distrust_slots();
    return taken;
  }

  /// Collective, unless the search is by a group of this rank `alone`.
  Result<RecoveryContext> begin_search(const VersionQuery& query, Group* alone) {
    flow->implied_fence();
    Group& searchers = alone != nullptr ? *alone : *group;
    if (alone == nullptr) PERDURE_TRY(tracker->synchronize(searchers));
    PERDURE_TRY(searchers.agree(check_series_name(query.series.name)));

    Housekeeper& housekeeper = tracker->housekeeper();
    housekeeper.begin_reading(tracker->writes_announced());
    const std::size_t threads = copying_threads();
    const bool leads = alone != nullptr || member.leads_node();
    return RecoveryContext{*member.store, searchers, housekeeper.holds(),
                           leads,         threads,   alone != nullptr ? nullptr : &*peers,
                           &trials};
  }

  void note_found(const Series& series, const WriteId& write, const ShardReader* shard) {
    // A restore would otherwise take a fault on every page.
    tracking.forget_all();
    tracker->note_restored(series, write);
    if (member.rank != 0) return;
    Event event = event_about("restore", series, write);
    event.tier = member.store->name_of(shard->role());
    tracker->housekeeper().log(std::move(event));
  }

  Status drain_housekeeping() {
    tracker->housekeeper().finish_pruning();
    if (tracker->housekeeper().drain()) return {};
    return make_error(ErrorKind::timeout, "work on {} has made no progress for {}",
                      member.store->tier(member.store->roles().back()).locate(""),
                      format_duration(member.settings.timeout));
  }

  /// Gets this rank's newest versions to the lowest tier. What has failed is tried once more.
  Status flush_here(bool together) {
    PERDURE_TRY(tracker->drain());
    tracker->flush_latest();
    if (together) tracker->protect_latest();
    return tracker->drain();
  }

  /// Collective. Fails only if the ranks can't talk; what they agreed on is in `agreed`.
  Status settle(bool drain, Status& agreed) {
    flow->implied_fence();
    Status mine;
    PERDURE_TRY(tracker->synchronize(*group));
    if (!drain && tracker->dispatcher().has_daemon()) {
      tracker->flush_latest();
      tracker->protect_latest();
    } else {
      mine = flush_here(/*together=*/true);
    }
    PERDURE_TRY(tracker->synchronize(*group));
    if (mine.ok()) mine = drain_housekeeping();
    stuck = !mine.ok() || flow->is_stuck();
    mine.also(tracker->take_failure_for_wait(/*collective=*/true));
    agreed = group->agree(mine);
    return {};
  }

  /// The same with no other rank.
  Status settle_alone() {
    flow->implied_fence();
    tracker->dispatcher().stop_waiting();
    Status mine = flush_here(/*together=*/false);
    peers->linger();
    (void)tracker->collect(SIZE_MAX);
    tracker->give_up_decisions();
    if (mine.ok()) mine = drain_housekeeping();
    stuck = !mine.ok() || flow->is_stuck();
    mine.also(tracker->take_failure_for_wait(/*collective=*/false));
    return mine;
  }

  /// Stops the threads, and frees the memory that nothing needs.
  void stop(bool is_drained = false) {
    closed = true;
    tracking.stop();
    stopper->close(is_drained);
    stopper.reset();
    if (stuck) return;
    tracker->housekeeper().log({.kind = "close"});
    peers.reset();
    flow.reset();
    tracker.reset();
    pool.reset();
  }

  const pid_t process = ::getpid();
  std::unique_ptr<Group> group;
  const Membership member;
  WriteTracking tracking;
  std::optional<SlotPool> pool;
  Trials trials{member, [this](const Series& series, const WriteId& write) {
                  if (pool) pool->pass_over(series, write);
                }};
  std::optional<Tracker> tracker;
  std::optional<CheckpointFlow> flow;
  std::optional<Peers> peers;
  std::optional<Stopper> stopper;
  std::optional<Role> suspended_to;
  bool expects_same_command = true;
  bool closed = false;
  bool stuck = false;  ///< A thread is held up in the kernel, so none can be joined.

 private:
  Status connect() {
    const Settings& settings = member.settings;
    PERDURE_ASSIGN(Descriptor socket, reach_daemon(settings, member.store->address()));
    protocol::Join join{member.store->address(),  member.owner,    member.attempt, member.rank,
                        settings.max_parallelism, settings.timeout};
    join.watchdog = settings.watchdog_interval;
    return tracker->dispatcher().use_daemon(std::move(socket), std::move(join),
                                            member.leads_node());
  }
};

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
