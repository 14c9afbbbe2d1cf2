#pragma once

#include <vector>

#include "checkpoint/redundancy/parity_file.hpp"

namespace perdure {

/// What some tiers have of one write.
struct Inventory {
  struct HeldPiece {
    ParityName file;
    std::uint32_t number = 0;  ///< Its place in the file.
    ParityPiece piece;
  };

  std::vector<std::uint32_t> shards;
  std::vector<HeldPiece> pieces;
  bool recorded = false;  ///< As redundant.

  /// Adds a tier's parity and record. What can't be read is as good as lost.
  void add_parity(const Store& store, Role role, const Series& series, const WriteId& write);
};

/// Of this node's own tiers.
Inventory take_inventory(const Store& store, const Series& series, const WriteId& write);

void encode(Encoder& out, const Inventory& inventory);
Inventory decode_inventory(Decoder& in);

}  // namespace perdure
