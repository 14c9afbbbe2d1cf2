// The composer's dealings with drivers and hooks.

#include <algorithm>

#include "base/host.hpp"
#include "base/log.hpp"
#include "cluster/fabric/composer.hpp"
#include "cluster/fabric/survey.hpp"

namespace perdure::fabric {
namespace {

using Action = Change::Action;

std::set<std::string> fabrics_of(const State& state, const Intent& intent) {
  std::set<std::string> names;
  for (const Move& move : intent.moves) names.insert(state.blocks().at(move.block).fabric);
  return names;
}

/// Its moves, and one that goes nowhere for each other block of its systems. A fabric may detach
/// those on the way, as an agent does with the memory of a host that is swapped.
std::vector<Move> moves_to_undo(const State& state, const Intent& intent) {
  std::vector<Move> moves = intent.moves;
  for (const std::string& system : intent.systems) {
    for (const Block* block : state.blocks_of(system)) {
      if (state.is_claimed(block->id()) || block->is_owed()) continue;
      moves.push_back({block->id(), system, system, block->device.holder, block->device.holder});
    }
  }
  return moves;
}

/// No plan has a move that goes nowhere.
bool gives_back(const Intent& intent) {
  return !intent.moves.empty() && intent.moves.front().from == intent.moves.front().to;
}

/// Puts them in the order that drivers expect, after switching on what the attaches need.
std::vector<Change> with_power(const State& state, const std::string& fabric,
                               std::vector<Change> changes) {
  std::stable_partition(changes.begin(), changes.end(),
                        [](auto& one) { return one.action == Action::detach; });
  std::set<std::string> dark;
  for (const Change& change : changes) {
    if (change.action != Action::attach) continue;
    const Block& block = state.blocks().at(id_within(fabric, change.subject));
    const Housing* const housing = find_in(state.housings(), block.device.enclosure);
    if (housing && !housing->enclosure.is_on) dark.insert(housing->driver_id);
  }
  for (const std::string& id : dark) changes.insert(changes.begin(), {Action::power_on, id});
  return changes;
}

}  // namespace

Status Composer::run_hook(HookPoint point, const Intent& intent, const Move& move) {
  if (!options_.hook) return {};
  HookCall call{point, point == HookPoint::before_detach ? move.from : move.to};
  read([&](const State& state) {
    call.device = state.blocks().at(move.block).labelled();
    std::set<const Block*> blocks;
    for (const Block* block : state.blocks_of(call.system)) blocks.insert(block);
    for (const Move& other : intent.moves) {
      if (point == HookPoint::before_detach && other.from == call.system) {
        blocks.insert(&state.blocks().at(other.block));
      } else if (other.to == call.system) {
        if (point == HookPoint::after_attach) blocks.insert(&state.blocks().at(other.block));
      } else if (other.from == call.system) {
        blocks.erase(&state.blocks().at(other.block));
      }
    }
    for (const Block* block : blocks) {
      if (block->device.kind == kind::compute) call.hosts.push_back(block->labelled());
    }
  });
  return options_.hook(call);
}

/// The fabric's line must be locked.
Status Composer::push(const std::string& fabric, const std::vector<Change>& changes) {
  if (changes.empty()) return {};
  Driver& driver = *lines_.at(fabric).driver;
  const Status done = without_exceptions([&]() -> Status {
    for (const Change& change : changes) PERDURE_TRY(driver.stage(change));
    return driver.commit();
  });
  if (!done.ok()) {
    (void)without_exceptions([&] { return driver.abort(); });
    return done.error().within("fabric " + fabric);
  }
  const Lock lock(mutex_);
  Edit edit;
  for (const Change& change : changes) {
    const std::string id = id_within(fabric, change.subject);
    if (change.action == Action::attach && state_.blocks().at(id).is_owed()) {
      edit.of(state_.blocks().at(id)).device.holder = change.object;
    } else if (change.action == Action::reroute) {
      edit.of(state_.blocks().at(id)).device.path = change.object;
      edit.notices.push_back(
          {Notice::About::block, id, Notice::What::warning,
           fmt::format("block {} has failed over to path {}", id, change.object)});
    } else if (change.action == Action::power_on || change.action == Action::power_off) {
      const bool is_on = change.action == Action::power_on;
      edit.housings[id].emplace(state_.housings().at(id)).enclosure.is_on = is_on;
      edit.notices.push_back({Notice::About::enclosure, id, Notice::What::changed,
                              fmt::format("enclosure {} is powered {}", id, is_on ? "on" : "off")});
    }
  }
  return edit.blocks.empty() && edit.housings.empty() ? Status() : store(edit);
}

/// The fabric's line must be locked.
void Composer::settle(const std::string& fabric) {
  lines_.at(fabric).driver->settle([this](const std::string& holder) {
    return read([&](const State& state) { return state.has_holder(holder); });
  });
}

Status Composer::carry_out(const Intent& intent, Names& hooked) {
  for (const Move& move : intent.moves) {
    if (move.from.empty()) continue;
    PERDURE_TRY(run_hook(HookPoint::before_detach, intent, move));
    hooked.push_back(move.block);
  }
  for (const std::string& fabric : read([&](auto& state) { return fabrics_of(state, intent); })) {
    const std::lock_guard line(lines_.at(fabric).mutex);
    // A new system must not inherit what an old one of its name has left.
    settle(fabric);
    Names gone;
    const std::vector<Change> changes = read([&](const State& state) {
      std::vector<Change> wanted;
      for (const Move& move : intent.moves) {
        const Block& block = state.blocks().at(move.block);
        if (block.fabric != fabric) continue;
        if (block.is_absent) {
          gone.push_back(block.driver_id);
          continue;
        }
        if (!move.from.empty() && !block.is_owed())
          wanted.push_back({Action::detach, block.driver_id, move.from_holder});
        if (!move.to.empty()) wanted.push_back({Action::attach, block.driver_id, move.to_holder});
      }
      return with_power(state, fabric, std::move(wanted));
    });
    for (const std::string& device : gone) PERDURE_TRY(lines_.at(fabric).driver->forget(device));
    PERDURE_TRY(push(fabric, changes));
  }
  for (const Move& move : intent.moves) {
    if (!move.to.empty()) PERDURE_TRY(run_hook(HookPoint::after_attach, intent, move));
  }
  return {};
}

Status Composer::undo_on(const std::string& fabric, const Intent& intent) {
  std::unique_lock line(lines_.at(fabric).mutex);
  Driver& driver = *lines_.at(fabric).driver;
  PERDURE_TRY(driver.abort());
  PERDURE_ASSIGN(const Inventory inventory, driver.inventory());
  const std::vector<Move> moves = read([&](auto& state) { return moves_to_undo(state, intent); });
  line.unlock();
  std::vector<Change> changes;
  Names owed;
  for (const Device& device : inventory.devices) {
    const auto move = std::ranges::find(moves, id_within(fabric, device.id), &Move::block);
    if (move == moves.end()) continue;
    // A request that was cut off here may still take effect there.
    if (device.is_changing) return make_error(ErrorKind::busy, "{} is still changing", device.id);
    if (device.holder == move->from_holder) continue;
    // What another hand has taken meanwhile stays there.
    if (!device.holder.empty() && device.holder != move->to_holder) continue;
    if (!device.holder.empty()) {
      const Status told = run_hook(HookPoint::before_detach, intent, {move->block, move->to});
      if (!told.ok()) warn(told.error().message);
      changes.push_back({Action::detach, device.id, device.holder});
    }
    if (move->from.empty()) continue;
    if (device.has_failed()) {
      owed.push_back(move->block);
    } else {
      changes.push_back({Action::attach, device.id, move->from_holder});
    }
  }
  line.lock();
  {
    // They stay in their systems as failed blocks, and so get spares.
    const Lock lock(mutex_);
    Edit edit;
    for (const std::string& id : owed) edit.of(state_.blocks().at(id)).device.holder.clear();
    PERDURE_TRY(store(edit));
  }
  return push(fabric, read([&](auto& state) { return with_power(state, fabric, changes); }));
}

/// `hooked` are the blocks whose hosts have been told that they would go.
Status Composer::undo(const Intent& intent, const Names& hooked) {
  const auto fabrics = read([&](const State& state) { return fabrics_of(state, intent); });
  Status done;
  for (const std::string& fabric : fabrics) {
    done.also(without_exceptions([&] { return undo_on(fabric, intent); }));
  }
  for (const Move& move : intent.moves) {
    if (!done.ok() || move.from.empty() || std::ranges::count(hooked, move.block) == 0) continue;
    const Status told = run_hook(HookPoint::after_attach, {}, {move.block, "", move.from});
    if (!told.ok()) warn(told.error().message);
  }
  {
    const Lock lock(mutex_);
    Edit edit{.intents = {{intent.id, std::nullopt}}};
    for (const std::string& fabric : fabrics) {
      edit.notices.push_back({Notice::About::fabric, fabric, Notice::What::warning,
                              "a change to " + listed(intent.systems) + " has been undone"});
    }
    if (done.ok()) done = store(edit);
    if (done.ok()) ++tallies_.undone;
    if (!done.ok()) abandoned_.insert(intent.id);
  }
  for (const std::string& fabric : fabrics) {
    const std::lock_guard line(lines_.at(fabric).mutex);
    if (done.ok()) (void)take_inventory(fabric);
  }
  return done;
}

void Composer::resume_undoing() {
  std::vector<Intent> intents;
  {
    const Lock lock(mutex_);
    for (const std::string& id : std::exchange(abandoned_, {})) {
      intents.push_back(state_.intents().at(id));
    }
  }
  for (const Intent& intent : intents) {
    if (gives_back(intent)) {
      if (without_exceptions([&] { return finish_giving_back(intent); }).ok()) continue;
      const Lock lock(mutex_);
      abandoned_.insert(intent.id);
      continue;
    }
    Names blocks;
    for (const Move& move : intent.moves) blocks.push_back(move.block);
    (void)undo(intent, blocks);
  }
}

/// The fabric's line must be locked, so that no commit falls between the reading and its use.
Status Composer::take_inventory(const std::string& fabric) {
  const Result<Inventory> inventory =
      without_exceptions([&] { return lines_.at(fabric).driver->inventory(); });
  const Lock lock(mutex_);
  Edit edit = inventory.ok() ? survey(state_, fabric, *inventory) : Edit();
  if (inventory.ok() && tallies_.troubles.erase(fabric) > 0) {
    edit.notices.push_back({Notice::About::fabric, fabric, Notice::What::recovered,
                            "fabric " + fabric + " answers again"});
  }
  if (!inventory.ok()) {
    const std::string message = inventory.error().within("fabric " + fabric).message;
    if (tallies_.troubles.insert_or_assign(fabric, message).second) {
      warn(message);
      edit.notices.push_back({Notice::About::fabric, fabric, Notice::What::failed, message});
    }
  }
  PERDURE_TRY(store(edit));
  return status_of(inventory);
}

/// The fabric's line must be locked.
void Composer::give_back_owed(const std::string& fabric) {
  std::vector<std::pair<Move, Change>> owed;
  // It has nothing to undo, but keeps the systems busy, and so their jobs stopped, for the hooks.
  Intent intent{fmt::format("{:016x}", random_id())};
  Lock lock(mutex_);
  for (const std::string& id : state_.draining()) {
    const Block& block = state_.blocks().at(id);
    if (block.fabric != fabric || !block.is_owed() || !block.drain.is_automatic) continue;
    if (block.is_absent || block.device.has_failed()) continue;
    if (state_.is_busy(block.system)) continue;
    const std::string& holder = state_.systems().at(block.system).holder;
    owed.push_back({{id, "", block.system}, {Action::attach, block.driver_id, holder}});
    intent.moves.push_back({id, block.system, block.system, holder, holder});
    intent.systems.push_back(block.system);
  }
  if (owed.empty() || !store({.intents = {{intent.id, intent}}}).ok()) return;
  lock.unlock();
  for (const auto& [move, attach] : owed) {
    Status done = push(fabric, {attach});
    if (done.ok()) done = run_hook(HookPoint::after_attach, {}, move);
    if (!done.ok()) warn(done.error().message);
  }
  lock.lock();
  if (!store({.intents = {{intent.id, std::nullopt}}}).ok()) abandoned_.insert(intent.id);
}

/// After a crash, tells the hosts of the devices that were attached. The others are still owed.
Status Composer::finish_giving_back(const Intent& intent) {
  const std::string fabric = *read([&](auto& state) { return fabrics_of(state, intent); }).begin();
  std::unique_lock line(lines_.at(fabric).mutex);
  Driver& driver = *lines_.at(fabric).driver;
  PERDURE_TRY(driver.abort());
  PERDURE_ASSIGN(const Inventory inventory, driver.inventory());
  line.unlock();
  for (const Device& device : inventory.devices) {
    const auto move = std::ranges::find(intent.moves, id_within(fabric, device.id), &Move::block);
    if (move == intent.moves.end()) continue;
    if (device.is_changing) return make_error(ErrorKind::busy, "{} is still changing", device.id);
    if (device.holder != move->to_holder) continue;
    const Status told = run_hook(HookPoint::after_attach, {}, {move->block, "", move->to});
    if (!told.ok()) warn(told.error().message);
  }
  const Lock lock(mutex_);
  return store({.intents = {{intent.id, std::nullopt}}});
}

void Composer::refresh(const std::string& fabric) {
  if (!options_.is_read_only) resume_undoing();
  const std::lock_guard line(lines_.at(fabric).mutex);
  if (!take_inventory(fabric).ok() || options_.is_read_only) return;
  settle(fabric);
  give_back_owed(fabric);
  const std::vector<Change> changes = read([&](const State& state) {
    std::vector<Change> found;
    for (const auto& [id, block] : state.blocks()) {
      if (block.fabric != fabric || !block.device.has_lost_path() || block.has_failed()) continue;
      const System* const system = find_in(state.systems(), block.system);
      if (system == nullptr || system->is_found() || state.is_claimed(id)) continue;
      found.push_back({Action::reroute, block.driver_id, block.device.paths.front()});
    }
    return found;
  });
  if (const Status done = push(fabric, changes); !done.ok()) warn(done.error().message);
}

void Composer::power_down(const std::string& enclosure) {
  const std::optional<Housing> housing = read([&](const State& state) -> std::optional<Housing> {
    const Housing* const found = find_in(state.housings(), enclosure);
    return found ? std::optional(*found) : std::nullopt;
  });
  if (!housing || options_.is_read_only) return;
  const std::lock_guard line(lines_.at(housing->fabric).mutex);
  // Another hand may have composed something since the last look.
  if (!take_inventory(housing->fabric).ok()) return;
  if (read([&](const State& state) { return state.stock().load(enclosure).taken > 0; })) return;
  const Status done = push(housing->fabric, {{Action::power_off, housing->driver_id}});
  if (!done.ok()) warn(done.error().message);
}

}  // namespace perdure::fabric
