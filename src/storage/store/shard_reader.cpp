#include "storage/store/shard_reader.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "device/scan.hpp"
#include "kernels/copy.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// Less than this doesn't pay for starting a thread.
constexpr std::uint64_t least_bytes_per_thread = 4 * mib;

bool have_same_chunks(const Manifest& one, const Manifest& other) {
  return std::equal(one.regions.begin(), one.regions.end(), other.regions.begin(),
                    other.regions.end(), [](const StoredRegion& a, const StoredRegion& b) {
                      return a.chunk_size == b.chunk_size && *a.info == *b.info;
                    });
}

std::vector<Role> roles_to_try(const Store& store, const ShardReader::Elsewhere& elsewhere) {
  std::vector<Role> roles = store.roles();
  if (elsewhere) roles.insert(std::ranges::upper_bound(roles, Role::peers), Role::peers);
  return roles;
}

void warn_of_fallback(const Error& cause, const ShardCopy& instead) {
  warn(fmt::format("{}; reading {} instead", cause.message, instead.path()));
}

}  // namespace

ShardReader::ShardReader(const Store& store, std::unique_ptr<ShardCopy> first, std::size_t threads,
                         Elsewhere elsewhere)
    : store_(store),
      first_(std::move(first)),
      threads_(std::max<std::size_t>(threads, 1)),
      elsewhere_(std::move(elsewhere)) {
  regions_.reserve(manifest().regions.size());
  for (const StoredRegion& region : manifest().regions) regions_[region.info->name] = &region;
}

Result<std::unique_ptr<ShardReader>> ShardReader::open(const Store& store, const ShardId& shard,
                                                       std::size_t threads, Elsewhere elsewhere) {
  std::optional<Error> failure;
  for (const Role role : roles_to_try(store, elsewhere)) {
    auto copy = role == Role::peers ? elsewhere() : ShardCopy::open(store, role, shard);
    if (copy.is(ErrorKind::not_found) && role != Role::peers) continue;
    // A faster tier keeps fewer versions, and so may have only the remains of this one.
    if (role != Role::staging && role != Role::peers && role != store.roles().back() &&
        is_retired(store.tier(role), shard.series, shard.write)) {
      continue;
    }
    if (copy.ok()) {
      if (failure) warn_of_fallback(*failure, **copy);
      return std::unique_ptr<ShardReader>(
          new ShardReader(store, *std::move(copy), threads, std::move(elsewhere)));
    }
    if (!failure) failure = copy.error();
  }
  return failure.value_or(missing_shard(store, shard));
}

const StoredRegion* ShardReader::find_region(std::string_view name) const {
  const auto found = regions_.find(name);
  return found == regions_.end() ? nullptr : found->second;
}

Result<ByteView> ShardReader::read_chunk(std::size_t index, Bytes& buffer) {
  Result<ByteView> bytes = first_->read_chunk(index, buffer);
  if (bytes.ok()) return bytes;
  for (const auto& copy : other_copies()) {
    Result<ByteView> other = copy->read_chunk(index, buffer);
    if (!other.ok()) continue;
    std::call_once(warned_, [&] { warn_of_fallback(bytes.error(), *copy); });
    return other;
  }
  return bytes;
}

Status ShardReader::check() {
  std::vector<Bytes> buffers(threads_for(manifest().raw_bytes()));
  PERDURE_TRY(parallel_for(manifest().chunks.size(), buffers.size(),
                           [&](std::size_t index, std::size_t thread) {
                             first_->read_ahead(index);
                             return status_of(read_chunk(index, buffers[thread]));
                           }));
  first_->finish_hashing();
  return {};
}

Status ShardReader::read(std::span<const Target> targets) {
  struct Piece {
    std::size_t chunk;
    std::byte* to;
    device::Queue* queue;
  };
  const std::shared_ptr<void> reading = begin_read_ ? begin_read_() : nullptr;
  device::Scan scan;
  std::vector<Piece> pieces;
  std::uint64_t total = 0;
  for (const Target& target : targets) {
    const StoredRegion& region = *target.region;
    total += region.info->size_bytes();
    PERDURE_ASSIGN(const auto queue, scan.queue_for({target.memory, region.info->size_bytes()}));
    for (std::size_t index = 0; index < region.chunk_count; ++index) {
      pieces.push_back(
          {region.first_chunk + index, target.memory + index * region.chunk_size, queue.get()});
    }
  }
  std::vector<Bytes> buffers(threads_for(total));
  return parallel_for(
      pieces.size(), buffers.size(), [&](std::size_t index, std::size_t thread) -> Status {
        const Piece& piece = pieces[index];
        PERDURE_ASSIGN(const ByteView bytes, read_chunk(piece.chunk, buffers[thread]));
        if (piece.queue != nullptr) return piece.queue->upload(piece.to, bytes);
        stream_copy(piece.to, bytes);
        return {};
      });
}

Status ShardReader::stream(const StoredRegion& region,
                           const std::function<Status(ByteView)>& consume) {
  Bytes buffer;
  for (std::size_t index = 0; index < region.chunk_count; ++index) {
    PERDURE_ASSIGN(const ByteView bytes, read_chunk(region.first_chunk + index, buffer));
    PERDURE_TRY(consume(bytes));
  }
  return {};
}

const std::vector<std::unique_ptr<ShardCopy>>& ShardReader::other_copies() {
  std::call_once(others_opened_, [&] {
    for (const Role role : roles_to_try(store_, elsewhere_)) {
      const ShardId& shard = manifest().shard;
      if (role <= first_->role() ||
          (role != Role::peers && is_retired(store_.tier(role), shard.series, shard.write))) {
        continue;
      }
      auto copy = role == Role::peers ? elsewhere_() : ShardCopy::open(store_, role, shard);
      if (copy.ok() && have_same_chunks((*copy)->manifest(), manifest())) {
        others_.push_back(*std::move(copy));
      }
    }
  });
  return others_;
}

std::size_t ShardReader::threads_for(std::uint64_t bytes) const {
  return std::clamp<std::size_t>(bytes / least_bytes_per_thread, 1, threads_);
}

}  // namespace perdure
