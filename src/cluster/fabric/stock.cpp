#include "cluster/fabric/stock.hpp"

#include <fmt/core.h>

namespace perdure::fabric {
namespace {

std::string lot_key(const Device& device) {
  std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{} {} {} {} {}", listed(device.zones), device.enclosure,
                  device.domain, device.kind, device.model, device.units, device.cores,
                  device.bytes, device.watts, static_cast<int>(device.health));
  for (const auto& [name, value] : device.labels) key += fmt::format("\n{}={}", name, value);
  return key;
}

}  // namespace

void Stock::put(const Device& device, Standing standing) {
  remove(device.id);
  const auto [place, is_new] = lots_.try_emplace(lot_key(device));
  Lot& lot = place->second;
  if (is_new) {
    lot.sample = device;
    for (const std::string& zone : device.zones) zones_[zone].lots.push_back(&lot);
  }
  count(device.id, entries_[device.id] = {&lot, standing}, true);
}

void Stock::set_taken(const std::string& id, bool is_taken) {
  Entry& entry = entries_.at(id);
  count(id, entry, false);
  entry.standing.is_taken = is_taken;
  count(id, entry, true);
}

void Stock::remove(const std::string& id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  count(id, found->second, false);
  entries_.erase(found);
}

void Stock::count(const std::string& id, const Entry& entry, bool is_added) {
  Lot& lot = *entry.lot;
  const auto update = [&](std::set<std::string>& ids) {
    if (is_added) {
      ids.insert(id);
    } else {
      ids.erase(id);
    }
  };
  if (entry.standing.is_usable) update(lot.all);
  if (entry.standing.is_taken) {
    Load& load = loads_[lot.sample.enclosure];
    load.taken = is_added ? load.taken + 1 : load.taken - 1;
    load.taken_watts += is_added ? lot.sample.watts : -lot.sample.watts;
    if (load.taken == 0) load.taken_watts = 0;
  } else if (entry.standing.is_usable) {
    update(lot.free);
    for (const std::string& name : lot.sample.zones) {
      std::size_t& free = zones_[name].free;
      free = is_added ? free + 1 : free - 1;
    }
  }
}

bool Stock::is_free(const std::string& id) const {
  const auto found = entries_.find(id);
  return found != entries_.end() && found->second.lot->free.contains(id);
}

const Stock::Load& Stock::load(const std::string& enclosure) const {
  static const Load none;
  const auto found = loads_.find(enclosure);
  return found == loads_.end() ? none : found->second;
}

}  // namespace perdure::fabric
