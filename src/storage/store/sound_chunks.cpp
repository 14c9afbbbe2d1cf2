#include "storage/store/sound_chunks.hpp"

#include "base/threads.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

/// A smaller chunk costs about as much to refer to as to write, and would keep its pack alive.
constexpr std::uint32_t least_shared_chunk = 512;
/// Reading is mostly waiting, so this doesn't go by the number of cores.
constexpr std::size_t checking_threads = 4;

}  // namespace

std::optional<SoundChunks::Found> SoundChunks::find(const Manifest& writing,
                                                    const Chunk& wanted) const {
  const auto shelf = shelves_.find({writing.shard.rank, writing.transforms});
  if (shelf == shelves_.end() || wanted.raw_size < least_shared_chunk) return std::nullopt;
  const auto found = shelf->second.find(key_of(wanted));
  if (found == shelf->second.end()) return std::nullopt;
  const auto& [chunk, pack] = found->second;
  if (pack->is_gone || pack->write > writing.shard.write) return std::nullopt;
  // A module of the same name may have had another key.
  if (wanted.transformed && wanted.stored_hash != chunk.stored_hash) return std::nullopt;
  return Found{chunk, &pack->reference};
}

Status SoundChunks::check(ShardCopy& copy, const Filter& only,
                          const std::function<void(double)>& on_progress) {
  const Manifest& manifest = copy.manifest();
  Shelf& shelf = shelves_[{manifest.shard.rank, manifest.transforms}];
  std::vector<const Pack*> packs;
  for (std::uint32_t number = 0; number <= manifest.packs.size(); ++number) {
    packs.push_back(intern(copy.pack(number)));
  }
  std::vector<std::size_t> unknown;
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    const Chunk& chunk = manifest.chunks[index];
    if (chunk.is_zero() || (only && !only(chunk))) continue;
    const auto known = shelf.find(key_of(chunk));
    if (known == shelf.end() || known->second.pack != packs[chunk.pack] ||
        known->second.chunk.offset != chunk.offset) {
      unknown.push_back(index);
    }
  }

  std::vector<Bytes> buffers(checking_threads);
  std::vector<std::uint8_t> is_sound(unknown.size());
  Status checked =
      parallel_for(unknown.size(), buffers.size(), [&](std::size_t at, std::size_t thread) {
        if (thread == 0 && on_progress) {
          on_progress(static_cast<double>(at) / static_cast<double>(unknown.size()));
        }
        Status read = status_of(copy.read_stored(unknown[at], buffers[thread]));
        is_sound[at] = read.ok() ? 1 : 0;
        return read;
      });
  for (std::size_t at = 0; at < unknown.size(); ++at) {
    const Chunk& chunk = manifest.chunks[unknown[at]];
    if (is_sound[at] != 0) shelf[key_of(chunk)] = {chunk, packs[chunk.pack]};
  }
  return checked;
}

Status SoundChunks::check_part(Tier& tier, const Manifest& of, const std::string& reference) {
  PERDURE_ASSIGN(const auto part, PackReader::open(tier, pack_key(of.shard.series, reference)));
  PERDURE_ASSIGN(const PackIndex index, part->read_index());
  const std::vector<Chunk>& chunks = index.loose.chunks;
  std::vector<Bytes> buffers(checking_threads);
  PERDURE_TRY(parallel_for(
      chunks.size(), buffers.size(), [&](std::size_t at, std::size_t thread) -> Status {
        if (!chunks[at].is_own()) return {};
        buffers[thread].resize(chunks[at].stored_size);
        PERDURE_ASSIGN(const bool is_sound, part->read(chunks[at], buffers[thread]));
        return is_sound ? Status{} : damage(part->path(), "a chunk fails its checksum");
      }));
  const Pack* pack = intern({reference, part->size(), unix_seconds(of.written)});
  Shelf& shelf = shelves_[{of.shard.rank, index.loose.transforms}];
  for (const Chunk& chunk : chunks) {
    if (chunk.is_own()) shelf[key_of(chunk)] = {chunk, pack};
  }
  return {};
}

void SoundChunks::forget(const std::string& reference) {
  const auto [first, last] = packs_.equal_range(reference);
  for (auto pack = first; pack != last; ++pack) pack->second.is_gone = true;
}

const SoundChunks::Pack* SoundChunks::intern(const PackRef& reference) {
  const auto [first, last] = packs_.equal_range(reference.name);
  for (auto pack = first; pack != last; ++pack) {
    if (pack->second.reference == reference && !pack->second.is_gone) return &pack->second;
  }
  const WriteId write = parse_pack_reference(reference.name).value_or(PackName{}).write;
  return &packs_.emplace(reference.name, Pack{reference, write})->second;
}

}  // namespace perdure
