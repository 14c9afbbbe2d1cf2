#include "storage/store/copy_check.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/threads.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {
namespace {

constexpr std::size_t most_threads = 4;
constexpr std::uint64_t least_bytes_per_thread = 4 * mib;

using ChunkErrors = std::map<std::size_t, Error>;

Result<ChunkErrors> read_all_chunks(ShardCopy& copy, const OnProgress& on_progress) {
  const std::size_t count = copy.manifest().chunks.size();
  std::vector<Bytes> buffers(
      std::clamp<std::size_t>(copy.manifest().raw_bytes() / least_bytes_per_thread, 1,
                              std::min(usable_cores(), most_threads)));
  ChunkErrors errors;
  std::mutex mutex;
  PERDURE_TRY(parallel_for(count, buffers.size(), [&](std::size_t index, std::size_t thread) {
    if (thread == 0 && on_progress) {
      on_progress(static_cast<double>(index) / static_cast<double>(count));
    }
    copy.read_ahead(index);
    if (const auto bytes = copy.read_chunk(index, buffers[thread]); !bytes.ok()) {
      const std::lock_guard lock(mutex);
      errors.emplace(index, bytes.error());
    }
    return Status{};
  }));
  return errors;
}

Finding finding_for(const Store& store, Role role, const ShardId& shard, ShardFile kind,
                    const Error& error) {
  return {.fault = fault_of(error),
          .role = role,
          .file = ShardFileName{shard.rank, kind},
          .path = store.tier(role).locate(shard_key(shard, kind)),
          .message = error.message};
}

std::vector<std::string> regions_hit(const Manifest& manifest, const ChunkErrors& errors) {
  std::vector<std::string> names;
  for (const StoredRegion& region : manifest.regions) {
    const auto next = errors.lower_bound(region.first_chunk);
    if (next != errors.end() && next->first < region.first_chunk + region.chunk_count) {
      names.push_back(region.info->name);
    }
  }
  return names;
}

/// A slot's part lies on a lower tier, so any tier may have the file that an error names.
void add_part_findings(CopyCheck& check, const Store& store, const Manifest& manifest,
                       const ChunkErrors& errors) {
  for (const Role role : store.roles()) {
    const std::string path = store.tier(role).locate(shard_key(manifest.shard, ShardFile::part));
    ChunkErrors in_part = errors;
    std::erase_if(in_part, [&](const auto& chunk) { return chunk.second.path != path; });
    if (in_part.empty()) continue;
    check.findings.push_back(
        finding_for(store, role, manifest.shard, ShardFile::part, in_part.begin()->second));
    check.findings.back().regions = regions_hit(manifest, in_part);
  }
}

}  // namespace

CopyCheck check_copy(const Store& store, Role role, const ShardId& shard,
                     const OnProgress& on_progress) {
  CopyCheck check;
  const auto copy = ShardCopy::open(store, role, shard);
  if (copy.is(ErrorKind::not_found)) return check;
  check.found = true;
  const auto errors = copy.ok() ? read_all_chunks(**copy, on_progress) : copy.error();
  if (!errors.ok()) {
    check.findings.push_back(finding_for(store, role, shard, shard_file_of(role), errors.error()));
    return check;
  }

  const Manifest& manifest = (*copy)->manifest();
  check.has_manifest = true;
  check.bytes_read = (*copy)->stored_bytes();
  check.sound_chunks.assign(manifest.chunks.size(), true);
  if (errors->empty()) return check;
  for (const auto& [index, error] : *errors) check.sound_chunks[index] = false;

  Finding own = finding_for(store, role, shard, shard_file_of(role), errors->begin()->second);
  own.regions = regions_hit(manifest, *errors);
  if (errors->begin()->second.path != own.path) {
    own.message = fmt::format("{} depends on another file: {}", own.path, own.message);
  }
  check.findings.push_back(std::move(own));
  add_part_findings(check, store, manifest, *errors);
  return check;
}

}  // namespace perdure
