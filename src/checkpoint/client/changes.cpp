#include "checkpoint/client/changes.hpp"

#include <algorithm>
#include <cstring>

#include "base/log.hpp"
#include "kernels/copy.hpp"

namespace perdure {
namespace {

void warn_of_missed_change(const RegionInfo& region, std::uint64_t offset) {
  warn(
      fmt::format("region \"{}\" has changed at byte {}, which was neither marked nor tracked; "
                  "without check_changes, the old bytes would have been saved",
                  region.name, offset));
}

}  // namespace

Changes::Changes(const Membership& member)
    : flushes_every_version_(!member.store->flush_targets().empty() &&
                             member.settings.persistent_interval == Duration::zero()),
      checks_(member.settings.check_changes) {}

void Changes::begin(const ShardId& /*shard*/, const std::shared_ptr<SlotFile>& slot) {
  if (distrusted_.exchange(false)) holdings_.clear();
  before_ = {};
  after_ = {slot, {}};
  for (Holding& holding : holdings_) {
    if (holding.slot.lock() == slot) before_ = std::exchange(holding, {});
  }
  std::erase_if(holdings_, [](const Holding& holding) { return holding.slot.expired(); });
  chunks_before_.clear();
  if (!before_.regions.empty()) chunks_before_ = sound_chunks(*slot);
}

/// None unless the engine got through the slot, or else damage would fail every later flush too.
std::vector<Chunk> Changes::sound_chunks(const SlotFile& slot) const {
  Result<SlotFile::Contents> contents = slot.contents_before_reset();
  if (!contents.ok() || !contents->hashed || (flushes_every_version_ && !contents->flushed)) {
    return {};
  }
  return std::move(contents->manifest.chunks);
}

const Chunk* Changes::earlier_chunk(const Chunk& chunk) const {
  const auto earlier = std::ranges::lower_bound(chunks_before_, chunk.offset, {}, &Chunk::offset);
  const bool same_place = earlier != chunks_before_.end() && earlier->is_own() &&
                          earlier->offset == chunk.offset && earlier->raw_size == chunk.raw_size;
  return same_place ? &*earlier : nullptr;
}

void Changes::copy(const RegionData& region, std::span<Chunk> chunks) {
  if (chunks.empty()) return;
  const std::uint64_t offset = chunks.front().offset;
  if (region.stamps && region.stamps->size() == chunks.size()) {
    after_.regions.emplace(offset, region.stamps);
    const auto held = before_.regions.find(offset);
    if (held != before_.regions.end() && held->second->size() == chunks.size()) {
      copy_changed(region, *held->second, chunks);
      return;
    }
  }
  stream_copy(&after_.slot.lock()->memory()[offset], {region.bytes, region.info->size_bytes()});
}

void Changes::copy_changed(const RegionData& region, const Stamps& held, std::span<Chunk> chunks) {
  const MutableBytes slot = after_.slot.lock()->memory();
  bool warned = false;
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    Chunk& chunk = chunks[index];
    const std::uint64_t start = chunk.offset - chunks.front().offset;
    const ByteView bytes(region.bytes + start, chunk.raw_size);
    std::byte* const staged = &slot[chunk.offset];
    const Chunk* same = (*region.stamps)[index] == held[index] ? earlier_chunk(chunk) : nullptr;
    if (same != nullptr && checks_ && std::memcmp(staged, bytes.data(), bytes.size()) != 0) {
      const auto equal = std::mismatch(bytes.begin(), bytes.end(), staged).first - bytes.begin();
      if (!std::exchange(warned, true)) {
        warn_of_missed_change(*region.info, start + static_cast<std::uint64_t>(equal));
      }
      same = nullptr;
    }
    if (same == nullptr) {
      stream_copy(staged, bytes);
      continue;
    }
    chunk.raw_hash = chunk.stored_hash = same->raw_hash;
    skipped_bytes_ += chunk.raw_size;
  }
}

void Changes::keep() {
  if (!after_.regions.empty()) holdings_.push_back(std::exchange(after_, {}));
}

}  // namespace perdure
