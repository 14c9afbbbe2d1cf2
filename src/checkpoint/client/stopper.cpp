#include "checkpoint/client/stopper.hpp"

#include <array>
#include <cstdio>

#include "base/log.hpp"

namespace perdure {
namespace {

/// After its deadline, for a supervisor that is late with the kill.
constexpr Duration patience_with_killer = std::chrono::seconds(30);

std::atomic<int> open_sessions = 0;

}  // namespace

Stopper::Stopper(const Membership& member, Group& group, SlotPool& pool, Tracker& tracker,
                 CheckpointFlow& flow)
    : member_(member), group_(group), pool_(pool), tracker_(tracker), flow_(flow) {
  const Liaison::Setup setup{
      member.store, find_mailbox(),
      find_allocation(member.settings.time_limit, member.store->clock().wall())};
  takes_signals_ = member.settings.stop_signals.value_or(!setup.mailbox.empty());
  if (member.rank == 0 && (setup.allocation || !setup.mailbox.empty())) {
    liaison_ = Liaison::start(setup);
    tracker_.report_to(liaison_);
  }
  ++open_sessions;
}

Stopper::~Stopper() {
  close(/*is_drained=*/false);
  --open_sessions;
}

void Stopper::close(bool is_drained) {
  if (liaison_) liaison_->close(is_drained);
}

void Stopper::note_due() {
  if (liaison_) liaison_->note_step(Liaison::Call::due);
}

Result<bool> Stopper::should_stop() {
  flow_.implied_fence();
  if (has_stopped_) return true;
  // Only now, since a program that never asks must still die of them.
  if (takes_signals_ && !signals_) signals_.emplace();
  const std::uint64_t bytes = pool_.expected();
  Tracker::StopVote vote{signals_ && StopSignals::has_come()};
  // Rank 0 alone stores what is replicated, so its size says little of the others'.
  if (member_.rank != 0) vote.least_bytes = vote.most_bytes = bytes;
  if (liaison_) {
    liaison_->note_step(Liaison::Call::should_stop);
    vote.stop |= liaison_->wants_stop();
  }
  if (member_.ranks > 1) {
    PERDURE_ASSIGN(vote, tracker_.vote_on_stop(group_, vote));
  }
  has_stopped_ = vote.stop;
  if (liaison_)
    liaison_->note_size(bytes, std::min(vote.least_bytes, vote.most_bytes), vote.most_bytes);
  if (liaison_ && has_stopped_) liaison_->note_stopped();
  return has_stopped_;
}

Result<Order> Stopper::agree_on_order() {
  const Order order = liaison_ ? liaison_->order().value_or(Order{}) : Order{};
  std::array<std::uint64_t, 3> least{1, 1, UINT64_MAX};
  if (member_.rank == 0) {
    least = {order.keeps_nodes, order.gives_back,
             static_cast<std::uint64_t>(order.kill_after.count())};
  }
  // Another session may have the same memory to save, and needs this call to return.
  const std::vector<Role>& targets = member_.store->flush_targets();
  if (open_sessions > 1 || targets.empty() ||
      member_.store->level(targets.front()) == Level::staged) {
    least[1] = 0;
  }
  PERDURE_TRY(group_.reduce(least, Reduce::minimum));
  return Order{{}, least[0] == 1, least[1] == 1, Duration(static_cast<Duration::rep>(least[2]))};
}

Status Stopper::save_to(Role target, bool gives_back, const std::function<Status()>& take) {
  if (gives_back) {
    // What is still to be flushed would only share the tier with this, and keep its slot.
    pool_.give_up_memory();
    (void)tracker_.await_flushes_to(target);
    pool_.give_up_memory();
    flow_.give_memory_back();
  }
  const Status taken = without_exceptions(take);
  PERDURE_TRY(tracker_.synchronize(group_));
  PERDURE_TRY(group_.agree(taken));
  PERDURE_TRY(group_.agree(tracker_.await_latest(target)));
  return tracker_.synchronize(group_);
}

Result<Role> Stopper::save(const std::function<Status()>& take) {
  flow_.implied_fence();
  PERDURE_ASSIGN(const Order order, agree_on_order());
  const Role target = suspend_target(*member_.store, order.keeps_nodes);
  if (order.gives_back) (void)std::fflush(nullptr);
  const Status saved = save_to(target, order.gives_back, take);
  if (liaison_) liaison_->report_suspend(saved, order.gives_back);
  if (!order.gives_back) return saved.ok() ? Result<Role>(target) : saved.error();

  // The application must not run on with zeros in its arrays.
  member_.store->clock().sleep(order.kill_after + patience_with_killer);
  PERDURE_TRY(saved);
  return Error{ErrorKind::timeout,
               "the job is saved and has given back its memory, but its supervisor didn't end it; "
               "its arrays no longer hold its state"};
}

}  // namespace perdure
