#include "checkpoint/client/session_state.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "base/units.hpp"
#include "checkpoint/engine/daemon_launch.hpp"
#include "checkpoint/redundancy/parity_file.hpp"

namespace perdure {
namespace {

/// More threads than this only compete for the memory bus.
constexpr std::size_t most_copying_threads = 4;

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

}  // namespace

void Session::State::start() {
  pool.emplace(*member.store, staging_options(member));
  tracker.emplace(member, *pool);
  flow.emplace(member, *group, *pool, *tracker);
  peers.emplace(member, *group, tracker->dispatcher());
  stopper.emplace(member, *group, *pool, *tracker, *flow);
}

std::size_t Session::State::copying_threads() const {
  return std::clamp<std::size_t>(usable_cores() / member.node.size, 1, most_copying_threads);
}

Status Session::State::meet_peers() {
  PERDURE_TRY(peers->join());
  if (peers->duty()) tracker->take_duty(*peers->duty(), peers->options());
  peers->protect_restored = std::bind_front(&Tracker::protect_restored, &*tracker);
  return {};
}

void Session::State::connect_to_daemon() {
  Status usable;
  for (const bool is_turn : {member.leads_node(), !member.leads_node()}) {
    const bool wanted = is_turn && usable.ok() && member.settings.mode == Mode::async;
    usable.also(group->agree(wanted ? without_exceptions([&] { return connect(); }) : Status{}));
  }
  if (!usable.ok()) tracker->dispatcher().report_no_daemon(usable.error(), member.rank == 0);
}

Status Session::State::begin(const Series& series, std::uint64_t version, std::uint64_t size) {
  PERDURE_TRY(flow->begin(series, version, size));
  track([&] { tracking.begin_checkpoint(series.name); });
  return {};
}

void Session::State::track(const std::function<void()>& action) {
  if (!tracking.is_on()) return;
  const Status done = without_exceptions([&]() -> Status {
    action();
    return {};
  });
  if (!done.ok()) tracking.forget_all();
}

Status Session::State::noted(Status outcome) {
  if (!outcome.ok()) tracker->changes().distrust_slots();
  return outcome;
}

Result<Taken> Session::State::noted(Result<Taken> taken) {
  if (!taken.ok() || taken->earlier_failure) tracker->changes().distrust_slots();
  return taken;
}

Result<RecoveryContext> Session::State::begin_search(const VersionQuery& query, Group* alone) {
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

void Session::State::note_found(const Series& series, const WriteId& write,
                                const ShardReader* shard) {
  // A restore would otherwise take a fault on every page.
  tracking.forget_all();
  tracker->note_restored(series, write);
  if (member.rank != 0) return;
  Event event = event_about("restore", series, write);
  event.tier = member.store->name_of(shard->role());
  tracker->housekeeper().log(std::move(event));
}

Status Session::State::drain_housekeeping() {
  tracker->housekeeper().finish_pruning();
  if (tracker->housekeeper().drain()) return {};
  return make_error(ErrorKind::timeout, "work on {} has made no progress for {}",
                    member.store->tier(member.store->roles().back()).locate(""),
                    format_duration(member.settings.timeout));
}

Status Session::State::flush_here(bool together) {
  PERDURE_TRY(tracker->drain());
  tracker->flush_latest();
  if (together) tracker->protect_latest();
  return tracker->drain();
}

Status Session::State::settle(bool drain, Status& agreed) {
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

Status Session::State::settle_alone() {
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

void Session::State::stop(bool is_drained) {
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

Status Session::State::connect() {
  const Settings& settings = member.settings;
  PERDURE_ASSIGN(Descriptor socket, reach_daemon(settings, member.store->address()));
  protocol::Join join{member.store->address(),  member.owner,    member.attempt, member.rank,
                      settings.max_parallelism, settings.timeout};
  join.watchdog = settings.watchdog_interval;
  return tracker->dispatcher().use_daemon(std::move(socket), std::move(join), member.leads_node());
}

}  // namespace perdure
