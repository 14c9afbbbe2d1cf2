#include "training/models/tensor_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/posix_file.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"

namespace perdure::models {
namespace {

constexpr std::uint64_t least_bytes_per_thread = 2 * mib;
constexpr std::size_t most_threads = 4;

}  // namespace

ChunkKey contents_of(const Manifest& manifest, std::size_t region) {
  const StoredRegion& stored = manifest.regions[region];
  Encoder out;
  out.number(stored.info->size_bytes());
  for (const Chunk& chunk :
       std::span(manifest.chunks).subspan(stored.first_chunk, stored.chunk_count)) {
    out.hash(chunk.raw_hash);
  }
  return {hash_bytes(out.bytes())};
}

std::string stem_of(const ChunkKey& contents) {
  return fmt::format("{:016x}{:016x}", contents.hash.high, contents.hash.low);
}

std::string tensor_name(const ChunkKey& contents, std::uint64_t batch) {
  return fmt::format("{}.{:016x}{}", stem_of(contents), batch, tensor_suffix);
}

Status fill_tensor(const std::string& path, const Manifest& manifest, std::size_t region,
                   const ChunkSource& source, Bytes& buffer) {
  Descriptor opened(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened.valid()) return system_failure("open", path, errno);
  const std::unique_ptr<File> file = make_posix_file(std::move(opened), path);
  const StoredRegion& stored = manifest.regions[region];
  for (std::size_t index = stored.first_chunk; index < stored.first_chunk + stored.chunk_count;
       ++index) {
    PERDURE_ASSIGN(const ByteView bytes, source(index, buffer));
    const Chunk& chunk = manifest.chunks[index];
    if (bytes.size() != chunk.raw_size || hash_bytes(bytes) != chunk.raw_hash) {
      return make_error(ErrorKind::invalid_argument, "{} changed while the model was being put",
                        in_quotes(stored.info->name));
    }
    PERDURE_TRY(file->write_at((index - stored.first_chunk) * stored.chunk_size, bytes));
  }
  return file->close();
}

std::size_t threads_for(std::uint64_t bytes) {
  return std::clamp<std::uint64_t>(bytes / least_bytes_per_thread, 1,
                                   std::min(usable_cores(), most_threads));
}

}  // namespace perdure::models
