#include "checkpoint/client/safety.hpp"

#include <algorithm>

namespace perdure {

bool Safety::is_round_over(Instant now, bool after_checkpoint) {
  const Duration gap = after_checkpoint ? now - std::exchange(last_checkpoint_, now) : Duration{0};
  return has_rounds() && now + gap - round_began_ >= interval_;
}

void Safety::begin_round(Instant now) {
  ++round_;
  round_began_ = now;
}

bool Safety::wants_parity(const Series& series) const {
  const auto shelf = shelves_.find(series);
  return !has_rounds() || shelf == shelves_.end() || shelf->second.chosen_in_round != round_;
}

void Safety::note_chosen(const Series& series) { shelves_[series].chosen_in_round = round_; }

void Safety::begin(const ShardId& shard) {
  shelves_[shard.series].guarded.insert(shard.write);
  unsettled_.emplace(shard.write, shard.series);
}

void Safety::note_redundant(const ShardId& shard) {
  std::optional<WriteId>& newest = shelves_[shard.series].redundant;
  newest = std::max(newest, std::optional(shard.write));
  review(shard.series);
}

void Safety::note_durable(const ShardId& shard) {
  std::optional<WriteId>& newest = shelves_[shard.series].durable;
  newest = std::max(newest, std::optional(shard.write));
  review(shard.series);
}

void Safety::note_settled(const ShardId& shard) {
  unsettled_.erase(shard.write);
  review(shard.series);
}

std::vector<ShardId> Safety::unsettled() const {
  std::vector<ShardId> shards;
  for (const auto& [write, series] : unsettled_) shards.push_back({series, write});
  return shards;
}

bool Safety::is_guarded(const Series& series, const WriteId& write) const {
  if (write.attempt > attempt_) return true;
  const auto found = shelves_.find(series);
  if (found == shelves_.end()) return write.attempt != attempt_;
  const Shelf& shelf = found->second;
  return write.attempt == attempt_ ? shelf.guarded.contains(write)
                                   : !shelf.redundant && !shelf.durable;
}

void Safety::review(const Series& series) {
  Shelf& shelf = shelves_[series];
  std::erase_if(shelf.guarded, [&](const WriteId& write) {
    if (unsettled_.contains(write) || (write == shelf.redundant && write > shelf.durable)) {
      return false;
    }
    released_.push_back({series, write});
    return true;
  });
}

}  // namespace perdure
