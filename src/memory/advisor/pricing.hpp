#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.hpp"

namespace perdure::advisor {

struct Dimm {
  std::uint64_t size = 0;
  double price = 0;
};

struct Market {
  std::vector<Dimm> dimms;
  std::uint32_t slots = 16;  ///< Of a node.
  /// What the workloads, or more of their kind, take on a node while they are all local.
  std::optional<std::uint64_t> node_memory;
  /// That of the DIMM which is cheapest by size, unless it is given. Idle memory costs 0.
  std::optional<double> pool_price_per_gib;
};

/// A node's DIMMs, all of one size.
struct Fitting {
  Dimm dimm;
  std::uint64_t count = 0;

  double price() const { return dimm.price * static_cast<double>(count); }
};

struct Footprint {
  std::uint64_t total = 0;
  std::uint64_t freed = 0;
  std::uint64_t pooled = 0;
};

struct Bill {
  Fitting before;
  Fitting after;
  std::uint64_t pooled = 0;
  double pool_price = 0;

  /// For each node. It is negative where the pool costs more than the DIMMs that it saves.
  double saving() const { return before.price() - after.price() - pool_price; }
};

/// Fails if no DIMM is large enough to fit the memory into the slots.
Result<Bill> price(const Market& market, const Footprint& footprint);

}  // namespace perdure::advisor
