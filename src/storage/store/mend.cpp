#include "storage/store/mend.hpp"

#include <algorithm>

#include "storage/store/chunk_sources.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/pack_writer.hpp"
#include "storage/store/records.hpp"
#include "storage/store/repack.hpp"
#include "storage/store/verify.hpp"

namespace perdure {
namespace {

/// The offset of a chunk that the old pack doesn't have.
constexpr std::uint64_t nowhere = UINT64_MAX;

/// A part's name needn't give its rank.
std::vector<std::uint32_t> ranks_served(const PackToMend& pack) {
  return pack.name.file.kind == ShardFile::pack ? pack.name.file.ranks()
                                                : std::vector{pack.user.rank};
}

/// Plans the new pack's index, in which own chunks have their offsets in the old one, and writes
/// it.
class Mender {
 public:
  Mender(const Store& store, const PackToMend& pack, ChunkSources sources)
      : store_(store),
        pack_(pack),
        tier_(store.tier(pack.role)),
        write_(pack.name.write),
        reference_(pack_reference(write_, pack.name.file)),
        key_(pack_key(pack.series, reference_)),
        sources_(std::move(sources)) {}

  Status run(DryRun dry_run) {
    PERDURE_TRY(read_old());
    PERDURE_TRY(survey());
    if (is_deleted_) keep_only_chunks();
    check_old_chunks();
    if (!is_deleted_ && pack_.name.file.kind == ShardFile::pack) add_lost_manifests();
    add_needed_chunks();

    // What can't be read now may be readable later, so it is replaced only by something whole.
    if (lack_ && (!improves_ || (old_ && !has_index_))) return cannot_mend("");
    if (dry_run == DryRun::no) {
      if (improves_) PERDURE_TRY(write());
      if (!lack_) PERDURE_TRY(forget_damage(tier_, pack_.series, reference_));
    }
    return lack_ ? cannot_mend("all of ") : Status{};
  }

 private:
  Status read_old() {
    const auto opened = PackReader::open(tier_, key_);
    if (opened.ok()) old_ = *opened;
    Result<PackIndex> index = old_ ? old_->read_index() : opened.error();
    if (!index.ok()) return fault_of(index.error()) == Fault::unreadable ? index.error() : Status{};
    index_ = *std::move(index);
    has_index_ = true;
    // A pack that was moved here by hand has nothing that belongs.
    std::erase_if(index_.manifests, [&](const Manifest& manifest) {
      return manifest.shard.write != write_ || manifest.shard.series != pack_.series ||
             !pack_.name.file.has(manifest.shard.rank);
    });
    return {};
  }

  /// Finds out whether its write is still a version, and what others need from it.
  Status survey() {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier_, pack_.series));
    PERDURE_ASSIGN(const auto files, list_shard_files(tier_, pack_.series, write_));
    const auto listed = listing.writes.find(write_);
    const WriteListing own = listed == listing.writes.end() ? WriteListing{} : listed->second;
    lacks_mark_ = !own.marked && !own.committed && files.empty() && write_ != pack_.user.write;
    is_deleted_ = own.marked || lacks_mark_;

    std::set<WriteId> dead{write_};
    for (const auto& [write, other] : listing.writes) {
      if (other.is_retired()) dead.insert(write);
    }
    PERDURE_ASSIGN(Needs needs, gather_needs(store_, pack_.role, pack_.series, dead, write_,
                                             {.skip_damaged = true}));
    needed_ = std::move(needs[write_][to_string(pack_.name.file)]);
    if (is_deleted_ || pack_.name.file.kind != ShardFile::part) return {};
    for (const std::uint32_t rank : ranks_served(pack_)) {
      for (const Role role : store_.roles()) add_needs_of_copy(role, {pack_.series, write_, rank});
    }
    return {};
  }

  /// For a part, which its own write's pack and slot refer to.
  void add_needs_of_copy(Role role, const ShardId& shard) {
    const auto copy = ShardCopy::open(store_, role, shard);
    if (!copy.ok()) return;
    for (const Chunk& chunk : (*copy)->manifest().chunks) {
      if (chunk.pack == 0 || (*copy)->pack_path(chunk.pack) != tier_.locate(key_)) continue;
      needed_.try_emplace(key_of(chunk), chunk.stored_size);
    }
  }

  void keep_only_chunks() {
    NeededChunks all;
    for (const ChunkList* list : index_.lists()) {
      for (const Chunk& chunk : list->chunks) all.try_emplace(key_of(chunk), chunk.stored_size);
    }
    index_ = {.loose = live_chunks(index_, all)};
  }

  std::vector<ChunkList*> lists() {
    std::vector<ChunkList*> all;
    for (Manifest& manifest : index_.manifests) all.push_back(&manifest);
    all.push_back(&index_.loose);
    return all;
  }

  Result<bool> read_from_old(const Chunk& chunk) {
    buffer_.resize(chunk.stored_size);
    return old_->read(chunk, buffer_);
  }

  /// Marks it as one to fetch, if that can be done.
  Status find_elsewhere(Chunk& chunk, const std::vector<std::string>& transforms) {
    PERDURE_TRY(sources_.fetch(key_of(chunk), transforms, buffer_));
    chunk = plain_chunk(chunk.raw_size, chunk.raw_hash);
    chunk.offset = nowhere;
    return {};
  }

  void check_old_chunks() {
    for (ChunkList* list : lists()) {
      std::vector<Chunk> kept;
      for (Chunk chunk : list->chunks) {
        if (chunk.is_own() && !read_from_old(chunk).value_or(false)) {
          const Status found = find_elsewhere(chunk, list->transforms);
          const bool is_dropped = !found.ok() && is_deleted_ && !needed_.contains(key_of(chunk));
          improves_ |= found.ok() || is_dropped;
          if (is_dropped) continue;
          note_lack(found);
        }
        kept.push_back(chunk);
      }
      list->chunks = std::move(kept);
    }
  }

  /// A manifest from another tier refers to that tier's packs, so here it gets every chunk.
  Result<Manifest> borrow_manifest(const ShardId& shard) {
    Error failure{ErrorKind::not_found};
    for (const Role role : store_.roles()) {
      const auto copy = ShardCopy::open(store_, role, shard);
      if (!copy.ok()) continue;
      Manifest manifest = (*copy)->manifest();
      manifest.packs.clear();
      Status whole;
      for (Chunk& chunk : manifest.chunks) {
        if (whole.ok() && !chunk.is_zero()) whole = find_elsewhere(chunk, manifest.transforms);
      }
      if (whole.ok()) return manifest;
      failure = whole.error();
    }
    return failure;
  }

  void add_lost_manifests() {
    for (const std::uint32_t rank : pack_.name.file.ranks()) {
      const ShardId shard{pack_.series, write_, rank};
      if (std::ranges::count(index_.manifests, shard, &Manifest::shard) > 0) continue;
      Result<Manifest> manifest = borrow_manifest(shard);
      note_lack(status_of(manifest));
      if (!manifest.ok()) continue;
      index_.manifests.push_back(*std::move(manifest));
      improves_ = true;
    }
  }

  void add_needed_chunks() {
    for (const ChunkList* list : index_.lists()) {
      for (const Chunk& chunk : list->chunks) {
        if (chunk.is_own()) needed_.erase(key_of(chunk));
      }
    }
    if (needed_.empty()) return;
    if (index_.loose.transforms.empty()) index_.loose.transforms = transforms_of_user();
    for (const auto& [key, stored_size] : needed_) {
      Chunk chunk = plain_chunk(key.size, key.hash);
      const Status found = find_elsewhere(chunk, index_.loose.transforms);
      note_lack(found);
      if (found.ok()) index_.loose.chunks.push_back(chunk);
      improves_ |= found.ok();
    }
  }

  /// Versions share chunks only if they have the same ones.
  std::vector<std::string> transforms_of_user() const {
    if (!index_.manifests.empty()) return index_.manifests.front().transforms;
    for (const Role role : store_.roles()) {
      const auto copy = ShardCopy::open(store_, role, pack_.user);
      if (copy.ok()) return (*copy)->manifest().transforms;
    }
    return {};
  }

  Status write() {
    if (lacks_mark_) PERDURE_TRY(put_record(tier_, pack_.series, write_, Record::mark));
    PERDURE_ASSIGN(PackWriter writer, PackWriter::begin(tier_, key_, old_ ? old_->size() : 0));
    for (ChunkList* list : lists()) {
      for (Chunk& chunk : list->chunks) {
        if (!chunk.is_own()) continue;
        PERDURE_ASSIGN(const StoredChunk stored, bytes_for(chunk, list->transforms));
        chunk = stored.chunk;
        chunk.pack = 0;
        PERDURE_ASSIGN(chunk.offset, writer.add(stored.bytes, /*stable=*/false));
      }
    }
    return writer.finish(index_.manifests, index_.loose);
  }

  /// A chunk of the old pack keeps its checksum, whether or not it passes it.
  Result<StoredChunk> bytes_for(const Chunk& chunk, const std::vector<std::string>& transforms) {
    if (chunk.offset != nowhere) {
      PERDURE_TRY(read_from_old(chunk));
      return StoredChunk{chunk, buffer_};
    }
    Result<StoredChunk> stored = sources_.fetch(key_of(chunk), transforms, buffer_);
    note_lack(status_of(stored));
    return stored.ok() ? stored : cannot_mend("");
  }

  void note_lack(const Status& found) {
    if (!found.ok() && !lack_) lack_ = found.error();
  }

  Error cannot_mend(std::string_view how_much) const {
    const Error cause = lack_.value_or(Error{});
    const bool is_lost = cause.kind == ErrorKind::not_found;
    return {is_lost ? ErrorKind::damaged : cause.kind,
            fmt::format(
                "cannot mend {}{}: {}", how_much, tier_.locate(key_),
                is_lost ? "this node sees no sound copy of some of its contents" : cause.message),
            tier_.locate(key_)};
  }

  const Store& store_;
  const PackToMend& pack_;
  Tier& tier_;
  WriteId write_;
  std::string reference_;
  std::string key_;
  ChunkSources sources_;
  std::shared_ptr<PackReader> old_;
  PackIndex index_;
  NeededChunks needed_;
  Bytes buffer_;
  std::optional<Error> lack_;  ///< Why something that it should have can't be had.
  bool has_index_ = false;
  bool is_deleted_ = false;
  bool lacks_mark_ =
      false;  ///< Nothing is left of its write, which mustn't come back as a version.
  bool improves_ = false;
};

}  // namespace

Status mend_pack(const Store& store, const PackToMend& pack, DryRun dry_run) {
  // A prune leaves alone the packs of a write that is held, even if that has been deleted.
  Holds holds(store);
  PERDURE_TRY(holds.hold_for_reading(pack.role, pack.series, pack.name.write));
  PERDURE_ASSIGN(ChunkSources sources,
                 ChunkSources::open(store, pack.series, pack.name.write, ranks_served(pack)));
  return Mender(store, pack, std::move(sources)).run(dry_run);
}

}  // namespace perdure
