#include "checkpoint/elastic/shard_set.hpp"

#include <algorithm>

#include "checkpoint/client/shard_finder.hpp"

namespace perdure {
namespace {

/// Each may have several files open, and a process often may have only 1024.
constexpr std::size_t shards_per_batch = 16;

}  // namespace

std::vector<std::uint32_t> ShardSet::dealt() const {
  std::vector<std::uint32_t> shards;
  for (std::uint64_t shard = group_.rank(); shard < write().ranks; shard += group_.size()) {
    shards.push_back(static_cast<std::uint32_t>(shard));
  }
  return shards;
}

ShardReader* ShardSet::own() const {
  const auto found = open_.find(group_.rank());
  return found == open_.end() ? nullptr : found->second.get();
}

Status ShardSet::open(std::span<const std::uint32_t> batch, Status& outcome) {
  std::vector<std::uint32_t> missing;
  for (const std::uint32_t shard : batch) {
    if (outcome.ok() && !open_.contains(shard)) missing.push_back(shard);
  }
  if (!missing.empty() && open_.size() + missing.size() > shards_per_batch) {
    std::erase_if(open_, [&](const auto& entry) {
      return entry.first != group_.rank() && std::ranges::count(batch, entry.first) == 0;
    });
  }
  PERDURE_ASSIGN(ShardFinder::Opened opened, candidate_.finder->open(missing));
  for (std::size_t index = 0; index < missing.size(); ++index) {
    outcome.also(status_of(opened[index]));
    if (opened[index].ok()) open_[missing[index]] = *std::move(opened[index]);
  }
  return {};
}

Status ShardSet::for_each(std::span<const std::uint32_t> shards,
                          const std::function<Status(ShardReader&)>& visit) {
  // Opening is collective, so all ranks take as many turns at it as the busiest needs.
  const bool are_open =
      std::ranges::all_of(shards, [&](std::uint32_t shard) { return open_.contains(shard); });
  std::uint64_t inverted =
      ~(are_open ? 0 : round_up(shards.size(), shards_per_batch) / shards_per_batch);
  PERDURE_TRY(group_.reduce({&inverted, 1}, Reduce::minimum));

  Status outcome;
  for (std::uint64_t turn = 0; turn < ~inverted || !shards.empty(); ++turn) {
    const auto batch = shards.first(std::min(shards.size(), shards_per_batch));
    shards = shards.subspan(batch.size());
    if (turn < ~inverted) PERDURE_TRY(open(batch, outcome));
    for (const std::uint32_t shard : batch) {
      if (outcome.ok()) outcome = without_exceptions([&] { return visit(*open_.at(shard)); });
    }
  }
  return group_.agree(outcome);
}

}  // namespace perdure
