#include "checkpoint/redundancy/inventory.hpp"

#include "storage/store/listing.hpp"
#include "storage/store/records.hpp"

namespace perdure {

void Inventory::add_parity(const Store& store, Role role, const Series& series,
                           const WriteId& write) {
  for (const TierEntry& entry : store.tier(role).list(write_folder(series, write)).value_or({})) {
    const std::optional<ParityName> name = parse_parity_file(entry.name);
    recorded |= !name && is_redundancy_file(entry.name);
    if (!name) continue;
    const auto file = ParityFile::open(store, role, {series, write, *name});
    for (std::uint32_t number = 0; file.ok() && number < (*file)->pieces().size(); ++number) {
      pieces.push_back({*name, number, (*file)->pieces()[number]});
    }
  }
}

Inventory take_inventory(const Store& store, const Series& series, const WriteId& write) {
  Inventory inventory;
  std::set<std::uint32_t> shards;
  for (const Role role : store.roles()) {
    if (store.is_shared(role)) continue;
    std::set<std::uint32_t> here = list_shards(store.tier(role), series, write).value_or({});
    if (!here.empty() && is_retired(store.tier(role), series, write)) continue;
    shards.merge(here);
    inventory.add_parity(store, role, series, write);
  }
  inventory.shards.assign(shards.begin(), shards.end());
  return inventory;
}

void encode(Encoder& out, const Inventory& inventory) {
  out.number(inventory.shards.size());
  for (const std::uint32_t shard : inventory.shards) out.number(shard);
  out.number(inventory.pieces.size());
  for (const auto& [file, number, piece] : inventory.pieces) {
    out.number(file.holder);
    out.fixed64(file.layout);
    out.number(number);
    encode(out, piece);
  }
  out.number(inventory.recorded ? 1 : 0);
}

Inventory decode_inventory(Decoder& in) {
  Inventory inventory;
  inventory.shards.resize(in.count());
  for (std::uint32_t& shard : inventory.shards) shard = in.number32();
  inventory.pieces.resize(in.count());
  for (Inventory::HeldPiece& held : inventory.pieces) {
    held = {{in.number32(), in.fixed64()}, in.number32(), decode_parity_piece(in)};
  }
  inventory.recorded = in.number(1) != 0;
  return inventory;
}

}  // namespace perdure
