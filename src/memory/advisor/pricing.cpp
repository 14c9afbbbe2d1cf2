#include "memory/advisor/pricing.hpp"

#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "base/units.hpp"

namespace perdure::advisor {
namespace {

Result<Fitting> cheapest_fitting(const Market& market, std::uint64_t bytes) {
  std::optional<Fitting> best;
  for (const Dimm& dimm : market.dimms) {
    const Fitting fitting{dimm, bytes / dimm.size + (bytes % dimm.size == 0 ? 0 : 1)};
    if (fitting.count <= market.slots && (!best || fitting.price() < best->price())) best = fitting;
  }
  if (best) return *best;
  return make_error(ErrorKind::invalid_argument,
                    "{} doesn't fit into {} slots with any of the DIMMs; give a larger one's price",
                    format_size(bytes), market.slots);
}

double gibibytes(std::uint64_t bytes) { return static_cast<double>(bytes) / gib; }

}  // namespace

Result<Bill> price(const Market& market, const Footprint& footprint) {
  const std::uint64_t memory = market.node_memory.value_or(footprint.total);
  const auto scaled = [&](std::uint64_t bytes) {
    return static_cast<std::uint64_t>(std::round(
        static_cast<long double>(bytes) / std::max<std::uint64_t>(1, footprint.total) * memory));
  };
  Bill bill{.pooled = scaled(footprint.pooled)};
  PERDURE_ASSIGN(bill.before, cheapest_fitting(market, memory));
  PERDURE_ASSIGN(bill.after, cheapest_fitting(market, memory - scaled(footprint.freed)));
  const auto by_size = [](const Dimm& dimm) { return dimm.price / gibibytes(dimm.size); };
  const double cheapest = by_size(std::ranges::min(market.dimms, {}, by_size));
  bill.pool_price = gibibytes(bill.pooled) * market.pool_price_per_gib.value_or(cheapest);
  return bill;
}

}  // namespace perdure::advisor
