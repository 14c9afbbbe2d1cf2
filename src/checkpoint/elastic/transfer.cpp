#include "checkpoint/elastic/transfer.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/threads.hpp"
#include "storage/format/global_array.hpp"

namespace perdure {
namespace {

/// Fewer don't pay for starting a thread.
constexpr std::size_t least_chunks_per_thread = 4;

Overlap overlap_of(const RegionInfo& stored, const RegionInfo& target, std::uint64_t first_item) {
  if (target.distribution == Distribution::list && target.is_box()) {
    return {list_as_box(stored, first_item, target.global_shape[0]), target};
  }
  if (stored.is_box()) return {stored, target};
  // What has no box of its own was imported, and is taken to be laid out as it is wanted.
  return target.has_ghosts() ? Overlap(target, target) : Overlap(target.size_bytes());
}

bool lies_in(ByteView bytes, const Bytes& buffer) {
  return std::less_equal<>()(buffer.data(), bytes.data()) &&
         std::less<>()(bytes.data(), buffer.data() + buffer.size());
}

}  // namespace

Transfer::Transfer(ShardSet& shards, RankPlan plan) : shards_(shards), plan_(std::move(plan)) {
  std::unordered_map<std::string_view, std::size_t> wanted;
  for (const Grant& grant : plan_.grants) {
    for (const Supply& supply : grant.supplies) {
      reads_[supply.shard].push_back({targets_.size(), supply.first_item});
    }
    if (grant.is_common) wanted.emplace(grant.info->name, targets_.size());
    targets_.push_back(grant.info);
  }
  for (const Holding& common : plan_.common) {
    const auto [place, is_unwanted] = wanted.try_emplace(common.info->name, targets_.size());
    if (is_unwanted) targets_.push_back(common.info);
    common_targets_.push_back(place->second);
    if (shards_.group().rank() == 0) reads_[common.shard].push_back({place->second});
  }
}

std::vector<std::uint32_t> Transfer::needed_shards() const {
  std::vector<std::uint32_t> shards;
  shards.reserve(reads_.size());
  for (const auto& [shard, reads] : reads_) shards.push_back(shard);
  // Ranks that need the same shards start at different ones.
  std::rotate(shards.begin(), std::ranges::lower_bound(shards, shards_.group().rank()),
              shards.end());
  return shards;
}

Result<std::vector<Transfer::Piece>> Transfer::pieces_of(const ShardReader& reader) const {
  std::vector<Piece> pieces;
  for (const Read& read : reads_.at(reader.manifest().shard.rank)) {
    const RegionInfo& target = *targets_[read.target];
    const StoredRegion* const region = reader.find_region(target.name);
    if (region == nullptr) {
      return make_error(ErrorKind::damaged, "this copy of the shard of rank {} lacks region \"{}\"",
                        reader.manifest().shard.rank, target.name);
    }
    pieces.push_back({region, overlap_of(*region->info, target, read.first_item), read.target});
  }
  return pieces;
}

std::size_t Transfer::threads_for(std::size_t chunks) const {
  return std::clamp<std::size_t>(chunks / least_chunks_per_thread, 1, shards_.threads());
}

Status Transfer::check(std::uint64_t keep_bytes) {
  if (plan_.keeps_shards) {
    return shards_.for_each(shards_.dealt(), [](ShardReader& own) { return own.check(); });
  }
  return shards_.for_each(needed_shards(),
                          [&](ShardReader& reader) { return check_shard(reader, keep_bytes); });
}

Status Transfer::check_shard(ShardReader& reader, std::uint64_t& keep_bytes) {
  PERDURE_ASSIGN(const std::vector<Piece> pieces, pieces_of(reader));
  Kept& kept = kept_[reader.manifest().shard.rank];
  std::vector<std::pair<std::size_t, Bytes*>> chunks;
  for (const Piece& piece : pieces) {
    for (const std::size_t number : piece.overlap.chunks(piece.region->chunk_size)) {
      const std::size_t index = piece.region->first_chunk + number;
      const Chunk& chunk = reader.manifest().chunks[index];
      const bool keeps = !chunk.is_zero() && chunk.raw_size <= keep_bytes;
      if (keeps) keep_bytes -= chunk.raw_size;
      chunks.emplace_back(index, keeps ? &kept[index] : nullptr);
    }
  }
  std::vector<Bytes> buffers(threads_for(chunks.size()));
  return parallel_for(
      chunks.size(), buffers.size(), [&](std::size_t index, std::size_t thread) -> Status {
        const auto [chunk, keep] = chunks[index];
        PERDURE_ASSIGN(const ByteView bytes, reader.read_chunk(chunk, buffers[thread]));
        // What lies elsewhere is in staging, and costs next to nothing to read again.
        if (keep != nullptr && lies_in(bytes, buffers[thread])) {
          keep->assign(bytes.begin(), bytes.end());
        }
        return {};
      });
}

Status Transfer::fill(std::span<std::byte* const> buffers) {
  std::vector<std::byte*> all;
  std::vector<Bytes> unwanted;
  PERDURE_TRY(shards_.group().agree(without_exceptions([&]() -> Status {
    all.assign(buffers.begin(), buffers.end());
    for (std::size_t target = all.size(); target < targets_.size(); ++target) {
      all.push_back(unwanted.emplace_back(targets_[target]->size_bytes()).data());
    }
    // A broadcast needs the host's memory.
    for (const std::size_t target : common_targets_) {
      PERDURE_ASSIGN(all[target], image_of(target, all[target]));
    }
    return {};
  })));
  PERDURE_TRY(shards_.for_each(needed_shards(),
                               [&](ShardReader& reader) { return fill_from(reader, all); }));
  PERDURE_TRY(broadcast_common(all));
  Status written;
  for (auto& [target, image] : std::exchange(images_, {})) written.also(image.write_back());
  return shards_.group().agree(written);
}

Result<std::byte*> Transfer::image_of(std::size_t target, std::byte* buffer) {
  if (!scan_.has_driver()) return buffer;
  auto found = images_.find(target);
  if (found == images_.end()) {
    PERDURE_ASSIGN(auto image, device::HostImage::of(
                                   scan_, MutableBytes(buffer, targets_[target]->size_bytes())));
    found = images_.emplace(target, std::move(image)).first;
  }
  return found->second.bytes().data();
}

Status Transfer::fill_from(ShardReader& reader, std::span<std::byte* const> buffers) {
  PERDURE_ASSIGN(const std::vector<Piece> pieces, pieces_of(reader));
  const Kept kept = std::move(kept_[reader.manifest().shard.rank]);
  std::vector<ShardReader::Target> whole;
  std::vector<ChunkRead> chunks;
  for (const Piece& piece : pieces) {
    const std::uint64_t size = piece.overlap.size_bytes();
    if (kept.empty() && size == piece.region->info->size_bytes() &&
        size == targets_[piece.target]->size_bytes()) {
      whole.push_back({piece.region, buffers[piece.target]});
      continue;
    }
    PERDURE_ASSIGN(std::byte* const image, image_of(piece.target, buffers[piece.target]));
    for (const std::size_t chunk : piece.overlap.chunks(piece.region->chunk_size)) {
      chunks.push_back({&piece, chunk, image});
    }
  }
  PERDURE_TRY(reader.read(whole));

  std::vector<Bytes> scratch(threads_for(chunks.size()));
  return parallel_for(
      chunks.size(), scratch.size(), [&](std::size_t index, std::size_t thread) -> Status {
        const auto [piece, chunk, image] = chunks[index];
        const auto found = kept.find(piece->region->first_chunk + chunk);
        ByteView bytes = found == kept.end() ? ByteView() : found->second;
        if (bytes.empty()) {
          PERDURE_ASSIGN(bytes,
                         reader.read_chunk(piece->region->first_chunk + chunk, scratch[thread]));
        }
        piece->overlap.copy(chunk * piece->region->chunk_size, bytes, image);
        return {};
      });
}

Status Transfer::broadcast_common(std::span<std::byte* const> buffers) {
  Group& group = shards_.group();
  if (common_targets_.empty() || group.size() == 1) return {};
  std::array<Hash, 2> chain{};
  for (const std::size_t target : common_targets_) {
    const MutableBytes bytes(buffers[target], targets_[target]->size_bytes());
    PERDURE_TRY(group.broadcast(bytes, 0));
    chain[1] = hash_bytes(bytes);
    chain[0] = hash_bytes(std::as_bytes(std::span(chain)));
  }
  // The minimum of a number and that of its complement agree only if all ranks gave the same.
  std::array<std::uint64_t, 2> least{chain[0].low, ~chain[0].low};
  PERDURE_TRY(group.reduce(least, Reduce::minimum));
  if (least[0] == ~least[1]) return {};
  return Error{ErrorKind::io, "the replicated regions changed on their way from rank 0"};
}

}  // namespace perdure
