#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "storage/store/store.hpp"

namespace perdure {

/// A rank's slots in a RAM scratch that keeps every version, once they are plain files that nobody
/// has open. They count against its budget, and the oldest give way when that runs out.
class KeptSlots {
 public:
  /// Takes on this rank's share of what earlier jobs left of a series. Acts once for each series,
  /// and returns how many bytes that added.
  std::uint64_t inherit(const Store& store, const Series& series, std::uint32_t rank_on_node,
                        std::uint32_t ranks_on_node);
  void add(const ShardId& shard, std::uint64_t size);
  void supersede(const Series& series, const WriteId& complete);
  /// The write is never handed over, and supersedes nothing.
  void pass_over(const Series& series, const WriteId& write);
  void forget(const Series& series);

  std::uint64_t bytes() const { return bytes_; }
  /// Hands over the oldest slot whose version is superseded, for deletion. What makes an earlier
  /// job's series survive a lost node goes last, and only `in_need`, until supersede is called.
  std::optional<ShardId> take_oldest(bool in_need);

 private:
  struct Shelf {
    std::map<std::pair<WriteId, std::uint32_t>, std::uint64_t> sizes;  ///< By write and rank.
    std::set<WriteId> complete;                                        ///< The last few.
    std::set<WriteId>
        redundant;  ///< The newest that is recorded as such, and later ones with parity.
    bool inherited = false;
  };

  std::optional<ShardId> find_oldest(bool spare_redundant) const;

  std::map<Series, Shelf> shelves_;
  std::uint64_t bytes_ = 0;
};

}  // namespace perdure
