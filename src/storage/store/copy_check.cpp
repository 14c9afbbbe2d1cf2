#include "storage/store/copy_check.hpp"

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "base/threads.hpp"
#include "storage/format/envelope.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {
namespace {

constexpr std::size_t most_checking_threads = 4;
constexpr std::uint64_t least_checked_per_thread = 4 * mib;
/// Jobs that write one series side by side each have a chain of their own.
constexpr std::uint64_t writes_remembered = 8;

using ChunkErrors = std::map<std::size_t, Error>;

CheckedPacks::Place place_of(const Chunk& chunk) {
  return {chunk.offset, chunk.raw_hash.low, chunk.raw_hash.high};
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

/// Also notes the damage, so that nothing more is built on that file.
Finding finding_for(const Store& store, Role role, const ShardId& shard, const PackName& name,
                    const Error& error) {
  const std::string reference = pack_reference(name.write, name.file);
  const Fault fault = error.system_error == ENOENT ? Fault::missing : fault_of(error);
  if (fault == Fault::damaged && role != Role::staging) {
    (void)note_damage(store.tier(role), shard.series, reference);
  }
  return {.fault = fault,
          .role = role,
          .write = name.write,
          .rank = shard.rank,
          .file = name.file,
          .path = store.tier(role).locate(pack_key(shard.series, reference)),
          .message = error.message};
}

class CopyChecker {
 public:
  CopyChecker(const Store& store, ShardCopy& copy, CheckedPacks& checked)
      : store_(store),
        copy_(copy),
        manifest_(copy.manifest()),
        errors_(manifest_.packs.size() + 1) {
    for (std::uint32_t number = 0; number < errors_.size(); ++number) {
      const bool is_slot = number == 0 && copy.role() == Role::staging;
      packs_.push_back(is_slot ? &slot_ : &checked.at(copy.pack_path(number)));
    }
    packs_[0]->index = Status{};
    check_.found = check_.has_manifest = true;
    check_.sound_chunks.assign(manifest_.chunks.size(), true);
  }

  Result<CopyCheck> run(const OnProgress& on_progress) {
    PERDURE_TRY(read_chunks(unchecked_chunks(), on_progress));
    for (std::uint32_t number = 0; number < errors_.size(); ++number) add_finding(number);
    return std::move(check_);
  }

 private:
  std::vector<std::size_t> unchecked_chunks() {
    std::vector<std::size_t> unchecked;
    for (std::size_t index = 0; index < manifest_.chunks.size(); ++index) {
      const Chunk& chunk = manifest_.chunks[index];
      const CheckedPacks::Pack& pack = *packs_[chunk.pack];
      if (chunk.is_zero() || pack.sound.contains(place_of(chunk))) continue;
      const auto known = pack.errors.find(place_of(chunk));
      if (known == pack.errors.end()) {
        unchecked.push_back(index);
      } else {
        add_error(index, known->second);
      }
    }
    return unchecked;
  }

  Status read_chunks(const std::vector<std::size_t>& indices, const OnProgress& on_progress) {
    std::uint64_t bytes = 0;
    for (const std::size_t index : indices) bytes += manifest_.chunks[index].stored_size;
    check_.bytes_read = bytes;
    std::vector<Bytes> buffers(std::clamp<std::size_t>(
        bytes / least_checked_per_thread, 1, std::min(usable_cores(), most_checking_threads)));
    const bool reads_most = 2 * indices.size() > manifest_.chunks.size();
    return parallel_for(indices.size(), buffers.size(), [&](std::size_t at, std::size_t thread) {
      if (thread == 0 && on_progress) {
        on_progress(static_cast<double>(at) / static_cast<double>(indices.size()));
      }
      if (reads_most) copy_.read_ahead(indices[at]);
      record(indices[at], copy_.read_stored(indices[at], buffers[thread]));
      return Status{};
    });
  }

  void record(std::size_t index, const Result<StoredChunk>& stored) {
    const Chunk& chunk = manifest_.chunks[index];
    const std::lock_guard lock(mutex_);
    CheckedPacks::Pack& pack = *packs_[chunk.pack];
    if (!stored.ok()) {
      pack.errors.emplace(place_of(chunk), stored.error());
      add_error(index, stored.error());
    } else if (chunk.pack == 0 && stored->chunk.offset != chunk.offset) {
      // The pack has the same contents twice, and the other was read in its place.
      errors_[0].emplace(
          index, damage(copy_.path(), describe_chunk(manifest_, index) + " fails its checksum"));
    } else {
      pack.sound.insert(place_of(chunk));
    }
  }

  void add_error(std::size_t index, const Error& error) {
    check_.sound_chunks[index] = false;
    errors_[manifest_.chunks[index].pack].emplace(index, error);
  }

  /// A slot's chunks may lie on any tier, even one that the settings don't name.
  std::optional<Role> role_of(std::uint32_t number) const {
    const std::string key = pack_key(manifest_.shard.series, copy_.pack(number).name);
    for (const Role role : store_.roles()) {
      if (store_.tier(role).locate(key) == copy_.pack_path(number)) return role;
    }
    return std::nullopt;
  }

  /// A chunk is found by the index once its pack has been repacked, which that takes too.
  Status check_index(Role role, std::uint32_t number) {
    std::optional<Status>& known = packs_[number]->index;
    if (!known) {
      const auto pack = PackReader::open(store_.tier(role),
                                         pack_key(manifest_.shard.series, copy_.pack(number).name));
      known = pack.ok() ? status_of((*pack)->read_index()) : status_of(pack);
    }
    return *known;
  }

  void add_finding(std::uint32_t number) {
    const ShardId& shard = manifest_.shard;
    const ChunkErrors& errors = errors_[number];
    const bool in_slot = copy_.role() == Role::staging;
    const std::optional<Role> role = in_slot && number == 0 ? std::nullopt : role_of(number);
    Status fault;
    if (!errors.empty()) fault = errors.begin()->second;
    if (role) fault.also(check_index(*role, number));
    if (fault.ok()) return;

    Error error = fault.error();
    if (role && !(in_slot && error.system_error == ENOENT)) {
      const PackName name = parse_pack_reference(copy_.pack(number).name).value_or(PackName{});
      check_.findings.push_back(finding_for(store_, *role, shard, name, error));
    } else {
      if (number != 0) {
        error = {error.kind,
                 fmt::format("{} depends on another file: {}", copy_.path(), error.message)};
      }
      const PackName slot{shard.write, {shard.rank, ShardFile::slot}};
      check_.findings.push_back(finding_for(store_, Role::staging, shard, slot, error));
    }
    check_.findings.back().regions = regions_hit(manifest_, errors);
  }

  const Store& store_;
  ShardCopy& copy_;
  const Manifest& manifest_;
  CheckedPacks::Pack slot_;                 ///< Nothing shares a slot's chunks.
  std::vector<CheckedPacks::Pack*> packs_;  ///< By number, as is the next.
  std::vector<ChunkErrors> errors_;
  std::mutex mutex_;
  CopyCheck check_;
};

}  // namespace

CheckedPacks::Pack& CheckedPacks::at(const std::string& path) {
  Pack& pack = packs_[path];
  pack.last_used = writes_;
  return pack;
}

void CheckedPacks::begin_write() {
  ++writes_;
  std::erase_if(packs_, [&](const auto& pack) {
    return pack.second.last_used + writes_remembered < writes_;
  });
}

CopyCheck check_copy(const Store& store, Role role, const ShardId& shard, CheckedPacks& checked,
                     const OnProgress& on_progress) {
  const auto copy = ShardCopy::open(store, role, shard);
  if (copy.is(ErrorKind::not_found)) return {};
  Result<CopyCheck> check =
      copy.ok() ? CopyChecker(store, **copy, checked).run(on_progress) : copy.error();
  if (check.ok()) return *std::move(check);
  const ShardFileName file =
      find_shard(store, role, shard).value_or({shard.rank, shard_file_of(role)});
  return {.found = true,
          .findings = {finding_for(store, role, shard, {shard.write, file}, check.error())}};
}

}  // namespace perdure
