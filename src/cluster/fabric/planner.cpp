#include "cluster/fabric/planner.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cluster/fabric/allocator.hpp"

namespace perdure::fabric {
namespace {

constexpr Duration longest_job_silence = std::chrono::seconds(15);

Refusal passing(Refusal refusal) {
  refusal.may_pass = true;
  return refusal;
}

class Planner {
 public:
  Planner(State& state, const Circumstances& given) : state_(state), given_(given), loan_(state) {}

  Answer<> add(const Order& order) {
    Plan::Step step{order};
    PERDURE_TRY(order.action == Order::Action::create ? begin_new(step) : begin_old(step));
    for (const std::string& id : order.removed) PERDURE_TRY(release(step, id));
    if (order.action == Order::Action::destroy) {
      for (const std::string& id : Names(step.blocks)) PERDURE_TRY(release(step, id));
    } else {
      PERDURE_TRY(grow(step));
    }
    plan_.steps.push_back(std::move(step));
    return {};
  }

  Answer<Plan> finish() {
    PERDURE_TRY(check_quotas());
    for (const auto& [id, move] : moves_) {
      if (move.from != move.to) plan_.moves.push_back(move);
    }
    return std::move(plan_);
  }

 private:
  bool is_planned(const std::string& id) const {
    return std::ranges::any_of(plan_.steps, [&](const auto& step) { return step.system.id == id; });
  }

  bool is_taken(const std::string& id) const {
    return state_.is_name_taken(id) || is_planned(id) || id.ends_with("Capabilities");
  }

  Answer<> begin_new(Plan::Step& step) {
    std::string id = step.order.system;
    const Profile& profile = step.order.profile.value();
    if (!id.empty() && is_taken(id)) {
      return Refusal(reason::exists, fmt::format("the name {} is in use", in_quotes(id)),
                     {"ComputerSystem", "Id", id});
    }
    const std::string stem = is_identifier(profile.name + "-1000000") ? profile.name : "system";
    for (int number = 1; id.empty() || is_taken(id); ++number) {
      id = number == 1 ? stem : fmt::format("{}-{}", stem, number);
    }
    step.system = {.id = id, .holder = id, .owner = given_.client.name, .profile = profile};
    return {};
  }

  Answer<> begin_old(Plan::Step& step) {
    const System* const system = find_in(state_.systems(), step.order.system);
    if (system == nullptr) return missing("system", step.order.system);
    if (is_planned(system->id)) {
      return Refusal(reason::wrong_value, fmt::format("system {} is named twice", system->id),
                     {"Stanzas"});
    }
    PERDURE_TRY(check_owner(*system, given_.client));
    step.system = *system;
    if (step.order.profile) step.system.profile = *step.order.profile;
    for (const Block* block : state_.blocks_of(system->id)) step.blocks.push_back(block->id());
    if (const Job* job = attended_job(*system);
        job && step.order.action == Order::Action::destroy) {
      return Refusal(reason::in_use, fmt::format("job {} is running on system {}; suspend it first",
                                                 in_quotes(job->name), system->id));
    }
    return {};
  }

  const Job* attended_job(const System& system) const {
    for (const auto& [id, job] : system.jobs) {
      if (is_attended(job, given_.now)) return &job;
    }
    return nullptr;
  }

  Move& move_of(const Block& block) {
    const System* const from = find_in(state_.systems(), block.system);
    const Move first{block.id(), block.system, "", from == nullptr ? "" : from->holder};
    return moves_.try_emplace(block.id(), first).first->second;
  }

  Answer<> release(Plan::Step& step, const std::string& id) {
    if (std::erase(step.blocks, id) == 0) {
      return Refusal(reason::no_block,
                     fmt::format("system {} has no block {}", step.system.id, in_quotes(id)), {id});
    }
    const Block& block = state_.blocks().at(id);
    move_of(block);
    step.removed.push_back(id);
    if (!block.is_kept()) loan_.suppose(id, false);
    return {};
  }

  void take(Plan::Step& step, const Block& block) {
    Move& move = move_of(block);
    move.to = step.system.id;
    move.to_holder = step.system.holder;
    loan_.suppose(block.id(), true);
    step.system.fabric = block.fabric;
    step.blocks.push_back(block.id());
    if (std::erase(step.removed, block.id()) == 0) step.added.push_back(block.id());
  }

  Answer<> check_available(const Block& block, const Order& order) const {
    const std::string& id = block.id();
    const Move* const move = find_in(moves_, id);
    const std::string& holder = move == nullptr ? block.system : move->to;
    if (!holder.empty() || state_.is_claimed(id)) {
      Refusal refusal(reason::block_in_use,
                      holder.empty() ? fmt::format("block {} is being composed", id)
                                     : fmt::format("block {} is in system {}", id, holder),
                      {id});
      refusal.may_pass = move == nullptr && (order.system.empty() || holder != order.system);
      return refusal;
    }
    if (!block.is_usable()) {
      return Refusal(
          reason::block_unfit,
          fmt::format("block {} {}", id, block.has_failed() ? "has failed" : "is out of service"),
          {id});
    }
    const auto kept = [&](std::string_view how, const std::string& by) {
      return passing({reason::reserved, fmt::format("block {} is {} {}", id, how, by), {id, by}});
    };
    if (!block.reservation.empty() && block.reservation != given_.reservation) {
      return kept("held by reservation", block.reservation);
    }
    if (!block.reserved_by.empty() && block.reserved_by != given_.client.name) {
      return kept("reserved by", block.reserved_by);
    }
    if (!block.chunk.empty() && block.chunk != order.chunk) return kept("in chunk", block.chunk);
    if (block.is_kept() || state_.stock().is_free(id)) return {};
    return kept("held for", "an earlier request");
  }

  Answer<> grow(Plan::Step& step) {
    const Order& order = step.order;
    for (const std::string& id : order.named) {
      const Block* const block = find_in(state_.blocks(), id);
      if (block == nullptr) {
        return Refusal(reason::no_block, fmt::format("there is no block {}", in_quotes(id)), {id});
      }
      PERDURE_TRY(check_available(*block, order));
      take(step, *block);
      if (!block->is_kept()) PERDURE_TRY(check_power(state_.stock(), block->device));
    }
    const Wish wish = wish_of(step);
    if (!order.named.empty() || order.profile) PERDURE_TRY(check_together(wish));
    PERDURE_ASSIGN(const Names chosen, allocate(state_.stock(), wish));
    for (const std::string& id : chosen) take(step, state_.blocks().at(id));
    std::ranges::sort(step.blocks);
    return check_rest(step);
  }

  /// Whether enough is left of it.
  Answer<> check_rest(const Plan::Step& step) const {
    const auto computes = [&](const std::string& id) {
      return state_.blocks().at(id).device.kind == kind::compute;
    };
    if (step.blocks.empty() &&
        (step.order.action == Order::Action::create || !step.removed.empty())) {
      return Refusal(reason::wrong_value, "a system needs at least one block", {"ResourceBlocks"});
    }
    if (attended_job(step.system) != nullptr && std::ranges::any_of(step.removed, computes) &&
        std::ranges::none_of(step.blocks, computes)) {
      return Refusal(reason::in_use,
                     fmt::format("the job on system {} needs a compute block", step.system.id));
    }
    return {};
  }

  Wish wish_of(const Plan::Step& step) const {
    const System& system = step.system;
    Wish wish{step.order.needs, {}, system.profile.zone, system.profile.spread};
    for (const std::string& id : step.blocks) wish.beside.push_back(&state_.blocks().at(id).device);
    // With none of its blocks left to say so, it could otherwise stray to another fabric.
    if (wish.beside.empty() && wish.zone.empty() && !step.removed.empty()) {
      wish.zone = state_.blocks().at(step.removed.front()).device.zones.at(0);
    }
    const auto shuns = [&](const System& other) {
      return other.id != system.id &&
             (std::ranges::count(system.profile.apart_from, other.id) > 0 ||
              std::ranges::count(other.profile.apart_from, system.id) > 0);
    };
    const auto avoid = [&](const std::string& id) {
      wish.avoided.insert(state_.blocks().at(id).device.domain);
    };
    for (const auto& [id, other] : state_.systems()) {
      if (!shuns(other) || is_planned(id)) continue;
      for (const Block* block : state_.blocks_of(id)) avoid(block->id());
    }
    for (const Plan::Step& earlier : plan_.steps) {
      if (shuns(earlier.system)) std::ranges::for_each(earlier.blocks, avoid);
    }
    for (const auto& [id, intent] : state_.intents()) {
      for (const Move& move : intent.moves) {
        const System* const other = find_in(state_.systems(), move.to);
        if (other ? shuns(*other) : std::ranges::count(system.profile.apart_from, move.to) > 0)
          avoid(move.block);
      }
    }
    return wish;
  }

  Answer<> check_quotas() const {
    struct Gain {
      Names added;
      Names removed;
      int systems = 0;
    };
    std::map<std::string, Gain> gains;
    for (const Plan::Step& step : plan_.steps) {
      Gain& gain = gains[step.system.owner];
      std::ranges::copy(step.added, std::back_inserter(gain.added));
      std::ranges::copy(step.removed, std::back_inserter(gain.removed));
      gain.systems += step.order.action == Order::Action::create ? 1 : 0;
      gain.systems -= step.order.action == Order::Action::destroy ? 1 : 0;
    }
    for (const auto& [owner, gain] : gains) {
      const Quota quota = given_.quota_of ? given_.quota_of(owner) : Quota();
      PERDURE_TRY(check_quota(state_, owner, quota, gain.added, gain.removed, gain.systems));
    }
    return {};
  }

  State& state_;
  const Circumstances& given_;
  Loan loan_;
  Plan plan_;
  Records<Move> moves_;
};

}  // namespace

Loan::~Loan() {
  for (const std::string& block : blocks_) state_.restock(block);
}

void Loan::suppose(const std::string& block, bool is_taken) {
  blocks_.insert(block);
  state_.suppose(block, is_taken);
}

Answer<Plan> make_plan(State& state, const std::vector<Order>& orders, const Circumstances& given) {
  Planner planner(state, given);
  for (std::size_t index = 0; index < orders.size(); ++index) {
    if (const Answer<> added = planner.add(orders[index]); !added.ok()) {
      Refusal refusal = added.error();
      refusal.order = index;
      return refusal;
    }
  }
  return planner.finish();
}

void earmark(State& state, Loan& loan, const std::vector<Order>& orders, bool is_everywhere) {
  for (const Order& order : orders) {
    const System* const system = find_in(state.systems(), order.system);
    const Profile profile = order.profile.value_or(system ? system->profile : Profile());
    Wish wish{order.needs, {}, profile.zone, profile.spread};
    for (const Block* block : state.blocks_of(order.system)) wish.beside.push_back(&block->device);
    for (const std::string& id : order.named) {
      const Block* const block = find_in(state.blocks(), id);
      if (block == nullptr) continue;
      wish.beside.push_back(&block->device);
      loan.suppose(id, true);
    }
    for (const std::string& id : hold_back(state.stock(), wish, is_everywhere)) {
      loan.suppose(id, true);
    }
  }
}

Answer<> check_owner(const System& system, const Client& client) {
  if (system.is_found()) {
    return Refusal(reason::in_use,
                   fmt::format("system {0} was found on the fabric, and is left alone until "
                               "`perdure fabric import {0}`",
                               system.id));
  }
  if (client.may_change(system.owner)) return {};
  return Refusal(reason::forbidden,
                 fmt::format("system {} belongs to {}", system.id, system.owner));
}

bool is_attended(const Job& job, Instant now) { return now - job.heard < longest_job_silence; }

}  // namespace perdure::fabric
