#include "cluster/fabric/amendments.hpp"

#include <algorithm>

#include "cluster/fabric/allocator.hpp"

namespace perdure::fabric {
namespace {

void tell_of(Edit& edit, const Block& block, std::string_view text,
             Notice::What what = Notice::What::changed) {
  edit.notices.push_back(
      {Notice::About::block, block.id(), what, fmt::format("block {} {}", block.id(), text)});
}

}  // namespace

void end_reservation(const State& state, Edit& edit, const Reservation& reservation) {
  for (const Names& ids : reservation.blocks) {
    for (const std::string& id : ids) {
      if (const Block* block = find_in(state.blocks(), id)) edit.of(*block).reservation.clear();
    }
  }
  edit.reservations[reservation.id].reset();
}

Answer<> begin_drain(const State& state, Edit& edit, const Block& block, const Drain& drain) {
  if (const System* system = find_in(state.systems(), block.system)) {
    PERDURE_TRY(check_owner(*system, {.is_privileged = true}));
  }
  Block& changed = edit.of(block);
  changed.duty = Duty::draining;
  changed.drain = drain;
  changed.note.clear();
  if (block.system.empty() && !state.is_claimed(block.id())) {
    finish_drain(edit, changed);
  } else {
    tell_of(edit, block, "is being drained");
  }
  return {};
}

void finish_drain(Edit& edit, Block& block) {
  block.duty = Duty::drained;
  block.note.clear();
  block.chunk.clear();
  tell_of(edit, block, block.drain.retires ? "is retired" : "is drained");
}

Answer<> return_to_service(const State& state, Edit& edit, const Block& block, std::string note) {
  if (block.duty == Duty::active) return {};
  if (state.is_claimed(block.id()) && note.empty()) {
    return Refusal(reason::block_in_use, fmt::format("block {} is being swapped", block.id()),
                   {block.id()});
  }
  tell_of(edit, block, note.empty() ? "is back in service" : "could not be drained: " + note,
          note.empty() ? Notice::What::changed : Notice::What::warning);
  Block& changed = edit.of(block);
  changed.duty = Duty::active;
  changed.drain = {};
  changed.note = std::move(note);
  return {};
}

Answer<> import_system(const State& state, Edit& edit, const System& system,
                       const std::string& owner) {
  if (!system.is_found()) {
    return Refusal(reason::in_use,
                   fmt::format("system {} belongs to {} already", system.id, system.owner));
  }
  System& imported = edit.of(system);
  imported.owner = owner;
  imported.profile.occupant = "whatever ran on it when it was imported";
  // They become part of the stock.
  for (const Block* block : state.blocks_of(system.id)) edit.of(*block);
  edit.notices.push_back({Notice::About::system, system.id, Notice::What::changed,
                          fmt::format("system {} is imported for {}", system.id, owner)});
  return {};
}

Answer<> make_chunk(const State& state, Edit& edit, const Chunk& chunk, std::uint64_t bytes,
                    const Quota& quota) {
  const Need need{.kind = kind::memory, .total_bytes = bytes, .enclosure = chunk.enclosure};
  PERDURE_ASSIGN(const Names ids, allocate(state.stock(), {{need}}));
  PERDURE_TRY(check_quota(state, chunk.client, quota, ids, {}, 0));
  for (const std::string& id : ids) edit.of(state.blocks().at(id)).chunk = chunk.id;
  edit.chunks[chunk.id] = chunk;
  return {};
}

Answer<> remove_chunk(const State& state, Edit& edit, const Chunk& chunk) {
  for (const Block* block : state.blocks_in_chunk(chunk.id)) {
    if (!block->system.empty() || state.is_claimed(block->id())) {
      return Refusal(reason::in_use, "the chunk is connected; delete its connection first");
    }
    edit.of(*block).chunk.clear();
  }
  edit.chunks[chunk.id].reset();
  return {};
}

Result<Edit> forget_other_fabrics(const State& state, const Names& fabrics) {
  const auto is_other = [&](const std::string& name) {
    return std::ranges::count(fabrics, name) == 0;
  };
  Edit edit;
  for (const auto& [id, block] : state.blocks()) {
    if (!is_other(block.fabric)) continue;
    const System* const system = find_in(state.systems(), block.system);
    if ((system && !system->is_found()) || block.is_kept() || state.is_claimed(id)) {
      return make_error(ErrorKind::mismatch,
                        "block {} of fabric {} is in use, and there is no driver of that name; "
                        "give the same drivers as before, or another folder for the state",
                        id, block.fabric);
    }
    edit.blocks[id].reset();
  }
  for (const auto& [id, system] : state.systems()) {
    if (is_other(system.fabric)) edit.systems[id].reset();
  }
  for (const auto& [id, housing] : state.housings()) {
    if (is_other(housing.fabric)) edit.housings[id].reset();
  }
  return edit;
}

}  // namespace perdure::fabric
