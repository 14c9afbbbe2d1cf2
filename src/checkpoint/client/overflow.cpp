#include "checkpoint/client/overflow.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "checkpoint/client/calibrator.hpp"

namespace perdure {
namespace {

/// The ring in private memory, where the slot hasn't room for one.
constexpr std::uint64_t private_ring_size = 4 * mib;
/// A spill goes on for one of a tier's large writes, so that it is timed and paid for as a whole.
constexpr std::uint64_t longest_run = 4 * mib;

}  // namespace

Overflow::Overflow(const OverflowContext& context, Manifest& manifest,
                   std::shared_ptr<SlotFile> slot)
    : context_(context), store_(*context.store), manifest_(manifest), slot_(std::move(slot)) {}

Result<std::unique_ptr<Overflow>> Overflow::open(const OverflowContext& context, Manifest& manifest,
                                                 std::shared_ptr<SlotFile> slot,
                                                 std::uint64_t data_limit, std::uint64_t to_come) {
  std::unique_ptr<Overflow> overflow(new Overflow(context, manifest, slot));
  for (const Chunk& chunk : manifest.chunks) overflow->data_end_ = chunk.offset + chunk.raw_size;
  data_limit = std::max(data_limit, overflow->data_end_);
  overflow->to_come_ = to_come;
  overflow->ring_is_slot_ = slot && data_limit >= SlotFile::data_offset + default_chunk_size;

  RingOptions options{context.store};
  if (overflow->ring_is_slot_) {
    options.memory = slot->memory().first(data_limit).subspan(SlotFile::data_offset);
    options.memory_owner = slot;
  } else {
    const std::shared_ptr<std::byte[]> memory(new std::byte[private_ring_size]);
    options.memory = {memory.get(), private_ring_size};
    options.memory_owner = memory;
  }
  overflow->ring_ = options.memory;
  options.kind = slot ? ShardFile::part : ShardFile::pack;
  options.bases = context.bases();
  options.carry_on = context.carry_on;
  context.on_overflow();
  PERDURE_ASSIGN(overflow->flusher_, RingFlusher::open(std::move(options), manifest, to_come));
  if (slot && context.placement != Placement::wait) overflow->spills_ = spills_of(*context.store);

  for (std::size_t index = 0; overflow->ring_is_slot_ && index < manifest.chunks.size(); ++index) {
    const Chunk& chunk = manifest.chunks[index];
    overflow->flusher_->land({index, manifest.region_of(index).info,
                              chunk.offset - SlotFile::data_offset, chunk.raw_size,
                              chunk.raw_hash});
  }
  return overflow;
}

Status Overflow::add(std::size_t first, const Fetch& fetch, bool the_last) {
  first_fetchable_ = first;
  std::uint64_t bytes = 0;
  for (std::size_t index = manifest_.chunks.size(); index-- > first;) {
    to_place_.push_back(index);
    bytes += manifest_.chunks[index].raw_size;
  }
  to_come_ = std::max(to_come_, bytes);
  while (!to_place_.empty()) {
    const std::size_t index = to_place_.back();
    to_place_.pop_back();
    PERDURE_TRY(place(index, fetch));
    to_come_ -= std::min<std::uint64_t>(to_come_, manifest_.chunks[index].raw_size);
    PERDURE_TRY(context_.carry_on());
    for (Spill& spill : spills_) {
      if (!the_last || !to_place_.empty() || !spill.is_open()) continue;
      if (const Status closed = spill.close(); !closed.ok())
        PERDURE_TRY(give_up(spill, closed.error()));
    }
  }
  return {};
}

Status Overflow::place(std::size_t index, const Fetch& fetch) {
  const std::uint32_t size = manifest_.chunks[index].raw_size;
  const std::optional<Role> flushes_to = flusher_->role();
  while (run_left_ < size || run_to_->room() < size) {
    run_left_ = 0;
    PERDURE_ASSIGN(const std::optional<std::uint64_t> offset, flusher_->room_for(size));
    // A private ring that nothing empties would be lost with the process.
    if (offset && (ring_is_slot_ || flushes_to)) {
      PERDURE_TRY(fetch(index, ring_.subspan(*offset, size)));
      flusher_->land({index, manifest_.region_of(index).info, *offset, size});
      return {};
    }
    if (!spills_.empty()) {
      const std::uint64_t left = std::max<std::uint64_t>(to_come_, size);
      const std::uint64_t run =
          std::min(left, std::min(round_up(ring_.size() / 4 + 1, default_chunk_size), longest_run));
      const ShortageFacts shortage{run, left, flusher_->unflushed() + context_.backlog(),
                                   flushes_to ? flush_speed(store_, *flushes_to) : 0.0};
      if (const auto chosen = place_chunks(context_.placement, shortage, facts_of(spills_))) {
        run_to_ = &spills_[*chosen];
        run_left_ = run;
        break;
      }
      for (const Spill& spill : spills_) {
        if (spill.room() >= run) context_.on_passed_over(spill.role());
      }
    }
    PERDURE_TRY(flusher_->wait_a_little());
  }
  run_left_ -= size;
  return spill(*run_to_, index, fetch);
}

Status Overflow::spill(Spill& to, std::size_t index, const Fetch& fetch) {
  // The tier may stall for good, and the application's memory must not be read after that.
  copy_.resize(manifest_.chunks[index].raw_size);
  PERDURE_TRY(fetch(index, copy_));
  const ChunkKey key{hash_bytes(copy_), manifest_.chunks[index].raw_size};
  if (const std::optional<Chunk> reused = flusher_->find_reusable(key)) {
    reused_.push_back({index, *reused});
    return {};
  }
  if (!to.is_open()) context_.on_spill(to.role());
  const Status added = to.add(manifest_, index, copy_, key.hash);
  if (added.ok()) return {};
  to_place_.push_back(index);
  to_come_ += key.size;
  return give_up(to, added.error());
}

/// The chunks that it had are placed again, if the application still has them.
Status Overflow::give_up(Spill& spill, const Error& cause) {
  const Error error = store_.on_tier(spill.role(), cause);
  for (const PlacedChunk& lost : spill.drop()) {
    if (lost.index < first_fetchable_) return error;
    to_place_.push_back(lost.index);
    to_come_ += lost.chunk.raw_size;
  }
  warn(fmt::format("{}; {} does without that tier", error.message,
                   describe(manifest_.shard.series, manifest_.shard.write)));
  return {};
}

/// As a slot refers to it.
PackRef Overflow::reference_to(Role role, PackRef pack) const {
  pack.tier = store_.name_of(role);
  if (role != Role::persistent) pack.root = store_.tier(role).locate("");
  return pack;
}

Result<std::uint64_t> Overflow::settle() {
  const PackRef part{pack_reference(manifest_.shard, ShardFile::part), 0,
                     unix_seconds(manifest_.written)};
  const auto enter = [&](const std::vector<PlacedChunk>& placed, std::uint32_t part_number) {
    for (const auto& [index, chunk] : placed) {
      manifest_.chunks[index] = chunk;
      if (chunk.is_own()) manifest_.chunks[index].pack = part_number;
    }
  };
  for (Spill& spill : spills_) {
    const Status closed = spill.is_open() ? spill.close() : Status{};
    if (!closed.ok()) return store_.on_tier(spill.role(), closed.error());
  }
  PERDURE_ASSIGN(RingFlusher::Outcome ring, flusher_->stop(/*drain=*/!ring_is_slot_));

  // The packs that chunks are reused from come first, so that their numbers hold.
  if (const std::optional<Role> role = flusher_->role()) {
    ring.flushed.insert(ring.flushed.end(), reused_.begin(), reused_.end());
    flushed_ = {flusher_->packs(), manifest_.transforms};
    for (const PlacedChunk& placed : ring.flushed) flushed_.chunks.push_back(placed.chunk);
    for (const PackRef& pack : flushed_.packs) {
      manifest_.packs.push_back(slot_ ? reference_to(*role, pack) : pack);
    }
    flushed_.drop_unused_packs();
    enter(ring.flushed, slot_ ? manifest_.number_of(reference_to(*role, part)) : 0);
  }
  for (const Spill& spill : spills_) {
    PackRef spilled = reference_to(spill.role(), part);
    spilled.size = spill.size();
    enter(spill.placed(), manifest_.number_of(spilled));
  }
  if (ring_is_slot_) data_end_ = SlotFile::data_offset;
  for (const LandedChunk& left : ring.left) {
    const std::uint64_t offset = manifest_.chunks[left.index].offset =
        SlotFile::data_offset + left.offset;
    data_end_ = std::max(data_end_, offset + left.size);
  }
  return data_end_;
}

Result<std::optional<Role>> Overflow::finish() {
  manifest_.drop_unused_packs();
  const std::optional<Role> role = flusher_->role();
  if (!slot_) {
    PERDURE_TRY(flusher_->finish({manifest_}, {}));
    return role;
  }
  if (flushed_.chunks.empty()) return std::nullopt;
  // The part also lists the chunks that were reused, which keeps them from being pruned.
  PERDURE_ASSIGN(const std::uint64_t size, flusher_->finish({}, std::move(flushed_)));
  for (PackRef& pack : manifest_.packs) {
    if (pack.size == 0) pack.size = size;
  }
  return role;
}

}  // namespace perdure
