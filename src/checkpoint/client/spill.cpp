#include "checkpoint/client/spill.hpp"

#include <algorithm>

#include "checkpoint/staging/spilled.hpp"

namespace perdure {
namespace {

/// Generous, for what a part has beside its chunks.
constexpr std::uint64_t part_overhead = 16 * kib;
constexpr std::uint64_t entry_overhead = 64;

}  // namespace

Spill::Spill(const Store& store, Role role)
    : store_(store),
      role_(role),
      room_(store.room(role) / std::max<std::size_t>(store.address().node_ranks.size(), 1)) {
  room_ -= std::min(room_, part_overhead);
}

SpillFacts Spill::facts() const { return {room_, store_.write_speed(role_)}; }

Status Spill::add(const Manifest& writing, std::size_t index, ByteView raw, const Hash& hash) {
  if (!pack_) {
    // Space isn't taken ahead, since most spills are far smaller than they might have been.
    PERDURE_ASSIGN(pack_,
                   PackWriter::begin(store_.tier(role_), shard_key(writing.shard, ShardFile::part),
                                     /*expected_size=*/0, /*synced=*/false));
    contents_.transforms = writing.transforms;
    encoder_ = std::make_unique<ChunkEncoder>(store_, role_, writing.transforms, ReusableChunks(),
                                              /*most_threads=*/1);
  }
  PERDURE_TRY(encoder_->encode(*writing.region_of(index).info, raw, hash, encoded_));
  PERDURE_ASSIGN(const Chunk chunk, encoder_->write(*pack_, encoded_));
  room_ -= std::min(room_, chunk.stored_size + entry_overhead);
  contents_.chunks.push_back(chunk);
  placed_.push_back({index, chunk});
  return {};
}

Status Spill::close() {
  room_ = 0;
  PERDURE_TRY(pack_->finish({}, contents_));
  size_ = pack_->size();
  pack_.reset();
  return {};
}

std::vector<PlacedChunk> Spill::drop() {
  room_ = 0;
  pack_.reset();
  return std::exchange(placed_, {});
}

std::vector<Spill> spills_of(const Store& store) {
  std::vector<Spill> spills;
  for (const Role role : spill_tiers(store)) spills.emplace_back(store, role);
  return spills;
}

std::vector<SpillFacts> facts_of(const std::vector<Spill>& spills) {
  std::vector<SpillFacts> facts;
  facts.reserve(spills.size());
  for (const Spill& spill : spills) facts.push_back(spill.facts());
  return facts;
}

}  // namespace perdure
