#include "cluster/fabric/survey.hpp"

#include <fmt/core.h>

#include <unordered_set>

namespace perdure::fabric {
namespace {

using About = Notice::About;
using What = Notice::What;

class Surveyor {
 public:
  Surveyor(const State& state, const std::string& fabric) : state_(state), fabric_(fabric) {
    for (const auto& [id, system] : state.systems()) {
      if (system.fabric == fabric) by_holder_[system.holder] = id;
    }
  }

  Edit run(const Inventory& inventory) {
    for (const Enclosure& enclosure : inventory.enclosures) see(enclosure);
    for (const Device& device : inventory.devices) see(device);
    for (const auto& [id, block] : state_.blocks()) {
      if (block.fabric == fabric_ && !seen_.contains(id) && !state_.is_claimed(id)) miss(block);
    }
    for (const auto& [id, housing] : state_.housings()) {
      if (housing.fabric == fabric_ && !housed_.contains(id)) edit_.housings[id].reset();
    }
    for (const auto& [holder, id] : by_holder_) {
      const System* const system = find_in(state_.systems(), id);
      if (system == nullptr || !system->is_found() || held_.contains(id)) continue;
      edit_.systems[id].reset();
      tell(About::system, id, What::removed, "has gone from the fabric");
    }
    // A first survey would otherwise announce every block.
    if (is_first_)
      std::erase_if(edit_.notices, [](auto& one) { return one.about == About::block; });
    return std::move(edit_);
  }

 private:
  void tell(About about, const std::string& id, What what, std::string_view text) {
    edit_.notices.push_back(
        {about, id, what,
         fmt::format("{} {} {}", about == About::block ? "block" : "system", id, text)});
  }

  void see(Enclosure enclosure) {
    const std::string driver_id = std::exchange(enclosure.id, id_within(fabric_, enclosure.id));
    const Housing* const old = find_in(state_.housings(), enclosure.id);
    if (!housed_.insert(enclosure.id).second || (old && old->enclosure == enclosure)) return;
    edit_.housings[enclosure.id] = {enclosure, fabric_, driver_id, old ? old->budget_watts : -1};
  }

  void see(Device device) {
    see(Enclosure{device.enclosure});
    const std::string driver_id = std::exchange(device.id, id_within(fabric_, device.id));
    if (!seen_.insert(device.id).second || state_.is_claimed(device.id)) return;
    device.domain = id_within(fabric_, device.domain.empty() ? device.enclosure : device.domain);
    device.enclosure = id_within(fabric_, device.enclosure);
    if (device.zones.empty()) device.zones = {""};
    for (std::string& zone : device.zones) zone = id_within(fabric_, zone);

    const Block* const old = find_in(state_.blocks(), device.id);
    // A change to its system may have cut it loose, which the undo will mend.
    if (old && device.holder.empty() && state_.is_busy(old->system)) return;
    // An undo can't put a failed device back, and its system still needs the spare.
    const bool is_owed =
        old && (old->duty == Duty::draining || old->is_owed()) && device.holder.empty();
    const std::string system = is_owed ? old->system : system_of(device.holder);
    held_.insert(system);
    is_first_ &= old == nullptr;
    if (old && old->device == device && old->system == system && !old->is_absent) return;
    Block& block = edit_.of(old ? *old : Block{device, fabric_, driver_id});
    block.device = std::move(device);
    block.system = system;
    block.is_absent = false;
    if (old == nullptr) return tell(About::block, block.id(), What::created, "has been added");
    compare(*old, block);
  }

  void miss(const Block& old) {
    const System* const system = find_in(state_.systems(), old.system);
    const bool is_missed = (system && !system->is_found()) || old.is_kept() ||
                           (old.duty != Duty::active && !old.drain.retires);
    if (!is_missed) {
      edit_.blocks[old.id()].reset();
      return tell(About::block, old.id(), What::removed, "has been unplugged");
    }
    housed_.insert(old.device.enclosure);
    if (old.is_absent) return;
    Block& block = edit_.of(old);
    block.is_absent = true;
    if (system && system->is_found()) block.system.clear();
    compare(old, block);
  }

  void compare(const Block& old, const Block& block) {
    if (old.has_failed() != block.has_failed()) {
      tell(About::block, block.id(), block.has_failed() ? What::failed : What::recovered,
           block.is_absent      ? "has vanished"
           : block.has_failed() ? "has failed"
                                : "works again");
    } else if (old.device.health != block.device.health || old.device.paths != block.device.paths) {
      const bool is_worse = old.device.health < block.device.health ||
                            old.device.paths.size() > block.device.paths.size();
      tell(About::block, block.id(), is_worse ? What::warning : What::recovered,
           is_worse ? "is degraded" : "is better");
    }
    if (old.system == block.system) return;
    for (const std::string& id : {old.system, block.system}) {
      const System* const system = find_in(state_.systems(), id);
      if (system == nullptr) continue;
      tell(About::system, id, system->is_found() ? What::changed : What::warning,
           fmt::format("has {} block {} by another hand", id == old.system ? "lost" : "gained",
                       block.id()));
    }
  }

  std::string system_of(const std::string& holder) {
    if (holder.empty()) return "";
    std::string& id = by_holder_[holder];
    if (!id.empty()) return id;
    id = id_within(fabric_, holder);
    while (state_.is_name_taken(id) || edit_.systems.contains(id)) id += '_';
    edit_.systems[id] = {.id = id, .fabric = fabric_, .holder = holder, .profile = {holder}};
    tell(About::system, id, What::created, "has been found on the fabric");
    return id;
  }

  const State& state_;
  const std::string& fabric_;
  Edit edit_;
  std::map<std::string, std::string> by_holder_;
  std::unordered_set<std::string> seen_;
  std::unordered_set<std::string> housed_;
  std::unordered_set<std::string> held_;  ///< Systems that have a device.
  bool is_first_ = true;
};

}  // namespace

Edit survey(const State& state, const std::string& fabric, const Inventory& inventory) {
  return Surveyor(state, fabric).run(inventory);
}

std::string id_within(const std::string& fabric, std::string_view name) {
  return name.empty() ? fabric : fabric + '-' + as_identifier(name);
}

}  // namespace perdure::fabric
