#pragma once

// Chooses devices. It is greedy: the fullest zone that will do, enclosures that are on already,
// and the smallest devices, so that whole zones and large devices stay free.

#include <optional>

#include "cluster/fabric/need.hpp"
#include "cluster/fabric/refusal.hpp"
#include "cluster/fabric/stock.hpp"

namespace perdure::fabric {

struct Wish {
  std::vector<Need> needs;
  std::vector<const Device*> beside;  ///< What the system has besides.
  std::string zone;
  Spread spread = Spread::any;
  std::set<std::string> avoided;  ///< Failure domains.
};

/// All that is needed, or a refusal that names the constraint.
Answer<Names> allocate(const Stock& stock, const Wish& wish);
/// The same, without the work of explaining.
std::optional<Names> try_allocate(const Stock& stock, const Wish& wish);

/// The free devices to keep from later requests, so that a waiting one gets its turn: in the zone
/// where it lacks least, or in each where it could fit.
Names hold_back(const Stock& stock, const Wish& wish, bool is_everywhere);

/// Whether the devices in `wish.beside` keep to its zone and failure domains.
Answer<> check_together(const Wish& wish);
/// Whether its enclosure can power what is taken, and that much more.
Answer<> check_power(const Stock& stock, const Device& device, double more_watts = 0);

}  // namespace perdure::fabric
