#include "checkpoint/client/shard_finder.hpp"

#include <algorithm>

#include "storage/store/find_shard.hpp"

namespace perdure {

ShardFinder::ShardFinder(const Store& store, Group& group, Series series, WriteId write,
                         std::size_t threads)
    : store_(store), group_(group), series_(std::move(series)), write_(write), threads_(threads) {}

Result<Whereabouts> ShardFinder::survey() {
  Status mine;
  for (std::uint64_t rank = group_.rank(); rank < write_.ranks && mine.ok();
       rank += group_.size()) {
    const ShardId shard{series_, write_, static_cast<std::uint32_t>(rank)};
    // A shard that can't be examined counts as there, so that it is reported and not passed over.
    const auto is_on = [&](Role role) { return has_shard(store_, role, shard).value_or(true); };
    if (std::ranges::none_of(store_.roles(), is_on)) mine = missing_shard(store_, shard);
  }
  return Whereabouts{group_.agree(mine)};
}

Result<ShardFinder::Opened> ShardFinder::open(std::span<const std::uint32_t> shards) {
  Opened opened;
  for (const std::uint32_t rank : shards) {
    opened.push_back(without_exceptions([&] {
      return ShardReader::open(store_, {series_, write_, rank}, threads_);
    }));
  }
  return opened;
}

}  // namespace perdure
