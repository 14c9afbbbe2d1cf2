#include "memory/pool/free_list.hpp"

namespace perdure::pool {

void FreeList::add(Extent extent) {
  if (extent.size == 0) return;
  size_ += extent.size;
  auto next = sizes_.lower_bound(extent.offset);
  if (next != sizes_.end() && next->first == extent.end()) {
    extent.size += next->second;
    next = sizes_.erase(next);
  }
  if (next != sizes_.begin()) {
    const auto before = std::prev(next);
    if (before->first + before->second == extent.offset) {
      before->second += extent.size;
      return;
    }
  }
  sizes_.emplace_hint(next, extent.offset, extent.size);
}

Extent FreeList::take_from(Sizes::iterator where, std::uint64_t most) {
  const Extent taken{where->first, std::min(most, where->second)};
  auto node = sizes_.extract(where);
  node.key() += taken.size;
  node.mapped() -= taken.size;
  if (node.mapped() > 0) sizes_.insert(std::move(node));
  size_ -= taken.size;
  return taken;
}

std::vector<Extent> FreeList::take(std::uint64_t size) {
  const auto fit =
      std::ranges::find_if(sizes_, [&](const auto& one) { return one.second >= size; });
  if (fit != sizes_.end()) return {take_from(fit, size)};
  std::vector<Extent> taken;
  for (; size > 0; size -= taken.back().size) taken.push_back(take_lowest(size));
  return taken;
}

Extent FreeList::take_lowest(std::uint64_t most) { return take_from(sizes_.begin(), most); }

Extent FreeList::take_highest(std::uint64_t most) {
  const auto last = std::prev(sizes_.end());
  const std::uint64_t size = std::min(most, last->second);
  last->second -= size;
  const Extent taken{last->first + last->second, size};
  if (last->second == 0) sizes_.erase(last);
  size_ -= size;
  return taken;
}

}  // namespace perdure::pool
