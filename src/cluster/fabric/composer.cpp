#include "cluster/fabric/composer.hpp"

#include <algorithm>

#include "base/host.hpp"
#include "cluster/fabric/amendments.hpp"
#include "cluster/fabric/records.hpp"

namespace perdure::fabric {
namespace {

using namespace std::chrono_literals;

constexpr Duration patience_with_busy_system = 2min;
constexpr std::size_t most_reservations_each = 64;

Refusal observing_only() {
  return {reason::read_only, "this service was started with --read-only, and only observes"};
}

Intent intent_of(const Plan& plan, const Terms& terms) {
  Intent intent{fmt::format("{:016x}", random_id()), terms.client.name, plan.moves};
  for (const Plan::Step& step : plan.steps) intent.systems.push_back(step.system.id);
  return intent;
}

Notice notice_of(const Plan::Step& step) {
  const std::string& id = step.system.id;
  if (step.order.action == Order::Action::destroy) {
    return {Notice::About::system, id, Notice::What::removed, "system " + id + " is decomposed"};
  }
  if (step.order.action == Order::Action::create) {
    return {Notice::About::system, id, Notice::What::created,
            fmt::format("system {} is composed of {}", id, listed(step.added))};
  }
  Names parts;
  if (!step.added.empty()) parts.push_back("gained " + listed(step.added));
  if (!step.removed.empty()) parts.push_back("given up " + listed(step.removed));
  return {Notice::About::system, id, Notice::What::changed,
          fmt::format("system {} has {}", id, parts.empty() ? "changed" : listed(parts, ", and "))};
}

void note_asked_labels(const State& state, Edit& edit, const Plan::Step& step) {
  std::vector<Need> needs = step.order.needs;
  std::vector<std::uint64_t> met(needs.size());
  std::ranges::stable_sort(needs, std::greater(),
                           [](const Need& one) { return one.labels.size(); });
  for (const std::string& id : step.added) {
    Block& block = edit.of(state.blocks().at(id));
    block.asked.clear();
    for (std::size_t index = 0; index < needs.size(); ++index) {
      const Need& need = needs[index];
      if (met[index] >= need.amount() || !need.matches(block.labelled())) continue;
      met[index] += need.amount_in(block.device);
      block.asked = need.labels;
      break;
    }
  }
}

/// A plan can't heed the `apart_from` of a change that is under way, which is on record only once
/// that ends. So of two that clash, the later to end gives way.
Answer<> check_still_apart(const State& state, const Plan& plan, const Intent& intent) {
  for (const Plan::Step& step : plan.steps) {
    std::set<std::string> domains;
    for (const std::string& id : step.order.profile ? step.blocks : step.added) {
      if (const Block* block = find_in(state.blocks(), id)) domains.insert(block->device.domain);
    }
    for (const auto& [id, other] : state.systems()) {
      const bool shuns = std::ranges::count(step.system.profile.apart_from, id) > 0 ||
                         std::ranges::count(other.profile.apart_from, step.system.id) > 0;
      if (!shuns || std::ranges::count(intent.systems, id) > 0) continue;
      for (const Block* block : state.blocks_of(id)) {
        if (!domains.contains(block->device.domain)) continue;
        Refusal refusal(reason::no_match,
                        fmt::format("system {} must be apart from {}, which has meanwhile come to "
                                    "bar failure domain {}; try again",
                                    step.system.id, id, block->device.domain),
                        {block->device.kind});
        refusal.constraint = "domain";
        return refusal;
      }
    }
  }
  return {};
}

}  // namespace

/// A request's place among those under way for its stack. The state doesn't show what an earlier
/// one has yet to compose, so a later one that ran ahead would leave that behind.
class Composer::Turn {
 public:
  Turn(std::multiset<std::string>& turns, Lock& lock, const Terms& terms)
      : turns_(turns), lock_(lock), place_(turns.end()) {
    if (terms.stack.empty() || terms.mode != Terms::Mode::apply) return;
    place_ = turns.insert(terms.client.name + ' ' + terms.stack);
  }
  ~Turn() {
    if (place_ == turns_.end()) return;
    if (!lock_.owns_lock()) lock_.lock();
    turns_.erase(place_);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  bool is_first() const { return place_ == turns_.end() || place_ == turns_.lower_bound(*place_); }
  bool is_last() const {
    return place_ == turns_.end() || std::next(place_) == turns_.upper_bound(*place_);
  }

 private:
  std::multiset<std::string>& turns_;
  Lock& lock_;
  std::multiset<std::string>::iterator place_;
};

Composer::Composer(Ledger& ledger, std::vector<Fabric> fabrics, ComposerOptions options)
    : ledger_(ledger), fabrics_(std::move(fabrics)), options_(std::move(options)) {
  for (const Fabric& fabric : fabrics_) lines_[fabric.name].driver = fabric.driver.get();
}

Result<std::unique_ptr<Composer>> Composer::open(Ledger& ledger, std::vector<Fabric> fabrics,
                                                 ComposerOptions options) {
  std::unique_ptr<Composer> self(new Composer(ledger, std::move(fabrics), std::move(options)));
  PERDURE_ASSIGN(Edit stored, load_state(ledger));
  for (auto& [id, system] : stored.systems) {
    for (auto& [key, job] : system->jobs) job.heard = real_clock().now();
  }
  self->state_.apply(stored);
  for (const auto& [id, intent] : stored.intents) self->abandoned_.insert(id);
  Names names;
  for (const Fabric& fabric : self->fabrics_) names.push_back(fabric.name);
  PERDURE_ASSIGN(const Edit forgotten, forget_other_fabrics(self->state_, names));
  PERDURE_TRY(self->store(forgotten));
  for (const std::string& name : names) self->refresh(name);
  return self;
}

Status Composer::store(const Edit& edit) {
  std::vector<AuditEntry> audit;
  for (const Notice& notice : edit.notices) {
    audit.push_back({.time = real_clock().wall(),
                     .text = notice.text,
                     .has_failed = notice.what >= Notice::What::warning});
  }
  PERDURE_TRY(ledger_.write(entries_of(edit), audit));
  state_.apply(edit);
  changed_.notify_all();
  if (options_.tell) std::ranges::for_each(edit.notices, options_.tell);
  return {};
}

Answer<> Composer::amend(const std::function<Answer<>(const State&, Edit&)>& change) {
  if (options_.is_read_only) return observing_only();
  const Lock lock(mutex_);
  Edit edit;
  PERDURE_TRY(change(state_, edit));
  PERDURE_TRY(store(edit));
  return {};
}

Answer<Plan> Composer::submit(const Draft& draft, const Terms& terms) {
  if (options_.is_read_only && terms.mode != Terms::Mode::preview) return observing_only();
  Lock lock(mutex_);
  const Turn turn(turns_, lock, terms);
  Answer<Plan> plan = await_plan(lock, draft, terms, turn);
  if (!plan.ok() && !terms.drain) ++tallies_.refused;
  if (!plan.ok() || plan->steps.empty() || terms.mode == Terms::Mode::preview) return plan;
  if (terms.mode == Terms::Mode::reserve) return reserve(*std::move(plan), terms);

  const Instant start = real_clock().now();
  const Intent intent = intent_of(*plan, terms);
  PERDURE_TRY(store({.intents = {{intent.id, intent}}}));
  Answer<> done = stop_jobs(lock, *plan, terms);
  Names hooked;
  if (done.ok()) {
    lock.unlock();
    const Status carried = without_exceptions([&] { return carry_out(intent, hooked); });
    lock.lock();
    if (!carried.ok()) done = Refusal(reason::failed, carried.error().message);
  }
  if (done.ok()) done = check_still_apart(state_, *plan, intent);
  if (done.ok()) {
    Edit edit = conclusion(*plan, terms);
    edit.intents[intent.id].reset();
    if (const Status stored = store(edit); !stored.ok()) done = stored.error();
  }
  // A job that has stopped stays so for as long as its system is busy.
  for (const std::string& system : intent.systems) halts_.erase(system);
  if (done.ok()) {
    ++tallies_.applied;
    tallies_.applied_seconds += to_seconds(real_clock().now() - start);
    lock.unlock();
    for (const Plan::Step& step : plan->steps) {
      if (step.order.action != Order::Action::destroy) continue;
      const std::lock_guard line(lines_.at(step.system.fabric).mutex);
      settle(step.system.fabric);
    }
    return plan;
  }
  lock.unlock();
  Refusal refusal = done.error();
  const Status undone = undo(intent, hooked);
  refusal.message += undone.ok() ? "; nothing is changed" : "; it will be undone when that can be";
  return refusal;
}

Answer<Plan> Composer::await_plan(Lock& lock, const Draft& draft, const Terms& terms,
                                  const Turn& turn) {
  const Instant start = real_clock().now();
  auto self = waiters_.end();
  const auto leave = [&](Answer<Plan> answer) {
    if (self != waiters_.end()) {
      waiters_.erase(self);
      changed_.notify_all();
    }
    return answer;
  };
  while (true) {
    if (is_closed_) return leave(Refusal(reason::stopping, "the service is stopping"));
    if (terms.cancel.stop_requested()) return leave(Refusal(reason::cancelled, "it was cancelled"));
    const Answer<std::vector<Order>> orders = draft(state_);
    if (!orders.ok()) return leave(orders.error());
    const Duration waited = real_clock().now() - start;
    const auto busy = std::ranges::find_if(
        *orders, [&](const Order& order) { return state_.is_busy(order.system); });
    if (busy == (*orders).end() && turn.is_first()) {
      Answer<Plan> plan = plan_in_turn(*orders, terms, self == waiters_.end() ? nullptr : &*self);
      if (plan.ok() || !plan.error().may_pass || waited >= terms.patience) return leave(plan);
      if (!turn.is_last()) {
        return leave(Refusal(reason::cancelled,
                             "a later request for stack " + terms.stack + " has taken its place"));
      }
      if (self == waiters_.end()) {
        // One that could never be granted must not hold blocks back.
        PERDURE_TRY(check_least_quota(state_, *orders, {terms.client, "", options_.quota_of}));
        self = waiters_.insert(self, {{}, start + terms.patience / 2});
      }
      self->orders = *orders;
    } else if (waited >= std::max(terms.patience, patience_with_busy_system)) {
      const std::string what = turn.is_first() ? "system " + busy->system : "stack " + terms.stack;
      return leave(Refusal(reason::in_use, what + " is still being changed"));
    }
    changed_.wait_for(lock, 250ms);
  }
}

Answer<Plan> Composer::plan_in_turn(const std::vector<Order>& orders, const Terms& terms,
                                    const Waiter* self) {
  Circumstances given{terms.client, terms.reservation, options_.quota_of, real_clock().now()};
  // A drained block that is reserved, or in a chunk, still counts, and would bar its own spare.
  if (terms.drain) given.quota_of = nullptr;
  Answer<Plan> alone = make_plan(state_, orders, given);
  // A job that waits for a spare goes before those that haven't started.
  if (!alone.ok() || waiters_.empty() || &waiters_.front() == self || terms.drain) return alone;
  Loan loan(state_);
  for (const Waiter& earlier : waiters_) {
    if (&earlier == self) break;
    earmark(state_, loan, earlier.orders, given.now >= earlier.insists_at);
  }
  Answer<Plan> plan = make_plan(state_, orders, given);
  if (plan.ok()) return plan;
  Refusal refusal = plan.error();
  refusal.message = "the free blocks that it needs are held for an earlier request, which waits";
  refusal.constraint = "queue";
  refusal.may_pass = true;
  return refusal;
}

Answer<Plan> Composer::reserve(Plan plan, const Terms& terms) {
  const auto is_theirs = [&](const auto& one) { return one.second.client == terms.client.name; };
  if (std::cmp_greater_equal(std::ranges::count_if(state_.reservations(), is_theirs),
                             most_reservations_each)) {
    return Refusal(reason::over_limit,
                   fmt::format("a client may have {} reservations", most_reservations_each));
  }
  const WallTime now = real_clock().wall();
  plan.reservation = fmt::format("{:016x}", random_id());
  Reservation reservation{plan.reservation, terms.client.name, now, now + options_.reservation_term,
                          terms.manifest};
  Edit edit{.ticket = terms.ticket, .made = reservation.id};
  for (const Plan::Step& step : plan.steps) {
    note_asked_labels(state_, edit, step);
    reservation.blocks.push_back(step.added);
    for (const std::string& id : step.added) {
      edit.of(state_.blocks().at(id)).reservation = reservation.id;
    }
  }
  edit.reservations[reservation.id] = reservation;
  PERDURE_TRY(store(edit));
  return plan;
}

Edit Composer::conclusion(const Plan& plan, const Terms& terms) const {
  Edit edit{.ticket = terms.ticket};
  if (terms.manifest.empty() && plan.steps.size() == 1) edit.made = plan.steps[0].system.id;
  if (const Reservation* applied = find_in(state_.reservations(), terms.reservation)) {
    end_reservation(state_, edit, *applied);
  }
  for (const Move& move : plan.moves) {
    Block& block = edit.of(state_.blocks().at(move.block));
    block.system = move.to;
    block.device.holder = move.to_holder;
    block.device.is_in_use = false;
    if (block.duty == Duty::draining && move.to.empty()) finish_drain(edit, block);
  }
  for (const Plan::Step& step : plan.steps) {
    edit.notices.push_back(notice_of(step));
    if (terms.reservation.empty()) note_asked_labels(state_, edit, step);
    const System* const old = find_in(state_.systems(), step.system.id);
    if (step.order.action == Order::Action::destroy) {
      edit.systems[step.system.id].reset();
      continue;
    }
    // Jobs may have come and gone meanwhile.
    System& system = edit.of(old ? *old : step.system);
    system.fabric = step.system.fabric;
    if (terms.drain && drain_as_it_stands(plan, terms).is_forced) {
      const Instant now = real_clock().now();
      std::erase_if(system.jobs, [&](const auto& one) { return !is_attended(one.second, now); });
    }
    if (step.order.profile) system.profile = *step.order.profile;
    if (!state_.chunks().contains(step.order.chunk)) continue;
    for (const std::string& id : step.added) {
      Block& block = edit.of(state_.blocks().at(id));
      if (block.device.kind == kind::memory) block.chunk = step.order.chunk;
    }
  }
  return edit;
}

bool Composer::await(const std::function<bool(const State&)>& condition,
                     const std::stop_token& cancel) {
  Lock lock(mutex_);
  changed_.wait(lock, cancel, [&] { return is_closed_ || condition(state_); });
  return condition(state_);
}

void Composer::close() {
  const Lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

bool Composer::is_closed() const {
  const Lock lock(mutex_);
  return is_closed_;
}

Tallies Composer::tallies() const {
  const Lock lock(mutex_);
  Tallies tallies = tallies_;
  tallies.waiting = waiters_.size();
  return tallies;
}

}  // namespace perdure::fabric
