#include "cluster/fabric/state.hpp"

namespace perdure::fabric {
namespace {

template <class Record>
void replace_record(Records<Record>& records, const std::string& id,
                    const std::optional<Record>& record) {
  if (record) {
    records[id] = *record;
  } else {
    records.erase(id);
  }
}

}  // namespace

void State::apply(const Edit& edit) {
  for (const auto& [id, housing] : edit.housings) {
    replace_record(housings_, id, housing);
    stock_.put(housing ? housing->budgeted() : Enclosure{id});
  }
  for (const auto& [id, system] : edit.systems) {
    if (const System* old = find_in(systems_, id)) holders_.erase(holders_.find(old->holder));
    if (system) holders_.insert(system->holder);
    replace_record(systems_, id, system);
  }
  for (const auto& [id, block] : edit.blocks) apply_block(id, block);
  for (const auto& [id, record] : edit.reservations) replace_record(reservations_, id, record);
  for (const auto& [id, record] : edit.chunks) replace_record(chunks_, id, record);
  for (const auto& [id, intent] : edit.intents) apply_intent(id, intent);
}

void State::apply_block(const std::string& id, const std::optional<Block>& block) {
  if (const Block* old = find_in(blocks_, id)) {
    const auto unlist = [&](Index& index, const std::string& key) {
      if (index[key].erase(id); index[key].empty()) index.erase(key);
    };
    unlist(by_system_, old->system);
    unlist(by_chunk_, old->chunk);
    draining_.erase(id);
  }
  replace_record(blocks_, id, block);
  if (block && !block->system.empty()) by_system_[block->system].insert(id);
  if (block && !block->chunk.empty()) by_chunk_[block->chunk].insert(id);
  if (block && block->duty == Duty::draining) draining_.insert(id);
  restock(id);
}

void State::apply_intent(const std::string& id, const std::optional<Intent>& intent) {
  if (const Intent* old = find_in(intents_, id)) {
    for (const std::string& system : old->systems) busy_.erase(system);
    for (const Move& move : old->moves) {
      claimed_.erase(move.block);
      restock(move.block);
    }
  }
  replace_record(intents_, id, intent);
  if (!intent) return;
  busy_.insert(intent->systems.begin(), intent->systems.end());
  for (const Move& move : intent->moves) {
    claimed_.insert(move.block);
    restock(move.block);
  }
}

void State::restock(const std::string& block) {
  const Block* const found = find_in(blocks_, block);
  if (found == nullptr) return stock_.remove(block);
  const System* const system = find_in(systems_, found->system);
  stock_.put(found->labelled(),
             {.is_usable = found->is_usable() && (system == nullptr || !system->is_found()),
              .is_taken = system != nullptr || found->is_kept() || is_claimed(block)});
}

std::vector<const Block*> State::look_up(const Index& index, const std::string& key) const {
  std::vector<const Block*> found;
  if (const auto* ids = find_in(index, key)) {
    for (const std::string& id : *ids) found.push_back(&blocks_.at(id));
  }
  return found;
}

std::vector<const Block*> State::blocks_of(const std::string& system) const {
  return look_up(by_system_, system);
}

std::vector<const Block*> State::blocks_in_chunk(const std::string& chunk) const {
  return look_up(by_chunk_, chunk);
}

bool State::is_name_taken(const std::string& id) const {
  return systems_.contains(id) || busy_.contains(id) || holders_.contains(id);
}

Job* State::job(const std::string& system, const std::string& id) {
  const auto found = systems_.find(system);
  if (found == systems_.end() || !found->second.jobs.contains(id)) return nullptr;
  return &found->second.jobs.at(id);
}

}  // namespace perdure::fabric
