#include "checkpoint/elastic/stored_version.hpp"

#include <algorithm>

#include "base/host.hpp"
#include "checkpoint/elastic/fit.hpp"
#include "checkpoint/elastic/planner.hpp"

namespace perdure {
namespace {

/// Larger regions that are the same for all ranks are broadcast only when they are restored.
constexpr std::uint64_t largest_fetched_unasked = mib;
/// Chunks that are kept between their check and their copy take this part of a node's free memory.
constexpr std::uint64_t headroom_per_kept_byte = 4;

Result<Hash> digest_of(ShardReader& reader, const StoredRegion& region) {
  std::vector<Hash> hashes;
  Bytes buffer;
  for (std::size_t index = region.first_chunk; hashes.size() < region.chunk_count; ++index) {
    // The job may have died before its slot was hashed.
    if (reader.manifest().chunks[index].raw_hash == Hash{}) {
      PERDURE_ASSIGN(const ByteView bytes, reader.read_chunk(index, buffer));
      hashes.push_back(hash_bytes(bytes));
    } else {
      hashes.push_back(reader.manifest().chunks[index].raw_hash);
    }
  }
  return hash_bytes(std::as_bytes(std::span(hashes)));
}

Status add_holdings(ShardReader& reader, std::vector<Holding>& holdings) {
  for (const StoredRegion& region : reader.manifest().regions) {
    if (region.info->kind == RegionKind::file) continue;
    Holding holding{reader.manifest().shard.rank, region.info};
    if (!region.info->is_box() && region.info->distribution != Distribution::list) {
      PERDURE_ASSIGN(holding.digest, digest_of(reader, region));
    }
    holdings.push_back(std::move(holding));
  }
  return {};
}

/// Collective.
Result<bool> holds_on_all(Group& group, bool holds) {
  std::uint64_t all = holds ? 1 : 0;
  PERDURE_TRY(group.reduce({&all, 1}, Reduce::minimum));
  return all == 1;
}

}  // namespace

Status StoredVersion::inspect() {
  if (shards_.has_same_ranks()) {
    bool stands_alone = true;
    PERDURE_TRY(shards_.for_each(shards_.dealt(), [&](ShardReader& own) {
      for (const StoredRegion& region : own.manifest().regions) {
        stands_alone = stands_alone && region.info->distribution == Distribution::per_rank;
        show(region.info);
      }
      return own.check();
    }));
    is_checked_ = true;
    PERDURE_ASSIGN(const bool is_all, holds_on_all(group_, stands_alone));
    if (is_all) return {};
  }
  PERDURE_TRY(take_census(/*check_chunks=*/!is_checked_));
  is_checked_ = true;
  PERDURE_ASSIGN(const RankPlan views,
                 deal_plans([&] { return plan_views(*census_, group_.size()); }));
  for (const Grant& view : views.grants) show(view.info);
  return fetch_small(views.grants);
}

void StoredVersion::show(SharedInfo region) {
  const auto [place, is_new] = by_name_.try_emplace(region->name, regions_.size());
  if (is_new) regions_.emplace_back();
  regions_[place->second] = std::move(region);
}

SharedInfo StoredVersion::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : regions_[found->second];
}

Status StoredVersion::fetch_small(const std::vector<Grant>& views) {
  std::vector<Wish> wishes;
  std::vector<std::byte*> buffers;
  PERDURE_TRY(group_.agree(without_exceptions([&] {
    for (const Grant& view : views) {
      if (!view.is_common || view.info->size_bytes() > largest_fetched_unasked) continue;
      auto info = std::make_shared<RegionInfo>(*view.info);
      info->distribution = Distribution::replicated;
      buffers.push_back(small_.try_emplace(info->name, info->size_bytes()).first->second.data());
      wishes.push_back({std::move(info)});
    }
    return Status{};
  })));
  if (wishes.empty()) return {};
  PERDURE_ASSIGN(const auto transfer, prepare(wishes));
  return transfer->fill(buffers);
}

Status StoredVersion::take_census(bool check_chunks) {
  if (has_census_) return {};
  std::vector<Holding> mine;
  PERDURE_TRY(shards_.for_each(shards_.dealt(), [&](ShardReader& reader) {
    const Status checked = check_chunks ? reader.check() : Status{};
    return checked.ok() ? add_holdings(reader, mine) : checked;
  }));
  PERDURE_ASSIGN(const std::vector<Bytes> gathered, group_.gather(encode(mine)));
  PERDURE_TRY(group_.agree(without_exceptions([&]() -> Status {
    std::vector<Holding> all;
    for (const Bytes& message : gathered) {
      PERDURE_ASSIGN(std::vector<Holding> theirs, decode_holdings(message));
      std::ranges::move(theirs, std::back_inserter(all));
    }
    census_.emplace(write().ranks, std::move(all));
    return {};
  })));
  has_census_ = true;
  return {};
}

Result<RankPlan> StoredVersion::deal_plans(
    const std::function<Result<std::vector<RankPlan>>()>& make) {
  std::vector<Bytes> messages;
  const Status made = without_exceptions([&]() -> Status {
    if (group_.rank() != 0) return {};
    PERDURE_ASSIGN(std::vector<RankPlan> plans, make());
    for (RankPlan& plan : plans) messages.push_back(encode(std::exchange(plan, {})));
    return {};
  });
  if (!made.ok()) messages.assign(group_.size(), encode_refusal(made.error()));
  PERDURE_ASSIGN(const Bytes mine, group_.scatter(messages));
  Result<RankPlan> plan = without_exceptions([&] { return decode_plan(mine); });
  // A refusal has reached all ranks already, and isn't rank 0's own.
  PERDURE_TRY(group_.agree(plan.is(ErrorKind::mismatch) ? Status{} : status_of(plan)));
  return plan;
}

Result<std::optional<RankPlan>> StoredVersion::plan_alone(const std::vector<Wish>& wishes) {
  if (!shards_.has_same_ranks()) return std::nullopt;
  RankPlan plan{.keeps_shards = true};
  PERDURE_TRY(shards_.for_each(shards_.dealt(), [&](ShardReader& own) {
    plan.grants.reserve(wishes.size());
    for (const Wish& wish : wishes) {
      const StoredRegion* const stored = own.find_region(wish.info->name);
      if (stored == nullptr || wish.info->distribution != Distribution::per_rank) break;
      Result<SharedInfo> info = fit_as_stored(wish, stored->info);
      if (!info.ok()) break;
      plan.grants.push_back({*std::move(info), {{group_.rank()}}});
    }
    return Status{};
  }));
  PERDURE_ASSIGN(const bool fits, holds_on_all(group_, plan.grants.size() == wishes.size()));
  return fits ? std::optional(std::move(plan)) : std::nullopt;
}

Result<RankPlan> StoredVersion::plan_together(const std::vector<Wish>& wishes) {
  PERDURE_TRY(take_census(/*check_chunks=*/false));
  PERDURE_ASSIGN(const std::vector<Bytes> gathered, group_.gather(encode(wishes)));
  return deal_plans([&]() -> Result<std::vector<RankPlan>> {
    std::vector<std::vector<Wish>> all;
    for (const Bytes& message : gathered) {
      PERDURE_ASSIGN(all.emplace_back(), decode_wishes(message));
    }
    return plan_restore(*census_, all);
  });
}

Result<std::unique_ptr<Transfer>> StoredVersion::plan(const std::vector<Wish>& wishes) {
  PERDURE_ASSIGN(std::optional<RankPlan> mine, plan_alone(wishes));
  if (!mine) {
    PERDURE_ASSIGN(mine, plan_together(wishes));
  }
  return std::make_unique<Transfer>(shards_, *std::move(mine));
}

Result<std::unique_ptr<Transfer>> StoredVersion::prepare(const std::vector<Wish>& wishes) {
  PERDURE_ASSIGN(auto transfer, plan(wishes));
  if (is_checked_) return transfer;
  const std::size_t neighbours = std::max<std::size_t>(store_.address().node_ranks.size(), 1);
  const std::uint64_t headroom = transfer->plan().keeps_shards ? 0 : memory_facts().headroom_bytes;
  PERDURE_TRY(transfer->check(headroom / headroom_per_kept_byte / neighbours));
  return transfer;
}

Status StoredVersion::read(const SharedInfo& region, std::byte* buffer) {
  if (region->size_bytes() == 0) return {};
  const auto on_host = [&](const std::function<Status(std::byte*)>& fill) -> Status {
    device::Scan scan;
    PERDURE_ASSIGN(auto image,
                   device::HostImage::of(scan, MutableBytes(buffer, region->size_bytes())));
    PERDURE_TRY(fill(image.bytes().data()));
    return image.write_back();
  };
  if (const auto known = small_.find(region->name); known != small_.end()) {
    return on_host([&](std::byte* image) {
      std::ranges::copy(known->second, image);
      return Status{};
    });
  }
  ShardReader* const own = shards_.has_same_ranks() ? shards_.own() : nullptr;
  if (const StoredRegion* stored = own == nullptr ? nullptr : own->find_region(region->name)) {
    const ShardReader::Target target{stored, buffer};
    if (!region->has_ghosts()) return own->read({&target, 1});
    const Overlap box(*region, *region);
    std::uint64_t done = 0;
    return on_host([&](std::byte* image) {
      return own->stream(*stored, [&](ByteView bytes) {
        box.copy(std::exchange(done, done + bytes.size()), bytes, image);
        return Status{};
      });
    });
  }
  if (group_.size() > 1) {
    return make_error(ErrorKind::wrong_state,
                      "region \"{}\" lies in other ranks' shards, so one rank can't read it alone; "
                      "protect it and call restore_only",
                      region->name);
  }
  auto wanted = std::make_shared<RegionInfo>(*region);
  if (wanted->distribution == Distribution::list) wanted->global_shape = wanted->offset = {};
  PERDURE_ASSIGN(const auto transfer, prepare({{std::move(wanted)}}));
  return transfer->fill({&buffer, 1});
}

}  // namespace perdure
