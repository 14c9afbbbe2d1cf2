#include "checkpoint/client/changes.hpp"

#include <algorithm>
#include <cstring>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "kernels/copy.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t least_copy_per_thread = 16 * mib;
constexpr std::uint64_t copy_piece = 4 * mib;

void warn_of_missed_change(const RegionInfo& region, std::uint64_t offset) {
  warn(
      fmt::format("region \"{}\" has changed at byte {}, which was neither marked nor tracked; "
                  "without check_changes, the old bytes would have been saved",
                  region.name, offset));
}

Status start_copy(const RegionData& region, std::byte* to, ByteView part) {
  if (region.queue) return region.queue->start_download(to, part);
  stream_copy(to, part);
  return {};
}

/// How many bytes at the start of `part` are as `staged` has them.
Result<std::size_t> count_equal(const RegionData& region, ByteView part, const std::byte* staged) {
  Bytes downloaded(region.queue ? part.size() : 0);
  if (region.queue) {
    PERDURE_TRY(region.queue->download(downloaded.data(), part));
    part = downloaded;
  }
  if (std::memcmp(staged, part.data(), part.size()) == 0) return part.size();
  return static_cast<std::size_t>(std::mismatch(part.begin(), part.end(), staged).first -
                                  part.begin());
}

}  // namespace

Changes::Changes(const Membership& member)
    : flushes_every_version_(!member.store->flush_targets().empty() &&
                             member.settings.persistent_interval == Duration::zero()),
      checks_(member.settings.check_changes) {}

void Changes::begin(const ShardId& /*shard*/, const std::shared_ptr<SlotFile>& slot) {
  if (distrusted_.exchange(false)) holdings_.clear();
  to_copy_.clear();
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

Status Changes::copy(const RegionData& region, std::span<Chunk> chunks) {
  if (chunks.empty()) return {};
  const std::uint64_t offset = chunks.front().offset;
  if (region.stamps && region.stamps->size() == chunks.size()) {
    after_.regions.emplace(offset, region.stamps);
    const auto held = before_.regions.find(offset);
    if (held != before_.regions.end() && held->second->size() == chunks.size()) {
      return copy_changed(region, *held->second, chunks);
    }
  }
  std::byte* const to = &after_.slot.lock()->memory()[offset];
  const ByteView all = region.view();
  if (region.queue) return start_copy(region, to, all);
  for (std::uint64_t done = 0; done < all.size(); done += copy_piece) {
    to_copy_.emplace_back(to + done, all.subspan(done, std::min(copy_piece, all.size() - done)));
  }
  return {};
}

void Changes::finish_copies(std::size_t threads) {
  std::uint64_t bytes = 0;
  for (const auto& [to, from] : to_copy_) bytes += from.size();
  (void)parallel_for(to_copy_.size(),
                     std::clamp<std::size_t>(bytes / least_copy_per_thread, 1, threads),
                     [&](std::size_t index, std::size_t /*thread*/) {
                       stream_copy(to_copy_[index].first, to_copy_[index].second);
                       return Status{};
                     });
  to_copy_.clear();
}

Status Changes::copy_changed(const RegionData& region, const Stamps& held,
                             std::span<Chunk> chunks) {
  const MutableBytes slot = after_.slot.lock()->memory();
  bool warned = false;
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    Chunk& chunk = chunks[index];
    const std::uint64_t start = chunk.offset - chunks.front().offset;
    const ByteView bytes(region.bytes + start, chunk.raw_size);
    std::byte* const staged = &slot[chunk.offset];
    const Chunk* same = (*region.stamps)[index] == held[index] ? earlier_chunk(chunk) : nullptr;
    if (same != nullptr && checks_) {
      PERDURE_ASSIGN(const std::size_t equal, count_equal(region, bytes, staged));
      if (equal < bytes.size()) {
        if (!std::exchange(warned, true)) warn_of_missed_change(*region.info, start + equal);
        same = nullptr;
      }
    }
    if (same == nullptr) {
      PERDURE_TRY(start_copy(region, staged, bytes));
      continue;
    }
    chunk.raw_hash = chunk.stored_hash = same->raw_hash;
    skipped_bytes_ += chunk.raw_size;
  }
  return {};
}

void Changes::keep() {
  if (!after_.regions.empty()) holdings_.push_back(std::exchange(after_, {}));
}

}  // namespace perdure
