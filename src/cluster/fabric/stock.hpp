#pragma once

#include <set>
#include <unordered_map>

#include "cluster/fabric/device.hpp"

namespace perdure::fabric {

/// Devices that are interchangeable.
struct Lot {
  Device sample;
  std::set<std::string> all;
  std::set<std::string> free;
};

/// The devices that can be allocated, indexed so that a choice looks at lots and not at each one.
class Stock {
 public:
  struct Zone {
    std::vector<const Lot*> lots;
    std::size_t free = 0;
  };
  struct Standing {
    bool is_usable = true;  ///< It is free, or may become so.
    bool is_taken = false;  ///< It draws power, or is about to.
  };
  struct Load {
    Enclosure enclosure;
    double taken_watts = 0;
    std::size_t taken = 0;

    double watts() const { return enclosure.is_on ? enclosure.base_watts + taken_watts : 0; }
  };

  Stock() = default;
  Stock(const Stock&) = delete;
  Stock& operator=(const Stock&) = delete;

  void put(const Device& device, Standing standing);
  /// Of a device that has been put.
  void set_taken(const std::string& id, bool is_taken);
  void remove(const std::string& id);
  void put(const Enclosure& enclosure) { loads_[enclosure.id].enclosure = enclosure; }

  bool is_free(const std::string& id) const;
  const std::map<std::string, Zone>& zones() const { return zones_; }
  const Load& load(const std::string& enclosure) const;

 private:
  struct Entry {
    Lot* lot = nullptr;
    Standing standing;
  };

  void count(const std::string& id, const Entry& entry, bool is_added);

  std::map<std::string, Lot> lots_;
  std::unordered_map<std::string, Entry> entries_;
  std::map<std::string, Zone> zones_;
  std::unordered_map<std::string, Load> loads_;
};

}  // namespace perdure::fabric
