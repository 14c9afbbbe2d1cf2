#pragma once

#include "training/rows/medium.hpp"

namespace perdure::tables {

/// How many batches after the last committed one may be prepared.
inline constexpr std::uint64_t most_batches_ahead = 3;

struct Bags {
  std::vector<RowId> ids;
  std::vector<std::uint32_t> ends;  ///< As in BagShape. Empty for ids that aren't in bags.
  std::vector<float> weights;       ///< Of each id; empty for ones.

  BagShape shape() const { return {ends, weights.empty() ? nullptr : weights.data()}; }
  bool operator==(const Bags&) const = default;
};

/// What a batch does to one table.
struct TableChange {
  Bags bags;
  /// With a descent, the gradient of each bag's sum. Without, the new values of each id.
  std::vector<float> values;
  std::optional<Descent> descent;
};

struct Change {
  std::vector<TableChange> tables;
  Progress progress;  ///< With dense weights only if they are new.
};

Status check_bags(const TableShape& table, const Bags& bags);
Status check_change(const TableShape& table, const TableChange& change);

/// Does the arithmetic of training where the rows are. What it is given has been checked.
class Engine : public Keeper {
 public:
  /// Starts fetching and logging the rows of a batch that is to come. If they are in bags, it also
  /// sums them early, and corrects the sums for the batches in between, which rounds differently.
  virtual Status prepare(std::size_t table, std::uint64_t batch, Bags bags) = 0;

  // These give what the last commit has left.
  virtual Status lookup(std::size_t table, Ids ids, float* values) = 0;
  virtual Status pool(std::size_t table, const Bags& bags, float* sums) = 0;
  /// Gives whole rows.
  virtual Status scan(std::size_t table, RowId first, std::size_t count, float* rows) = 0;

  /// As Medium::commit.
  virtual Status commit(const Change& change) = 0;
};

}  // namespace perdure::tables
