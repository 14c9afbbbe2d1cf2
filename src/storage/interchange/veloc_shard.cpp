#include "storage/interchange/veloc_shard.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "kernels/digest.hpp"
#include "storage/format/envelope.hpp"
#include "storage/format/imported.hpp"
#include "storage/interchange/veloc_link.hpp"

namespace perdure {
namespace {

struct Checksum {
  std::string path;
  Digest::Kind kind = Digest::Kind::sha256;
  Bytes value;
};

/// The part of a file that is a rank's. Between the payloads' end and its own are stale bytes.
struct Slice {
  std::uint64_t start = 0;
  std::uint64_t payload_start = 0;
  std::uint64_t payload_end = 0;
  std::uint64_t end = 0;
};

/// Its size tells the kind, since some releases wrote SHA-256 under the name of MD5.
Result<std::optional<Checksum>> find_checksum(const VelocFolder& folder, const VelocName& name) {
  for (const std::string_view suffix : veloc_checksum_suffixes) {
    const auto file = VelocFile::open(*folder.files,
                                      fmt::format("{}/{}{}", folder.meta, to_string(name), suffix));
    if (file.is(ErrorKind::not_found)) continue;
    PERDURE_TRY(file);
    if (file->size() != 16 && file->size() != 32) {
      return damage(file->path(), fmt::format("it has {} bytes, and a checksum has 16 or 32; move "
                                              "it away to do without",
                                              file->size()));
    }
    Checksum checksum{file->path(), file->size() == 16 ? Digest::Kind::md5 : Digest::Kind::sha256,
                      Bytes(file->size())};
    PERDURE_TRY(file->read(0, checksum.value));
    return checksum;
  }
  return std::nullopt;
}

Attributes from_veloc() { return {{std::string(imported_attribute), "veloc"}}; }

void add_region(Manifest& manifest, RegionInfo info, std::uint64_t offset) {
  const std::uint64_t end = offset + info.size_bytes();
  StoredRegion region{std::make_shared<const RegionInfo>(std::move(info))};
  region.first_chunk = manifest.chunks.size();
  for (; offset < end; offset += region.chunk_size, ++region.chunk_count) {
    const auto size = std::min<std::uint64_t>(end - offset, region.chunk_size);
    manifest.chunks.push_back(plain_chunk(static_cast<std::uint32_t>(size), {}));
    manifest.chunks.back().offset = offset;
  }
  manifest.regions.push_back(std::move(region));
}

Result<Slice> describe_regions(const VelocFile& file, const VelocLayout& layout, std::uint32_t id,
                               Manifest& manifest) {
  const std::uint64_t start = layout.bounds.empty() ? 0 : layout.bounds.at(id);
  const std::uint64_t end = layout.bounds.empty() ? file.size() : layout.bounds.at(id + 1);
  PERDURE_ASSIGN(const VelocHeader header, file.read_header(start, end));
  std::uint64_t offset = header.payload_start;
  for (const auto& [region, size] : header.regions) {
    add_region(manifest,
               {.name = std::to_string(region), .shape = {size}, .attributes = from_veloc()},
               offset);
    offset += size;
  }
  return Slice{start, header.payload_start, header.payload_end, end};
}

Slice describe_file(const VelocFile& file, const std::string& original, Manifest& manifest) {
  const std::string base = std::filesystem::path(original).filename();
  // Numbers are the names of memory regions.
  add_region(manifest,
             {.name = whole_number<int>(base) ? base + "/0" : base,
              .kind = RegionKind::file,
              .shape = {file.size()},
              .attributes = {{std::string(file_name_attribute), base}}},
             0);
  return {0, 0, file.size(), file.size()};
}

Status add_range(Digest& digest, const VelocFile& file, std::uint64_t from, std::uint64_t to) {
  for (Bytes buffer; from < to; from += buffer.size()) {
    buffer.resize(std::min(to - from, mib));
    PERDURE_TRY(file.read(from, buffer));
    digest.add(buffer);
  }
  return {};
}

Status hash_chunks(const VelocFile& file, const Slice& slice,
                   const std::optional<Checksum>& checksum, std::vector<Chunk>& chunks,
                   const std::function<void(double)>& on_progress) {
  std::optional<Digest> digest;
  if (checksum)
    PERDURE_TRY(add_range(digest.emplace(checksum->kind), file, slice.start, slice.payload_start));
  Bytes buffer;
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    if (on_progress) on_progress(static_cast<double>(index) / static_cast<double>(chunks.size()));
    buffer.resize(chunks[index].raw_size);
    PERDURE_TRY(file.read(chunks[index].offset, buffer));
    chunks[index].raw_hash = chunks[index].stored_hash = hash_bytes(buffer);
    if (digest) digest->add(buffer);
  }
  if (!digest || digest->value() == checksum->value) return {};
  // The checksum is of the copy in scratch, which may have had the same stale bytes.
  PERDURE_TRY(add_range(*digest, file, slice.payload_end, slice.end));
  if (digest->value() == checksum->value) return {};
  return damage(file.path(), fmt::format("it fails its checksum, {}", checksum->path));
}

WallTime time_written(const std::string& path) {
  std::error_code failure;
  const auto time = std::filesystem::last_write_time(path, failure);
  return failure ? real_clock().wall() : WallTime(std::chrono::file_clock::to_sys(time));
}

}  // namespace

Result<VelocShard> VelocShard::check(const VelocFolder& folder, const VelocLayout& layout,
                                     std::uint32_t id,
                                     const std::function<void(double)>& on_progress) {
  const VelocName own{layout.series, id, layout.version};
  const bool is_plain = layout.bounds.empty();
  VelocShard shard;
  shard.files_ = folder.files;
  shard.path_ = folder.path + '/' +
                to_string(is_plain ? own : VelocName{layout.series, std::nullopt, layout.version});
  const auto original = is_plain ? routed_original(folder, own) : std::nullopt;
  const auto file = VelocFile::open(*folder.files, shard.path_);
  if (file.is(ErrorKind::not_found)) {
    return damage(shard.path_, original ? fmt::format("it leads to {}, which has gone", *original)
                                        : "it has gone");
  }
  PERDURE_TRY(file);
  PERDURE_ASSIGN(const std::optional<Checksum> checksum, find_checksum(folder, own));
  shard.had_checksum_ = checksum.has_value();
  if (original && !checksum) PERDURE_TRY(check_not_overwritten(folder, layout, id, *original));

  Manifest& manifest = shard.manifest_;
  manifest.shard = {{layout.series}, {.version = layout.version, .ranks = layout.ranks}, id};
  manifest.written = time_written(shard.path_);
  manifest.attributes = from_veloc();
  PERDURE_ASSIGN(const Slice slice, original ? describe_file(*file, *original, manifest)
                                             : describe_regions(*file, layout, id, manifest));
  PERDURE_TRY(hash_chunks(*file, slice, checksum, manifest.chunks, on_progress));
  return shard;
}

Result<std::unique_ptr<VelocShard>> VelocShard::open() const {
  auto copy = std::make_unique<VelocShard>(*this);
  PERDURE_ASSIGN(copy->file_, VelocFile::open(*files_, path_));
  return copy;
}

Result<StoredChunk> VelocShard::read_stored(std::size_t index, Bytes& buffer) {
  PERDURE_ASSIGN(const ByteView bytes, read_chunk(index, buffer));
  return StoredChunk{manifest_.chunks[index], bytes};
}

Result<ByteView> VelocShard::read_chunk(std::size_t index, Bytes& buffer) {
  const Chunk& chunk = manifest_.chunks[index];
  buffer.resize(chunk.raw_size);
  PERDURE_TRY(file_.read(chunk.offset, buffer));
  if (hash_bytes(buffer) == chunk.raw_hash) return buffer;
  return damage(path_, describe_chunk(manifest_, index) + " has changed since it was checked");
}

}  // namespace perdure
