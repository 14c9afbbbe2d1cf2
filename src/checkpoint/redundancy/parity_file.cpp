#include "checkpoint/redundancy/parity_file.hpp"

#include <algorithm>

#include "storage/format/envelope.hpp"
#include "storage/store/chunk_decoder.hpp"

namespace perdure {
namespace {

constexpr std::string_view piece_attribute = "piece";

Bytes encoded_piece(const ParityPiece& piece) {
  Encoder out;
  encode(out, piece);
  return std::move(out).bytes();
}

}  // namespace

std::optional<Role> parity_role(const Store& store) {
  for (const Role role : store.flush_targets()) {
    if (!store.is_shared(role)) return role;
  }
  return store.has(Role::staging) ? std::optional(Role::staging) : std::nullopt;
}

Result<std::vector<ParityName>> list_parity(Tier& tier, const Series& series,
                                            const WriteId& write) {
  PERDURE_ASSIGN(const auto entries, tier.list(write_folder(series, write)));
  std::vector<ParityName> names;
  for (const TierEntry& entry : entries) {
    if (const auto name = parse_parity_file(entry.name)) names.push_back(*name);
  }
  std::ranges::sort(names);
  return names;
}

ImagePrint print_of(const ParityPiece& piece) {
  return {piece.size(), 0, hash_bytes(encoded_piece(piece))};
}

ParityWriter::ParityWriter(const Store& store, Role role, PackWriter pack, Manifest manifest)
    : store_(store),
      role_(role),
      pack_(std::move(pack)),
      manifest_(std::move(manifest)),
      encoder_(store, role,
               role == Role::staging ? std::vector<std::string>() : manifest_.transforms, {},
               /*most_threads=*/1) {}

Result<std::unique_ptr<ParityWriter>> ParityWriter::begin(const Store& store, Role role,
                                                          const ParityId& id,
                                                          std::vector<std::string> transforms,
                                                          std::uint64_t expected_size) {
  Result<PackWriter> pack =
      PackWriter::begin(store.tier(role), parity_key(id.series, id.write, id.name), expected_size);
  if (!pack.ok()) return store.on_tier(role, pack.error());
  Manifest manifest({id.series, id.write}, store.clock().wall());
  manifest.transforms = std::move(transforms);
  return std::unique_ptr<ParityWriter>(
      new ParityWriter(store, role, *std::move(pack), std::move(manifest)));
}

Status ParityWriter::add(const ParityPiece& piece,
                         const std::function<Status(MutableBytes)>& fill) {
  RegionInfo info{.name = std::to_string(manifest_.regions.size()), .shape = {piece.size()}};
  info.attributes.emplace(piece_attribute, text_of(encoded_piece(piece)));
  StoredRegion region{std::make_shared<const RegionInfo>(std::move(info))};
  region.first_chunk = manifest_.chunks.size();
  Bytes raw;
  EncodedChunk encoded;
  for (std::uint64_t left = piece.size(); left > 0; left -= raw.size(), ++region.chunk_count) {
    raw.resize(std::min<std::uint64_t>(left, region.chunk_size));
    PERDURE_TRY(fill(raw));
    const Status added = add_chunk(*region.info, raw, encoded);
    if (!added.ok()) return store_.on_tier(role_, added.error());
  }
  manifest_.regions.push_back(std::move(region));
  return {};
}

Status ParityWriter::add_chunk(const RegionInfo& info, ByteView raw, EncodedChunk& encoded) {
  PERDURE_TRY(encoder_.encode(info, raw, hash_bytes(raw), encoded));
  PERDURE_ASSIGN(manifest_.chunks.emplace_back(), encoder_.write(pack_, encoded));
  return {};
}

Status ParityWriter::finish() {
  const Status finished = pack_.finish({&manifest_, 1});
  return finished.ok() ? finished : store_.on_tier(role_, finished.error());
}

Result<std::shared_ptr<ParityFile>> ParityFile::open(const Store& store, Role role,
                                                     const ParityId& id) {
  PERDURE_ASSIGN(const auto pack,
                 PackReader::open(store.tier(role), parity_key(id.series, id.write, id.name)));
  PERDURE_ASSIGN(PackIndex index, pack->read_index());
  if (index.manifests.size() != 1 || index.manifests[0].shard != ShardId{id.series, id.write}) {
    return damage(pack->path(), "it is parity of another version than its name says");
  }
  std::shared_ptr<ParityFile> file(new ParityFile(store, pack, std::move(index.manifests[0])));
  for (const StoredRegion& region : file->manifest_.regions) {
    const auto described = region.info->attributes.find(piece_attribute);
    Decoder in(described == region.info->attributes.end() ? ByteView()
                                                          : bytes_of(described->second));
    const ParityPiece& piece = file->pieces_.emplace_back(decode_parity_piece(in));
    const auto is_of_write = [&](const Segment& segment) { return segment.rank < id.write.ranks; };
    if (!in.finished() || piece.size() != region.info->size_bytes() ||
        !std::ranges::all_of(piece.stripe, is_of_write)) {
      return damage(pack->path(), "its manifest contradicts itself");
    }
  }
  return file;
}

std::unique_ptr<ChunkStream> ParityFile::stream(std::size_t piece) {
  const StoredRegion& region = manifest_.regions[piece];
  const auto read = [file = shared_from_this(), first = region.first_chunk](std::size_t index,
                                                                            Bytes& buffer) {
    return file->read_chunk(first + index, buffer);
  };
  return std::make_unique<ChunkStream>(
      std::span(manifest_.chunks).subspan(region.first_chunk, region.chunk_count), read, Bytes(),
      print_of(pieces_[piece]).manifest_hash);
}

Result<ByteView> ParityFile::read_chunk(std::size_t index, Bytes& buffer) const {
  const Chunk& chunk = manifest_.chunks[index];
  buffer.resize(chunk.stored_size + (chunk.is_plain() ? 0 : chunk.raw_size));
  const MutableBytes stored = MutableBytes(buffer).first(chunk.stored_size);
  PERDURE_ASSIGN(const bool sound, chunk.is_zero() ? true : pack_->read(chunk, stored));
  if (!sound) return damage(pack_->path(), "a chunk of parity fails its checksum");
  if (chunk.is_plain()) return stored;
  const MutableBytes raw = MutableBytes(buffer).subspan(chunk.stored_size);
  PERDURE_TRY(decode_stored(store_, manifest_, index, {chunk, stored}, raw, pack_->path()));
  return raw;
}

}  // namespace perdure
