#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "analysis/profile/profile.hpp"
#include "analysis/stagger/workload.hpp"

namespace perdure::stagger {

/// Whether such calls move a file's bytes through the cache. MPI-IO's show again as POSIX's.
bool moves_data(const Operation& operation);

/// The files that a set of runs use, and how much.
struct FileCensus {
  std::map<std::string, std::uint64_t> sizes;  ///< By path, as far as any run went.
  double moved_bytes = 0;

  /// Leaves out pipes, devices and the like.
  void add(const RunSummary& run);
};

/// Lays all files end to end, and cuts them into cells. One byte of each cell, picked at random,
/// stands for all of it: a call touches the cell if it covers that byte. So a stream, scattered
/// records and a million small files all keep their volume and their reuse, at a bounded cost.
class CellMap {
 public:
  struct Stretch {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
  };

  CellMap(const FileCensus& census, double cache_bytes);

  std::uint64_t cell_bytes() const { return cell_bytes_; }
  /// How many have been touched.
  std::size_t count() const { return ids_.size(); }
  /// Empty for a file that the census left out.
  Stretch place_of(const std::string& path) const;
  /// Calls `visit` with each cell that `bytes` touch, and with how far into them that is.
  void each_cell(Stretch bytes, const std::function<void(CellId, std::uint64_t)>& visit);

 private:
  std::uint64_t cell_bytes_;
  std::unordered_map<std::string, Stretch> places_;
  std::unordered_map<std::uint64_t, CellId> ids_;
};

}  // namespace perdure::stagger
