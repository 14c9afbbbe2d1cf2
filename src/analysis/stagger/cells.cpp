#include "analysis/stagger/cells.hpp"

#include <algorithm>
#include <array>

namespace perdure::stagger {
namespace {

/// Enough to tell to a fraction of a percent whether data fits in the cache.
constexpr double cells_in_cache = 512;
/// Of all jobs together. It bounds the time of one simulation.
constexpr double most_touches = 100'000;
/// A sparse or damaged trace may claim any size.
constexpr std::int64_t largest_file = std::int64_t{1} << 50;

bool is_stored(std::string_view path) {
  constexpr std::array others{
      "/dev/", "/proc/", "/sys/", "/memfd:", "<", "pipe:", "socket:", "anon_inode:"};
  return std::ranges::none_of(others, [&](const char* start) { return path.starts_with(start); });
}

std::uint64_t scrambled(std::uint64_t number) {
  for (int round = 0; round < 3; ++round) number = (number ^ (number >> 31U)) * 0x9e3779b97f4a7c15U;
  return number ^ (number >> 31U);
}

}  // namespace

bool moves_data(const Operation& operation) {
  return (operation.layer == Layer::posix || operation.layer == Layer::stdio) &&
         (operation.effect == Effect::read || operation.effect == Effect::write);
}

void FileCensus::add(const RunSummary& run) {
  for (const EventTotal& total : run.totals) {
    if (total.file == no_id || total.operation == no_id || total.bytes <= 0) continue;
    const std::string& path = run.files[total.file];
    if (!moves_data(run.operations[total.operation]) || !is_stored(path)) continue;
    const std::int64_t reach =
        std::min(total.extent > 0 ? total.extent : total.bytes, largest_file);
    std::uint64_t& size = sizes[path];
    size = std::max(size, static_cast<std::uint64_t>(reach));
    moved_bytes += static_cast<double>(total.bytes);
  }
}

CellMap::CellMap(const FileCensus& census, double cache_bytes) {
  std::uint64_t end = 0;
  for (const auto& [path, size] : census.sizes) {
    places_[path] = {end, size};
    end += size;
  }
  const double finest = std::min(cache_bytes, census.moved_bytes) / cells_in_cache;
  cell_bytes_ = static_cast<std::uint64_t>(
      std::clamp(std::max(finest, census.moved_bytes / most_touches), 1.0, 0x1p62));
}

CellMap::Stretch CellMap::place_of(const std::string& path) const {
  const auto found = places_.find(path);
  return found == places_.end() ? Stretch{} : found->second;
}

void CellMap::each_cell(Stretch bytes, const std::function<void(CellId, std::uint64_t)>& visit) {
  if (bytes.size == 0) return;
  const std::uint64_t last = (bytes.start + bytes.size - 1) / cell_bytes_;
  for (std::uint64_t cell = bytes.start / cell_bytes_; cell <= last; ++cell) {
    // Before the stretch, this wraps round to a large number.
    const std::uint64_t into = cell * cell_bytes_ + scrambled(cell + 1) % cell_bytes_ - bytes.start;
    if (into >= bytes.size) continue;
    visit(ids_.try_emplace(cell, static_cast<CellId>(ids_.size())).first->second, into);
  }
}

}  // namespace perdure::stagger
