#pragma once

// What a client asks of the engine in a pool. A request is a Call, its fields, and a hash of both.
// An answer has a hash of its data, and then its own fields.

#include <deque>

#include "training/tables/engine.hpp"

namespace perdure::tables {

/// The numbers cross the network, so new ones go at the end.
enum class Call : std::uint8_t {
  open,   ///< A layout → the layout, whether it is new, the progress, the dense weights' size.
  dense,  ///< An offset, a size → those bytes.
  fill,   ///< A table, a first row, a count, floats.
  establish,   ///< A progress.
  prepare,     ///< A table, a batch, bags.
  lookup,      ///< A table, bags → values.
  pool,        ///< A table, bags → sums.
  scan,        ///< A table, a first row, a count → rows.
  commit,      ///< A progress, and for each table bags, floats and a descent.
  statistics,  ///< → statistics.
};

void encode(Encoder& out, std::span<const float> values);
std::vector<float> decode_floats(Decoder& in);
void encode(Encoder& out, const std::optional<Descent>& descent);
std::optional<Descent> decode_descent(Decoder& in);
void encode(Encoder& out, const Statistics& statistics);
Statistics decode_statistics(Decoder& in);

/// A batch has the same ids when it is prepared, pooled and committed. So both ends remember the
/// last few lists of a table, and those cross the link as a hash.
class RecentIds {
 public:
  void encode(Encoder& out, const TableShape& table, const Bags& bags);
  /// `not_found` for a hash that it doesn't know. See `in` for anything else.
  Result<Bags> decode(Decoder& in, const TableShape& table);

 private:
  struct Known {
    Hash hash;
    std::vector<RowId> ids;  ///< Only where they are decoded.
  };

  const Known* find(const Hash& hash) const;
  void remember(Known known);

  std::deque<Known> known_;
};

}  // namespace perdure::tables
