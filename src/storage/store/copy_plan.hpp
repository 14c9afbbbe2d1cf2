#pragma once

// Where the writes of one store's series go among those of another's. No I/O.

#include <map>
#include <set>
#include <span>
#include <vector>

#include "storage/store/catalogue.hpp"

namespace perdure {

/// What a store has of one series.
struct SeriesFacts {
  std::vector<CatalogueEntry> entries;
  std::set<Attempt> attempts;  ///< Also those of which only leftovers, holds or prints remain.
  std::set<Attempt> running;
};

struct CopyStep {
  CatalogueEntry from;
  WriteId to;  ///< It differs from the source's in its generation at most.
  bool is_there = false;
  bool is_hidden = false;  ///< The destination has a later write of that number.
};

struct CopyPlan {
  std::vector<CopyStep> steps;
  /// Complete versions of the destination, from attempts that the source knows nothing of.
  std::vector<WriteId> foreign;
  /// Those of them whose number a step takes, or that don't precede a step by their generation.
  std::vector<WriteId> in_the_way;
  bool overtakes_a_job = false;  ///< A running job's later versions would count as older.
  /// What each of the source's attempts has at the destination, by its id.
  std::map<std::uint64_t, std::uint64_t> generations;
};

/// An attempt that the destination has keeps its place there, and others keep their order around
/// it. Those after the last such go after all that the destination has. `chosen` is oldest first.
CopyPlan plan_copy(std::span<const CatalogueEntry> chosen, const SeriesFacts& source,
                   const SeriesFacts& destination);

}  // namespace perdure
