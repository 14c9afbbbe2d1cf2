#include "storage/store/reuse.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {
namespace {

/// A smaller chunk costs about as much to refer to as to write, and would keep its pack alive.
constexpr std::uint32_t least_reused_chunk = 512;
/// Opening a pack is mostly waiting, on a shared tier.
constexpr std::size_t packs_opened_per_thread = 16;
constexpr std::size_t most_opening_threads = 8;

std::unique_ptr<ShardCopy> open_base(const Store& store, Role role, const ShardId& shard,
                                     Holds& holds) {
  if (!has_shard(store, role, shard, Lookup::frugal).value_or(false) ||
      !holds.hold_for_building(role, shard.series, shard.write)) {
    return nullptr;
  }
  // Without a record, its writer may have died between naming the pack and syncing the name.
  Tier& tier = store.tier(role);
  if (!tier.exists(record_key(shard.series, shard.write, Record::commit)).value_or(false) &&
      !tier.settle(write_folder(shard.series, shard.write)).ok()) {
    return nullptr;
  }
  auto copy = ShardCopy::open(store, role, shard);
  return copy.ok() ? *std::move(copy) : nullptr;
}

std::unique_ptr<ShardCopy> choose_base(const Store& store, Role role, const ShardId& shard,
                                       std::span<const WriteId> candidates, Holds& holds) {
  const auto try_write = [&](const WriteId& write) -> std::unique_ptr<ShardCopy> {
    if (write >= shard.write || shard.rank >= write.ranks) return nullptr;
    return open_base(store, role, {shard.series, write, shard.rank}, holds);
  };
  for (const WriteId& write : candidates) {
    if (auto base = try_write(write)) return base;
  }
  // The job knows what the persistent tier had at the start, but not what the others had.
  if (role == Role::persistent) return nullptr;
  const auto newest = list_writes(store.tier(role), shard.series).value_or({}).newest_committed();
  return newest ? try_write(*newest) : nullptr;
}

/// Checks that a pack is there, and follows its chunks if it has been repacked.
void refresh(Tier& tier, const Series& series, PackRef& pack, std::vector<Chunk>& chunks) {
  const auto reader = PackReader::open(tier, pack_key(series, pack.name));
  if (!reader.ok()) return chunks.clear();
  if (std::exchange(pack.size, (*reader)->size()) == (*reader)->size()) return;
  for (Chunk& chunk : chunks) {
    const Result<Chunk> moved = (*reader)->locate(key_of(chunk));
    if (!moved.ok()) return chunks.clear();
    chunk = *moved;
  }
}

}  // namespace

bool is_too_old(const PackRef& pack, WallTime now, Duration max_age) {
  const std::uint64_t now_s = unix_seconds(now);
  return max_age > Duration::zero() && now_s > pack.written_unix_s &&
         static_cast<double>(now_s - pack.written_unix_s) >= to_seconds(max_age);
}

ReusableChunks ReusableChunks::gather(const Store& store, Role role, const Manifest& writing,
                                      std::span<const WriteId> candidates, Holds& holds) {
  ReusableChunks found;
  const Series& series = writing.shard.series;
  const std::unique_ptr<ShardCopy> base =
      choose_base(store, role, writing.shard, candidates, holds);
  if (!base || base->manifest().transforms != writing.transforms) return found;
  Tier& tier = store.tier(role);
  const auto damaged = list_damaged_packs(tier, series);
  if (!damaged.ok()) return found;

  std::vector<std::vector<Chunk>> by_pack(base->manifest().packs.size() + 1);
  for (const Chunk& chunk : base->manifest().chunks) {
    if (!chunk.is_zero() && chunk.raw_size >= least_reused_chunk)
      by_pack[chunk.pack].push_back(chunk);
  }
  for (std::uint32_t number = 0; number < by_pack.size(); ++number) {
    const PackRef& pack = found.packs_.emplace_back(base->pack(number));
    if (damaged->contains(pack.name) ||
        is_too_old(pack, writing.written, store.address().policy.max_chunk_age)) {
      by_pack[number].clear();
    }
  }
  const Status refreshed = parallel_for(
      by_pack.size(),
      std::clamp<std::size_t>(by_pack.size() / packs_opened_per_thread, 1, most_opening_threads),
      [&](std::size_t number, std::size_t /*thread*/) {
        if (number > 0 && !by_pack[number].empty()) {
          refresh(tier, series, found.packs_[number], by_pack[number]);
        }
        return Status{};
      });
  if (!refreshed.ok()) return {};

  for (std::uint32_t number = 0; number < by_pack.size(); ++number) {
    for (Chunk& chunk : by_pack[number]) {
      chunk.pack = number + 1;
      found.chunks_.try_emplace(key_of(chunk), chunk);
    }
  }
  found.tier_ = &tier;
  found.series_ = series;
  found.base_ = base->manifest().shard.write;
  return found;
}

std::optional<Chunk> ReusableChunks::find(const ChunkKey& key) const {
  const auto found = chunks_.find(key);
  return found == chunks_.end() ? std::nullopt : std::optional(found->second);
}

Status ReusableChunks::check_base() const {
  if (chunks_.empty()) return {};
  // A deletion's mark goes last, so one of the two shows it.
  const std::string pack = pack_key(series_, packs_.front().name);
  PERDURE_ASSIGN(const bool marked, tier_->exists(record_key(series_, base_, Record::mark)));
  PERDURE_ASSIGN(const bool there, tier_->exists(pack));
  if (there && !marked) return {};
  const std::string path = tier_->locate(pack);
  return Error{ErrorKind::busy, fmt::format("{}, which it builds on, was deleted meanwhile", path),
               path};
}

}  // namespace perdure
