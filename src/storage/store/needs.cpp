#include "storage/store/needs.hpp"

#include <algorithm>
#include <mutex>

#include "base/threads.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/pack_reader.hpp"

namespace perdure {
namespace {

/// Reading an index is mostly waiting, on a shared tier.
constexpr std::size_t indexes_per_thread = 8;
constexpr std::size_t most_index_threads = 8;
constexpr int most_rounds = 16;

/// The packs of one write that have been read, and the ranks whose manifests they had.
struct Seen {
  bool skips_damaged = false;
  std::set<std::string> packs;
  std::set<std::uint32_t> ranks;
  bool lost_manifests = false;  ///< A pack went, or was repacked, before it could be read.
};

Status read_packs(Tier& tier, const Series& series, const WriteId& write,
                  std::vector<ShardFileName> files, const std::set<WriteId>& from, Seen& seen,
                  Needs& needs) {
  std::erase_if(files, [&](const ShardFileName& file) {
    return file.kind == ShardFile::slot || seen.packs.contains(to_string(file));
  });
  std::mutex mutex;
  const std::size_t threads =
      std::clamp<std::size_t>(files.size() / indexes_per_thread, 1, most_index_threads);
  return parallel_for(files.size(), threads, [&](std::size_t at, std::size_t /*thread*/) -> Status {
    const auto pack = PackReader::open(tier, pack_key(series, pack_reference(write, files[at])));
    const Result<PackIndex> index = pack.ok() ? (*pack)->read_index() : pack.error();
    const std::lock_guard lock(mutex);
    if (index.is(ErrorKind::not_found)) {
      seen.lost_manifests = true;
      return {};
    }
    if (index.is(ErrorKind::damaged) && seen.skips_damaged) return {};
    PERDURE_TRY(index);
    seen.packs.insert(to_string(files[at]));
    seen.lost_manifests |= files[at].kind == ShardFile::pack && index->manifests.empty();
    for (const Manifest& manifest : index->manifests) seen.ranks.insert(manifest.shard.rank);
    add_needs(*index, from, needs);
    return {};
  });
}

Error unreadable(const Series& series, const WriteId& write, Error cause) {
  if (cause.kind != ErrorKind::damaged) return cause;
  cause.message = fmt::format(
      "no space is freed, since what {} needs from older versions can't be told: {}; mend that "
      "version with `perdure verify --repair`, or delete {}@{} with `perdure rm`",
      describe(series, write), cause.message, to_string(series), write.version);
  return cause;
}

class NeedsSurvey {
 public:
  NeedsSurvey(const Store& store, Role role, const Series& series, const std::set<WriteId>& dead,
              const NeedsOptions& options)
      : tier_(store.tier(role)),
        is_shared_(store.is_shared(role)),
        series_(series),
        dead_(dead),
        options_(options) {}

  /// Whether there are writes that it didn't know of.
  Result<bool> list(const WriteId& after) {
    PERDURE_ASSIGN(listing_, list_writes(tier_, series_));
    bool any_new = false;
    for (auto at = listing_.writes.upper_bound(after); at != listing_.writes.end(); ++at) {
      if (!dead_.contains(at->first))
        any_new |= writes_.try_emplace(at->first, Seen{options_.skip_damaged}).second;
    }
    return any_new;
  }

  /// Oldest first: a write that is pruned meanwhile has passed its needs on to later ones.
  /// Returns whether it has every manifest of every write.
  Result<bool> read() {
    bool all_whole = true;
    for (auto& [write, seen] : writes_) {
      if (seen.ranks.size() >= write.ranks) continue;
      const Status status = read_write(write, seen);
      if (!status.ok()) return unreadable(series_, write, status.error());
      all_whole &= seen.ranks.size() >= write.ranks;
      if (options_.on_progress) options_.on_progress();
    }
    return all_whole;
  }

  Needs take() { return std::move(needs_); }

 private:
  Status read_write(const WriteId& write, Seen& seen) {
    PERDURE_ASSIGN(auto files, list_shard_files(tier_, series_, write));
    PERDURE_TRY(read_packs(tier_, series_, write, std::move(files), dead_, seen, needs_));
    const auto listed = listing_.writes.find(write);
    if (!is_shared_ || listed == listing_.writes.end() || !listed->second.committed) return {};
    // Its record says that the rest are there, whatever the listing does.
    std::vector<ShardFileName> unlisted;
    for (std::uint32_t rank = 0; rank < write.ranks; ++rank) {
      if (!seen.ranks.contains(rank)) unlisted.push_back({rank});
    }
    return read_packs(tier_, series_, write, std::move(unlisted), dead_, seen, needs_);
  }

  Tier& tier_;
  bool is_shared_;
  const Series& series_;
  const std::set<WriteId>& dead_;
  const NeedsOptions& options_;
  SeriesListing listing_;
  std::map<WriteId, Seen> writes_;
  Needs needs_;
};

}  // namespace

void add_needs(const PackIndex& index, const std::set<WriteId>& from, Needs& needs) {
  for (const ChunkList* list : index.lists()) {
    std::vector<NeededChunks> by_number(list->packs.size() + 1);
    for (const Chunk& chunk : list->chunks) {
      if (chunk.pack != 0) by_number[chunk.pack].try_emplace(key_of(chunk), chunk.stored_size);
    }
    for (std::size_t number = 1; number < by_number.size(); ++number) {
      const std::optional<PackName> name = parse_pack_reference(list->packs[number - 1].name);
      if (!name || !from.contains(name->write) || by_number[number].empty()) continue;
      needs[name->write][to_string(name->file)].merge(by_number[number]);
    }
  }
}

Result<Needs> gather_needs(const Store& store, Role role, const Series& series,
                           const std::set<WriteId>& dead, const WriteId& after,
                           const NeedsOptions& options) {
  NeedsSurvey survey(store, role, series, dead, options);
  PERDURE_TRY(survey.list(after));
  PERDURE_ASSIGN(bool all_whole, survey.read());
  if (!all_whole && store.tier(role).facts().value_or({}).networked) {
    // A writer that has just let go of its base may have a pack that doesn't show yet.
    store.clock().sleep(listing_lag);
    PERDURE_ASSIGN(all_whole, survey.read());
  }
  // What is built on a write that has been read needs nothing that it didn't. But one that was
  // missed may have had a successor, and been pruned, since the listing.
  for (int round = 0; !all_whole; ++round) {
    PERDURE_ASSIGN(const bool any_new, survey.list(after));
    if (!any_new) break;
    if (round == most_rounds) {
      return make_error(ErrorKind::busy, "no space is freed, since {} changes too fast; try again",
                        store.tier(role).locate(series_folder(series)));
    }
    PERDURE_ASSIGN(all_whole, survey.read());
  }
  return survey.take();
}

Result<Needs> needs_of(Tier& tier, const Series& series, const WriteId& write,
                       const std::set<WriteId>& from) {
  PERDURE_ASSIGN(auto files, list_shard_files(tier, series, write));
  Seen seen;
  Needs needs;
  PERDURE_TRY(read_packs(tier, series, write, std::move(files), from, seen, needs));
  if (!seen.lost_manifests) return needs;
  return make_error(ErrorKind::not_found, "{} has been pruned", describe(series, write));
}

}  // namespace perdure
