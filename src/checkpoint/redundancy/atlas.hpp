#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "checkpoint/redundancy/inventory.hpp"
#include "checkpoint/redundancy/recipe.hpp"

namespace perdure {

/// Where the shards and the parity of one write are, and what can be had from them. No I/O. Making
/// it takes time in proportion to the shards, and a question about one takes no longer for them.
class Atlas {
 public:
  /// A node's number, or this.
  using Place = std::uint32_t;
  static constexpr Place shared_tier = UINT32_MAX;

  explicit Atlas(std::uint32_t shards) : places_(shards), stripes_of_(shards) {}

  void add(Place place, const Inventory& inventory);

  /// The nodes that have a shard, and `shared_tier` if that is known to.
  const std::vector<Place>& places_of(std::uint32_t shard) const { return places_[shard]; }
  bool has(Place place, std::uint32_t shard) const;
  bool has(Place place, const ParityName& file) const { return files_.contains({place, file}); }
  bool has_parity() const { return !stripes_.empty(); }
  /// Whether any node has anything.
  bool is_on_nodes() const { return is_on_nodes_; }

  /// The shards that are nowhere, and can't be rebuilt.
  std::vector<std::uint32_t> lost() const;
  /// Whether a record says that the write was complete, or parity is of every shard that is
  /// missing.
  bool was_complete() const;

  /// The servers of another node, or none if it can't be reached.
  using AddressBook = std::function<Addresses(Place)>;
  /// For a reader at `reader`, which looks at its own and the shared tiers by itself.
  Recipe recipe(std::uint32_t shard, Place reader, const AddressBook& book) const;

 private:
  struct Row {
    std::uint32_t row;
    Place place;
    ParityName file;
    std::uint32_t number;
  };
  struct Stripe {
    std::vector<Segment> segments;
    std::vector<Row> rows;
  };

  /// With `spares_shared`, none that would have to read a shared tier.
  std::vector<StripeRecipe> stripes_for(std::uint32_t shard, Place reader, const AddressBook& book,
                                        bool spares_shared) const;

  std::vector<std::vector<Place>> places_;
  std::map<std::string, Stripe> stripes_;  ///< By their encoded segments.
  std::vector<std::vector<const Stripe*>> stripes_of_;
  std::set<std::pair<Place, ParityName>> files_;
  bool recorded_ = false;
  bool is_on_nodes_ = false;
};

}  // namespace perdure
