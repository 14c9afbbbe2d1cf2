#include "checkpoint/client/shard_writer.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>
#include <unordered_set>

#include "base/log.hpp"
#include "checkpoint/staging/spilled.hpp"
#include "checkpoint/stopping/give_back.hpp"
#include "storage/store/flush.hpp"

namespace perdure {
namespace {

/// Usually ample. A manifest that is larger still grows its slot past the budget.
std::uint64_t manifest_size_for(std::uint64_t bytes, std::size_t regions) {
  return 2 * kib + 128 * regions + 48 * (bytes / default_chunk_size);
}

/// Pinning takes longer than a copy, so it lasts as long as the slot keeps its size.
void pin(SlotFile& slot, device::Queue& queue) {
  if (slot.pinning()) return;
  const Result<std::shared_ptr<void>> pinned = queue.pin(slot.memory());
  slot.pinning() = pinned.value_or(std::make_shared<bool>());
  static std::once_flag warned;
  if (pinned.ok()) return;
  std::call_once(warned, [&] { warn(pinned.error().message + "; copies from it will be slower"); });
}

}  // namespace

std::uint64_t slot_size_for(std::uint64_t bytes, std::size_t regions) {
  return SlotFile::data_offset + bytes + manifest_size_for(bytes, regions);
}

ShardWriter::ShardWriter(OverflowContext context, SlotPool& pool, Changes& changes,
                         Manifest manifest, std::uint64_t likely_size)
    : context_(std::move(context)),
      store_(*context_.store),
      pool_(pool),
      changes_(changes),
      manifest_(std::move(manifest)),
      likely_size_(likely_size),
      slot_(pool.current()) {
  if (slot_) {
    changes_.begin(manifest_.shard, slot_);
  } else {
    shortage_ = Error{ErrorKind::no_space, "staging has no room for it"};
  }
}

ShardWriter::~ShardWriter() {
  overflow_.reset();
  pool_.give_back();
}

bool ShardWriter::reserve(std::uint64_t bytes, std::size_t regions) {
  ++batches_;
  total_bytes_ += bytes;
  if (!shortage_.ok()) return false;
  const std::uint64_t manifest =
      manifest_size_for(total_bytes_, manifest_.regions.size() + regions);
  shortage_ = pool_.extend(data_end_ + bytes + manifest, /*over_budget=*/false);
  data_limit_ = slot_->size() - std::min(slot_->size(), manifest);
  return shortage_.ok();
}

void ShardWriter::enter(std::shared_ptr<const RegionInfo> info) {
  const std::uint64_t size = info->size_bytes();
  const std::size_t first = manifest_.chunks.size();
  for (std::uint64_t done = 0; done < size; done += default_chunk_size) {
    const auto length =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(size - done, default_chunk_size));
    Chunk& chunk = manifest_.chunks.emplace_back(plain_chunk(length, {}));
    if (!overflow_) chunk.offset = std::exchange(data_end_, data_end_ + length);
  }
  manifest_.regions.push_back(
      {std::move(info), default_chunk_size, first, manifest_.chunks.size() - first});
}

Status ShardWriter::open_overflow() {
  if (overflow_ || shortage_.ok()) return {};
  if (store_.flush_targets().empty()) {
    Error error = shortage_.error();
    error.message += ", and there is no lower tier; set `persistent`, or make room";
    return error;
  }
  const std::uint64_t likely_bytes =
      is_probably_whole() ? total_bytes_ : std::max(total_bytes_, likely_size_);
  PERDURE_ASSIGN(overflow_, Overflow::open(context_, manifest_, slot_, data_limit_,
                                           likely_bytes - manifest_.raw_bytes()));
  return {};
}

bool ShardWriter::is_probably_whole() const {
  // What the size allows for each region is little beside a chunk.
  return likely_size_ != 0 &&
         slot_size_for(total_bytes_, manifest_.regions.size()) + default_chunk_size >= likely_size_;
}

Status ShardWriter::copy_into_slot(std::span<const RegionData> regions, std::size_t threads) {
  std::vector<std::size_t> firsts;
  for (const RegionData& region : regions) {
    firsts.push_back(manifest_.chunks.size());
    enter(region.info);
  }
  firsts.push_back(manifest_.chunks.size());
  // The devices go first, so that they copy while this thread does.
  Status outcome;
  std::set<device::Queue*> queues;
  for (const bool from_device : {true, false}) {
    for (std::size_t index = 0; index < regions.size() && outcome.ok(); ++index) {
      const RegionData& region = regions[index];
      if ((region.queue != nullptr) != from_device) continue;
      if (from_device && queues.insert(region.queue.get()).second) pin(*slot_, *region.queue);
      outcome = changes_.copy(
          region,
          std::span(manifest_.chunks).subspan(firsts[index], firsts[index + 1] - firsts[index]));
    }
  }
  changes_.finish_copies(threads);
  for (device::Queue* const queue : queues) outcome.also(queue->finish());
  return outcome;
}

Status ShardWriter::add(std::span<const RegionData> regions, std::size_t threads) {
  PERDURE_TRY(open_overflow());
  const std::size_t first_region = manifest_.regions.size();
  const std::size_t first_chunk = manifest_.chunks.size();
  if (first_region == 0) {
    manifest_.regions.reserve(regions.size());
    manifest_.chunks.reserve(regions.size() + total_bytes_ / default_chunk_size);
  }
  if (!overflow_) return copy_into_slot(regions, threads);
  std::vector<ByteView> buffers;
  for (const RegionData& region : regions) {
    enter(region.info);
    if (context_.gives_back) buffers.push_back(region.view());
  }
  const GiveBack pages(std::move(buffers));
  const auto fetch = [&](std::size_t index, MutableBytes into) -> Status {
    PERDURE_TRY(context_.carry_on());
    const StoredRegion& stored = manifest_.region_of(index);
    const auto position = static_cast<std::size_t>(&stored - manifest_.regions.data());
    const RegionData& region = regions[position - first_region];
    const std::byte* from = region.bytes + (index - stored.first_chunk) * stored.chunk_size;
    if (region.queue) return region.queue->download(into.data(), {from, into.size()});
    // The flush is about to read it, so it is better left in the cache.
    std::memcpy(into.data(), from, into.size());
    if (context_.gives_back) pages.release(position - first_region, {from, into.size()});
    return {};
  };
  return overflow_->add(first_chunk, fetch, is_probably_whole());
}

Status ShardWriter::add_file(std::shared_ptr<const RegionInfo> info, File& file,
                             const std::string& path) {
  PERDURE_TRY(open_overflow());
  const std::size_t first_chunk = manifest_.chunks.size();
  const std::uint64_t start = data_end_;
  enter(std::move(info));
  const auto fetch = [&](std::size_t index, MutableBytes into) -> Status {
    PERDURE_ASSIGN(const std::size_t count,
                   file.read_at((index - first_chunk) * default_chunk_size, into));
    if (count == into.size()) return {};
    return make_error(ErrorKind::io, "{} shrank while it was being read", path);
  };
  if (overflow_) return overflow_->add(first_chunk, fetch, /*the_last=*/false);
  return fetch(first_chunk, slot_->memory().subspan(start, data_end_ - start));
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
    manifest_.regions.push_back(regions[index]);
    manifest_.regions.back().first_chunk = manifest_.chunks.size();
    const auto own =
        std::span(chunks).subspan(regions[index].first_chunk, regions[index].chunk_count);
    manifest_.chunks.insert(manifest_.chunks.end(), own.begin(), own.end());
  }
}

Result<WrittenShard> ShardWriter::finish() {
  PERDURE_TRY(open_overflow());
  if (overflow_) {
    PERDURE_ASSIGN(data_end_, overflow_->settle());
  }
  if (batches_ > 1) drop_replaced_regions();
  if (!overflow_) {
    Result<WrittenShard> written = publish(manifest_.raw_bytes());
    if (written.ok() && written->slot) changes_.keep();
    return written;
  }

  PERDURE_ASSIGN(const std::optional<Role> flushed_to, overflow_->finish());
  if (slot_ && !manifest_.packs.empty()) pool_.note_spilled();
  overflow_.reset();
  if (!slot_) {
    PERDURE_ASSIGN(const Modules* modules, store_.modules());
    if (modules->has_observers()) {
      PERDURE_ASSIGN(const auto copy, ShardCopy::open(store_, *flushed_to, manifest_.shard));
      PERDURE_TRY(observe_shard(store_, *copy));
    }
    return WrittenShard{*flushed_to, nullptr, manifest_.raw_bytes(), manifest_.raw_bytes()};
  }
  std::uint64_t unflushed = 0;
  for (const Chunk& chunk : manifest_.chunks) {
    const bool is_there = flushed_to && chunk.pack != 0 &&
                          manifest_.packs[chunk.pack - 1].tier == store_.name_of(*flushed_to);
    if (!is_there) unflushed += chunk.stored_size;
  }
  return publish(unflushed);
}

Result<WrittenShard> ShardWriter::publish(std::uint64_t unflushed) {
  const Bytes encoded = encode(manifest_);
  const std::size_t chunks = manifest_.chunks.size();
  shortage_ = pool_.extend(SlotFile::size_for(data_end_, encoded, chunks), /*over_budget=*/true);
  if (shortage_.ok()) {
    slot_->finish(data_end_, encoded, chunks);
    pool_.expect(slot_size_for(total_bytes_, manifest_.regions.size()));
    shortage_ = pool_.publish(manifest_.shard);
  }
  if (!shortage_.ok()) return write_without_staging();
  return WrittenShard{Role::staging, slot_, manifest_.raw_bytes(), unflushed};
}

/// Shared memory has filled up or been emptied under us, but the mapping still has the bytes.
Result<WrittenShard> ShardWriter::write_without_staging() {
  const std::uint64_t bytes = manifest_.raw_bytes();
  const auto source = ShardCopy::from_memory(store_, std::move(manifest_), slot_->memory());
  Error failure = store_.on_tier(Role::staging, shortage_.error());
  for (const Role role : store_.flush_targets()) {
    const Status copied = copy_shard(store_, *source, role, [this] { (void)context_.carry_on(); });
    if (copied.ok()) {
      remove_spilled(store_, source->manifest().shard);
      return WrittenShard{role, nullptr, bytes, bytes};
    }
    failure = store_.on_tier(role, copied.error());
  }
  return failure;
}

}  // namespace perdure
