#include "storage/store/pack_set.hpp"

#include <cerrno>

#include "storage/format/envelope.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/tiers/open_tier.hpp"

namespace perdure {
namespace {

/// A version late in a long series lies in hundreds of packs, and descriptors are the process's.
constexpr std::size_t most_open_packs = 96;

bool may_be_stale(const Error& error) {
  return error.kind == ErrorKind::damaged || error.kind == ErrorKind::not_found ||
         error.kind == ErrorKind::busy || error.system_error == ESTALE;
}

}  // namespace

PackSet::PackSet(const Store& store, Role role, const Manifest& manifest, PackRef own,
                 std::shared_ptr<PackReader> own_reader)
    : manifest_(manifest), own_(std::move(own)), entries_(manifest.packs.size() + 1) {
  entries_[0].reader = std::move(own_reader);
  for (std::uint32_t number = 0; number < entries_.size(); ++number) {
    Entry& entry = entries_[number];
    const PackRef& pack = reference(number);
    const std::optional<Role> where = role == Role::staging ? store.find_role(pack.tier) : role;
    const bool is_elsewhere = !where || store.tier(*where).locate("") != pack.root;
    if (role == Role::staging && !pack.root.empty() && is_elsewhere) {
      entry.foreign = open_tier({pack.root, store.environment().files, &store.clock(),
                                 store.address().credentials, store.address().timeout});
      entry.tier = entry.foreign.get();
    } else if (where) {
      entry.tier = &store.tier(*where);
    }
  }
}

const PackRef& PackSet::reference(std::uint32_t number) const {
  return number == 0 ? own_ : manifest_.packs[number - 1];
}

std::string PackSet::path(std::uint32_t number) const {
  const std::string key = pack_key(manifest_.shard.series, reference(number).name);
  return entries_[number].tier != nullptr ? entries_[number].tier->locate(key) : key;
}

Result<std::shared_ptr<PackReader>> PackSet::open(std::uint32_t number, const PackReader* stale) {
  Entry& entry = entries_[number];
  {
    const std::lock_guard lock(mutex_);
    if (entry.reader && entry.reader.get() != stale) return entry.reader;
  }
  Result<std::shared_ptr<PackReader>> opened = Error{ErrorKind::not_found};
  if (entry.tier != nullptr) {
    opened =
        PackReader::open(*entry.tier, pack_key(manifest_.shard.series, reference(number).name));
  }
  if (opened.is(ErrorKind::not_found)) {
    return Error{ErrorKind::damaged,
                 fmt::format("{} has gone, and {} has chunks in it", path(number),
                             describe(manifest_.shard.series, manifest_.shard.write)),
                 path(number), ENOENT};
  }
  PERDURE_TRY(opened);
  const std::lock_guard lock(mutex_);
  if (std::exchange(entry.reader, *opened) == nullptr) open_.push_back(number);
  if (open_.size() > most_open_packs) {
    entries_[open_.front()].reader.reset();
    open_.pop_front();
  }
  return opened;
}

Result<StoredChunk> PackSet::read_from(PackReader& pack, std::size_t index, bool by_index,
                                       Bytes& buffer) {
  Chunk chunk = manifest_.chunks[index];
  if (by_index) {
    PERDURE_ASSIGN(chunk, pack.locate(key_of(chunk)));
  }
  if (buffer.size() < chunk.stored_size) buffer.resize(chunk.stored_size);
  const MutableBytes into = MutableBytes(buffer).first(chunk.stored_size);
  PERDURE_ASSIGN(const bool sound, pack.read(chunk, into));
  if (!sound) return damage(pack.path(), describe_chunk(manifest_, index) + " fails its checksum");
  return StoredChunk{chunk, into};
}

Result<StoredChunk> PackSet::read(std::size_t index, Bytes& buffer) {
  const std::uint32_t number = manifest_.chunks[index].pack;
  PERDURE_ASSIGN(const auto pack, open(number, nullptr));
  const bool resized = pack->size() != reference(number).size;
  Result<StoredChunk> first = read_from(*pack, index, resized, buffer);
  if (first.ok()) return first;
  if (may_be_stale(first.error())) {
    PERDURE_ASSIGN(const auto fresh, open(number, pack.get()));
    // A pack that is cut short has lost its index, but may have this chunk where it was.
    for (const bool by_index : {true, false}) {
      if (auto again = read_from(*fresh, index, by_index, buffer); again.ok()) return again;
    }
  }
  if (first.is(ErrorKind::damaged) || first.error().system_error == EIO) note(number);
  return first;
}

void PackSet::prefetch(const Chunk& chunk) {
  const auto pack = open(chunk.pack, nullptr);
  if (!pack.ok()) return;
  const bool resized = (*pack)->size() != reference(chunk.pack).size;
  const Result<Chunk> now = resized ? (*pack)->locate(key_of(chunk)) : chunk;
  if (now.ok()) (*pack)->prefetch(*now);
}

/// A store that is read-only here does without.
void PackSet::note(std::uint32_t number) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(entries_[number].noted, true)) return;
  }
  (void)note_damage(*entries_[number].tier, manifest_.shard.series, reference(number).name);
}

std::string describe_chunk(const Manifest& manifest, std::size_t index) {
  const StoredRegion& region = manifest.region_of(index);
  return fmt::format("the chunk at byte {} of region \"{}\"",
                     (index - region.first_chunk) * region.chunk_size, region.info->name);
}

}  // namespace perdure
