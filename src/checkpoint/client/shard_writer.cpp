#include "checkpoint/client/shard_writer.hpp"

#include <algorithm>
#include <unordered_set>

#include "kernels/copy.hpp"
#include "storage/store/flush.hpp"

namespace perdure {
namespace {

/// Usually ample. A manifest that is larger still grows its slot past the budget.
std::uint64_t manifest_size_for(std::uint64_t bytes, std::size_t regions) {
  return 2 * kib + 128 * regions + 48 * (bytes / default_chunk_size);
}

}  // namespace

std::uint64_t slot_size_for(std::uint64_t bytes, std::size_t regions) {
  return SlotFile::data_offset + bytes + manifest_size_for(bytes, regions);
}

ShardWriter::ShardWriter(const Store& store, SlotPool& pool, Changes& changes, Manifest manifest,
                         std::function<Status()> carry_on)
    : store_(store),
      pool_(pool),
      changes_(changes),
      carry_on_(std::move(carry_on)),
      manifest_(std::move(manifest)),
      slot_(pool.current()),
      shortage_(Error{ErrorKind::no_space, "staging has no room for it"}) {
  if (slot_) changes_.begin(manifest_.shard, slot_);
}

bool ShardWriter::reserve(std::uint64_t bytes, std::size_t regions) {
  ++batches_;
  left_in_batch_ = bytes;
  total_bytes_ += bytes;
  if (!slot_) return false;
  const std::uint64_t manifest =
      manifest_size_for(total_bytes_, manifest_.regions.size() + regions);
  shortage_ = pool_.extend(data_end_ + bytes + manifest, /*over_budget=*/false);
  data_limit_ = slot_->size() - std::min(slot_->size(), manifest);
  return shortage_.ok();
}

void ShardWriter::begin_region(std::shared_ptr<const RegionInfo> info) {
  const std::size_t chunks = round_up(info->size_bytes(), default_chunk_size) / default_chunk_size;
  manifest_.regions.push_back(
      {std::move(info), default_chunk_size, manifest_.chunks.size(), chunks});
}

/// Room in the slot for the next `size` bytes of a region, or for as many whole chunks as fit.
MutableBytes ShardWriter::take_from_slot(std::uint64_t size) {
  const std::uint64_t room = data_limit_ - std::min(data_limit_, data_end_);
  if (size > room) size = round_down(room, default_chunk_size);
  if (size == 0) return {};
  for (std::uint64_t done = 0; done < size; done += default_chunk_size) {
    const auto length =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(size - done, default_chunk_size));
    manifest_.chunks.push_back({0, data_end_ + done, length, length});
  }
  left_in_batch_ -= size;
  return slot_->memory().subspan(std::exchange(data_end_, data_end_ + size), size);
}

Status ShardWriter::add(std::span<const RegionData> regions) {
  if (manifest_.regions.empty()) {
    manifest_.regions.reserve(regions.size());
    manifest_.chunks.reserve(regions.size() + left_in_batch_ / default_chunk_size);
  }
  for (const RegionData& region : regions) {
    begin_region(region.info);
    ByteView rest(region.bytes, region.info->size_bytes());
    const MutableBytes staged = take_from_slot(rest.size());
    if (!staged.empty() && staged.size() == rest.size()) {
      changes_.copy(region,
                    std::span(manifest_.chunks).subspan(manifest_.regions.back().first_chunk));
    } else if (!staged.empty()) {
      stream_copy(staged.data(), rest.first(staged.size()));
    }
    rest = rest.subspan(staged.size());
    while (!rest.empty()) {
      const std::size_t length = std::min<std::size_t>(rest.size(), default_chunk_size);
      PERDURE_TRY(spill(rest.first(length)));
      rest = rest.subspan(length);
    }
  }
  return {};
}

Status ShardWriter::add_file(std::shared_ptr<const RegionInfo> info, File& file,
                             const std::string& path) {
  const std::uint64_t size = info->size_bytes();
  begin_region(std::move(info));
  Bytes buffer;
  for (std::uint64_t done = 0; done < size;) {
    MutableBytes into = done == 0 ? take_from_slot(size) : MutableBytes();
    const bool spills = into.empty();
    if (spills) {
      buffer.resize(std::min<std::uint64_t>(size - done, default_chunk_size));
      into = buffer;
    }
    PERDURE_ASSIGN(const std::size_t count, file.read_at(done, into));
    if (count != into.size()) {
      return make_error(ErrorKind::io, "{} shrank while it was being read", path);
    }
    if (spills) PERDURE_TRY(spill(into));
    done += count;
  }
  return {};
}

/// Without a slot, this pack is the shard's own. Otherwise it is a part that the slot refers to.
Status ShardWriter::open_spill() {
  const ShardFile kind = slot_ ? ShardFile::part : ShardFile::pack;
  std::optional<Error> failure;
  for (const Role role : store_.flush_targets()) {
    auto pack =
        PackWriter::begin(store_.tier(role), shard_key(manifest_.shard, kind), left_in_batch_);
    if (!pack.ok()) {
      failure = store_.on_tier(role, pack.error());
      continue;
    }
    spill_.emplace(*std::move(pack));
    spill_role_ = role;
    encoder_.emplace(store_, role, manifest_.transforms, ReusableChunks());
    if (slot_)
      manifest_.packs.push_back({pack_reference(manifest_.shard, kind), 0,
                                 unix_seconds(manifest_.written),
                                 std::string(store_.name_of(role))});
    return {};
  }
  if (failure) return *failure;
  Error error = shortage_.ok() ? Error{ErrorKind::no_space, "staging is full"} : shortage_.error();
  error.message += ", and there is no lower tier; set `persistent`, or make room";
  return error;
}

Status ShardWriter::spill(ByteView chunk) {
  // The tier may stall for good, and the application's memory must not be read after that.
  spilled_chunk_.assign(chunk.begin(), chunk.end());
  if (!spill_) PERDURE_TRY(open_spill());
  PERDURE_TRY(encoder_->encode(*manifest_.regions.back().info, spilled_chunk_,
                               hash_bytes(spilled_chunk_), encoded_));
  Result<Chunk> written = encoder_->write(*spill_, encoded_);
  if (!written.ok()) return store_.on_tier(spill_role_, written.error());
  if (slot_) spilled_.chunks.push_back(*written);
  if (slot_ && written->is_own()) written->pack = 1;
  manifest_.chunks.push_back(*written);
  left_in_batch_ -= chunk.size();
  return carry_on_();
}

void ShardWriter::drop_replaced_regions() {
  std::unordered_set<std::string_view> later;
  std::vector<bool> replaced(manifest_.regions.size());
  for (std::size_t index = replaced.size(); index-- > 0;) {
    replaced[index] = !later.insert(manifest_.regions[index].info->name).second;
  }
  if (later.size() == replaced.size()) return;
  const std::vector<StoredRegion> regions = std::exchange(manifest_.regions, {});
  const std::vector<Chunk> chunks = std::exchange(manifest_.chunks, {});
  for (std::size_t index = 0; index < regions.size(); ++index) {
    if (replaced[index]) continue;
    begin_region(regions[index].info);
    const auto own =
        std::span(chunks).subspan(regions[index].first_chunk, regions[index].chunk_count);
    manifest_.chunks.insert(manifest_.chunks.end(), own.begin(), own.end());
  }
}

Result<WrittenShard> ShardWriter::finish() {
  if (batches_ > 1) drop_replaced_regions();
  if (!slot_ && !spill_) PERDURE_TRY(open_spill());
  if (spill_) {
    spilled_.transforms = manifest_.transforms;
    const Status finished = spill_->finish(std::span(&manifest_, slot_ ? 0 : 1), spilled_);
    if (slot_) manifest_.packs[0].size = spill_->size();
    if (!finished.ok()) return store_.on_tier(spill_role_, finished.error());
  }
  const std::uint64_t bytes = manifest_.raw_bytes();
  if (!slot_) return WrittenShard{spill_role_, nullptr, bytes};

  const Bytes encoded = encode(manifest_);
  const std::size_t chunks = manifest_.chunks.size();
  shortage_ = pool_.extend(SlotFile::size_for(data_end_, encoded, chunks), /*over_budget=*/true);
  if (shortage_.ok()) {
    slot_->finish(data_end_, encoded, chunks);
    pool_.expect(slot_size_for(total_bytes_, manifest_.regions.size()));
    shortage_ = pool_.publish(manifest_.shard);
  }
  if (shortage_.ok() && !spill_) changes_.keep();
  if (shortage_.ok()) return WrittenShard{Role::staging, slot_, bytes};
  return write_without_staging();
}

/// Shared memory has filled up or been emptied under us, but the mapping still has the bytes.
Result<WrittenShard> ShardWriter::write_without_staging() {
  const std::uint64_t bytes = manifest_.raw_bytes();
  const auto source = ShardCopy::from_memory(store_, std::move(manifest_), slot_->memory());
  Error failure = store_.on_tier(Role::staging, shortage_.error());
  for (const Role role : store_.flush_targets()) {
    const Status copied = copy_shard(store_, *source, role, [this] { (void)carry_on_(); });
    if (copied.ok()) return WrittenShard{role, nullptr, bytes};
    failure = store_.on_tier(role, copied.error());
  }
  return failure;
}

}  // namespace perdure
