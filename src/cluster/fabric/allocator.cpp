#include "cluster/fabric/allocator.hpp"

#include <algorithm>
#include <tuple>

namespace perdure::fabric {
namespace {

using Lots = std::vector<const Lot*>;

/// What a trial may overlook, to learn why the real one failed.
struct Leave {
  bool use = false;
  bool power = false;
  bool domains = false;
};

/// Fills a wish as far as it can from some lots.
class Trial {
 public:
  Trial(const Stock& stock, const Wish& wish, Leave leave)
      : stock_(stock), wish_(wish), leave_(leave) {}

  /// Returns how many needs are unmet, counting each by the share that it lacks.
  double fill(const Lots& lots) {
    for (const Device* device : wish_.beside) note_domain(*device);
    std::vector<std::pair<const Need*, Lots>> choices;
    for (const Need& need : wish_.needs) {
      Lots& fitting = choices.emplace_back(&need, Lots()).second;
      for (const Lot* lot : lots) {
        if (!pool_of(*lot).empty() && need.matches(lot->sample)) fitting.push_back(lot);
      }
      for (const Lot* lot : fitting) ++wanted_by_[lot];
    }
    // Those with least choice pick first.
    std::ranges::stable_sort(choices, {}, [](const auto& choice) { return choice.second.size(); });
    double lacking = 0;
    for (auto& [need, fitting] : choices) lacking += meet(*need, fitting);
    return lacking;
  }

  Names chosen() const {
    Names ids;
    for (const auto& [lot, count] : taken_) {
      std::copy_n(pool_of(*lot).begin(), count, std::back_inserter(ids));
    }
    std::ranges::sort(ids);
    return ids;
  }

 private:
  const std::set<std::string>& pool_of(const Lot& lot) const {
    return leave_.use ? lot.all : lot.free;
  }

  double meet(const Need& need, Lots& lots) {
    std::ranges::stable_sort(lots, {}, [&](const Lot* lot) {
      const Device& device = lot->sample;
      const Stock::Load& load = stock_.load(device.enclosure);
      return std::tuple(wanted_by_[lot], device.health, !load.enclosure.is_on,
                        device.cores * device.units, device.bytes * device.units, load.taken == 0,
                        lot->free.size());
    });
    std::uint64_t left = need.amount();
    for (const Lot* lot : lots) {
      const std::uint64_t each = need.amount_in(lot->sample);
      while (left > 0 && (each <= left || !need.is_exact) && take(*lot)) {
        left -= std::min(left, each);
      }
    }
    return left == 0 ? 0 : static_cast<double>(left) / static_cast<double>(need.amount());
  }

  bool take(const Lot& lot) {
    const Device& device = lot.sample;
    if (taken_[&lot] == pool_of(lot).size() || !has_power(device)) return false;
    const bool is_barred =
        wish_.avoided.contains(device.domain) || occupied_.contains({device.kind, device.domain});
    if (is_barred && !leave_.domains) return false;
    ++taken_[&lot];
    added_watts_[device.enclosure] += device.watts;
    note_domain(device);
    return true;
  }

  bool has_power(const Device& device) {
    const Stock::Load& load = stock_.load(device.enclosure);
    if (leave_.power || load.enclosure.budget_watts == 0) return true;
    const double others = leave_.use ? 0 : load.taken_watts;
    return load.enclosure.base_watts + others + added_watts_[device.enclosure] + device.watts <=
           load.enclosure.budget_watts;
  }

  void note_domain(const Device& device) {
    if (wish_.spread == Spread::apart) occupied_.emplace(device.kind, device.domain);
  }

  const Stock& stock_;
  const Wish& wish_;
  Leave leave_;
  std::map<const Lot*, std::size_t> taken_;
  std::map<const Lot*, std::size_t> wanted_by_;
  std::map<std::string_view, double> added_watts_;
  std::set<std::pair<std::string_view, std::string_view>> occupied_;
};

bool suits(const Wish& wish, const std::string& zone) {
  return (wish.zone.empty() || wish.zone == zone) &&
         std::ranges::all_of(wish.beside, [&](const Device* device) {
           return std::ranges::count(device->zones, zone) > 0;
         });
}

/// Calls `visit` with each set of lots that a system could be made of, until it returns true.
template <class Visit>
void for_each_site(const Stock& stock, const Wish& wish, Leave leave, Visit visit) {
  std::vector<const Stock::Zone*> zones;
  for (const auto& [name, zone] : stock.zones()) {
    if (suits(wish, name)) zones.push_back(&zone);
  }
  std::ranges::stable_sort(zones, {}, &Stock::Zone::free);
  for (const Stock::Zone* zone : zones) {
    if (zone->free == 0 && !leave.use) continue;
    if (wish.spread != Spread::together || leave.domains) {
      if (visit(zone->lots)) return;
      continue;
    }
    std::map<std::string_view, Lots> domains;
    for (const Lot* lot : zone->lots) domains[lot->sample.domain].push_back(lot);
    for (const auto& [domain, lots] : domains) {
      if ((wish.beside.empty() || wish.beside.front()->domain == domain) && visit(lots)) return;
    }
  }
}

std::optional<Names> find_devices(const Stock& stock, const Wish& wish, Leave leave) {
  std::optional<Names> found;
  for_each_site(stock, wish, leave, [&](const Lots& lots) {
    Trial trial(stock, wish, leave);
    if (trial.fill(lots) == 0) found = trial.chosen();
    return found.has_value();
  });
  return found;
}

Refusal unmet(std::string_view constraint, const std::string& kind, std::string message) {
  Refusal refusal(reason::no_match, std::move(message), {kind});
  refusal.constraint = constraint;
  return refusal;
}

/// Why one need can't be met even alone, if it can't.
std::optional<Refusal> explain_need(const Need& need, const Lots& lots) {
  constexpr std::string_view tests[] = {"kind", "model", "labels", "enclosure", "size"};
  const std::string_view* furthest = tests;
  std::uint64_t all = 0;
  std::uint64_t free = 0;
  for (const Lot* lot : lots) {
    if (lot->all.empty()) continue;
    if (const std::string_view test = need.mismatch(lot->sample); !test.empty()) {
      furthest = std::max(furthest, std::ranges::find(tests, test));
      continue;
    }
    all += lot->all.size() * need.amount_in(lot->sample);
    free += lot->free.size() * need.amount_in(lot->sample);
  }
  const std::string asked = fmt::format("cannot grant {}: ", need.describe());
  if (all == 0) {
    const bool could_be_larger = *furthest == "size" && need.is_exact;
    return unmet(*furthest, need.kind,
                 fmt::format("{}no block in service has that {}{}", asked,
                             *furthest == "labels" ? "label" : *furthest,
                             could_be_larger ? ", and overprovisioning isn't allowed" : ""));
  }
  if (free >= need.amount()) return std::nullopt;
  return unmet(all < need.amount() ? "capacity" : "free", need.kind,
               fmt::format("{}of {} in service, {} free", asked, need.format_amount(all),
                           need.format_amount(free)));
}

Refusal explain(const Stock& stock, const Wish& wish) {
  std::set<const Lot*> distinct;
  for (const auto& [name, zone] : stock.zones())
    distinct.insert(zone.lots.begin(), zone.lots.end());
  const Lots lots(distinct.begin(), distinct.end());
  Names asked;
  for (const Need& need : wish.needs) {
    if (std::optional<Refusal> refusal = explain_need(need, lots)) return *std::move(refusal);
    asked.push_back(need.describe());
  }
  const auto because = [&](std::string_view constraint, std::string_view cause) {
    return unmet(constraint, wish.needs.front().kind,
                 fmt::format("cannot grant {}: {}", listed(asked, " and "), cause));
  };
  if (find_devices(stock, wish, {.power = true})) {
    return because("power", "the free blocks would exceed their enclosures' power budgets");
  }
  const Leave loose{.power = true, .domains = true};
  if (find_devices(stock, wish, loose)) {
    return because("domain", "the free blocks are not in the failure domains that it asks for");
  }
  if (Trial(stock, wish, loose).fill(lots) > 0) {
    return because("free", "the free blocks don't add up to all of that");
  }
  return because("zone", !wish.zone.empty()    ? fmt::format("zone {} lacks them", wish.zone)
                         : wish.beside.empty() ? "no one zone has all of that free"
                                               : "the system's zone lacks them");
}

}  // namespace

std::optional<Names> try_allocate(const Stock& stock, const Wish& wish) {
  return wish.needs.empty() ? Names() : find_devices(stock, wish, {});
}

Answer<Names> allocate(const Stock& stock, const Wish& wish) {
  if (std::optional<Names> found = try_allocate(stock, wish)) return *std::move(found);
  Refusal refusal = explain(stock, wish);
  refusal.may_pass = find_devices(stock, wish, {.use = true}).has_value();
  return refusal;
}

Names hold_back(const Stock& stock, const Wish& wish, bool is_everywhere) {
  Names held;
  std::optional<double> least;
  for_each_site(stock, wish, {.use = true}, [&](const Lots& lots) {
    if (Trial(stock, wish, {.use = true}).fill(lots) > 0) return false;
    Trial trial(stock, wish, {});
    const double lacking = trial.fill(lots);
    if (!is_everywhere && least && *least <= lacking) return false;
    least = lacking;
    if (!is_everywhere) held.clear();
    std::ranges::copy(trial.chosen(), std::back_inserter(held));
    return false;
  });
  return held;
}

Answer<> check_together(const Wish& wish) {
  if (wish.beside.empty()) return {};
  const Device& first = *wish.beside.front();
  if (std::ranges::none_of(first.zones, [&](const auto& zone) { return suits(wish, zone); })) {
    Refusal refusal(reason::zones_differ, wish.zone.empty()
                                              ? "no one zone has all of the system's blocks"
                                              : "not all of the blocks are in zone " + wish.zone);
    refusal.constraint = "zone";
    return refusal;
  }
  std::set<std::pair<std::string_view, std::string_view>> occupied;
  for (const Device* device : wish.beside) {
    const bool is_shared = !occupied.emplace(device->kind, device->domain).second;
    if (wish.avoided.contains(device->domain) || (wish.spread == Spread::apart && is_shared) ||
        (wish.spread == Spread::together && device->domain != first.domain)) {
      return unmet("domain", device->kind,
                   fmt::format("block {} is in failure domain {}, against the system's rule",
                               device->id, device->domain));
    }
  }
  return {};
}

Answer<> check_power(const Stock& stock, const Device& device, double more_watts) {
  const Stock::Load& load = stock.load(device.enclosure);
  const double watts = load.enclosure.base_watts + load.taken_watts + more_watts;
  if (load.enclosure.budget_watts == 0 || watts <= load.enclosure.budget_watts) return {};
  Refusal refusal =
      unmet("power", device.kind,
            fmt::format("with block {}, enclosure {} would draw {:.0f} W of a budget of {:.0f} W",
                        device.id, device.enclosure, watts, load.enclosure.budget_watts));
  refusal.may_pass = true;
  return refusal;
}

}  // namespace perdure::fabric
