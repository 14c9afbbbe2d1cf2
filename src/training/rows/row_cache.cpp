#include "training/rows/row_cache.hpp"

#include <algorithm>

#include "training/rows/zeroed.hpp"

namespace perdure::tables {
namespace {

/// Their tags fill a cache line.
constexpr std::size_t ways = 8;
constexpr std::uint64_t one_use = std::uint64_t{1} << 62U;
constexpr std::uint64_t most_uses = 3 * one_use;

std::uint64_t tag_of(RowId id) { return static_cast<std::uint64_t>(id) + 1; }

}  // namespace

RowCache::RowCache(const TableShape& table, double share) : width_(table.row_floats()) {
  if (share >= 1) {
    rows_ = zeroed_array<float>(table.rows * width_);
    return;
  }
  const double bytes = share * static_cast<double>(table.rows * width_ * sizeof(float));
  const std::size_t set_bytes = ways * (width_ * sizeof(float) + sizeof(std::uint64_t));
  sets_ = std::max<std::size_t>(1, static_cast<std::size_t>(bytes) / set_bytes);
  rows_ = zeroed_array<float>(sets_ * ways * width_);
  tags_ = zeroed_array<std::uint64_t>(sets_ * ways);
}

std::size_t RowCache::set_of(RowId id) const {
  return (tag_of(id) * 0x9E3779B97F4A7C15U >> 16U) % sets_ * ways;
}

std::size_t RowCache::find_way(std::size_t set, RowId id) const {
  for (std::size_t way = 0; way < ways; ++way) {
    if (tags_.get()[set + way] % one_use == tag_of(id)) return way;
  }
  return ways;
}

std::size_t RowCache::evict(std::size_t set) {
  std::uint64_t* const tags = tags_.get() + set;
  if (const auto* free = std::find(tags, tags + ways, 0); free != tags + ways) {
    return static_cast<std::size_t>(free - tags);
  }
  for (;; tags[hand_] -= one_use) {
    hand_ = (hand_ + 1) % ways;
    if (tags[hand_] < one_use) return hand_;
  }
}

std::vector<std::size_t> RowCache::get(Ids ids, float* rows) {
  std::vector<std::size_t> misses;
  if (is_whole()) {
    copy_rows({rows, width_}, {rows_.get(), width_, ids.data()}, ids.size(), width_);
    return misses;
  }
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const std::size_t set = set_of(ids[index]);
    const std::size_t way = find_way(set, ids[index]);
    if (way == ways) {
      misses.push_back(index);
      continue;
    }
    if (std::uint64_t& tag = tags_.get()[set + way]; tag < most_uses) tag += one_use;
    std::copy_n(row_at(set + way), width_, rows + index * width_);
  }
  return misses;
}

void RowCache::put(Ids ids, SourceRows rows) {
  if (is_whole()) return copy_rows({rows_.get(), width_, ids.data()}, rows, ids.size(), width_);
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const std::size_t set = set_of(ids[index]);
    std::size_t way = find_way(set, ids[index]);
    if (way == ways) {
      way = evict(set);
      tags_.get()[set + way] = tag_of(ids[index]);
    }
    std::copy_n(rows[index], width_, row_at(set + way));
  }
}

}  // namespace perdure::tables
