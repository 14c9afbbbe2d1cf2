#include "storage/store/reclaim.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "storage/format/parity.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/repack.hpp"

namespace perdure {
namespace {

using NeedsByFile = Needs::mapped_type;

bool has_lost_a_user(const NeededChunks& before, const NeedsByFile& now, const std::string& file) {
  const auto needed = now.find(file);
  return needed == now.end() || std::ranges::any_of(before, [&](const auto& chunk) {
           return !needed->second.contains(chunk.first);
         });
}

class Reclaimer {
 public:
  Reclaimer(const Store& store, Role role, const Series& series, const ReclaimOptions& options)
      : store_(store), role_(role), tier_(store.tier(role)), series_(series), options_(options) {}

  Result<std::uint64_t> run(const DeadWrites& dead) {
    const std::optional<WriteId> oldest = find_suspects(dead);
    if (!oldest) return 0;
    if (role_ != Role::staging) {
      PERDURE_ASSIGN(needs_, gather_needs(store_, role_, series_, dead.all, *oldest,
                                          {.on_progress = options_.on_progress}));
      PERDURE_ASSIGN(damaged_, list_damaged_packs(tier_, series_));
    }
    // Older writes may have users that weren't read.
    needs_.erase(needs_.begin(), needs_.lower_bound(*oldest));
    // Deleting comes before repacking, for which it makes room.
    std::vector<WriteId> emptied;
    for (auto write = dead.all.find(*oldest); write != dead.all.end(); ++write) {
      const bool is_needed = !needs_[*write].empty();
      PERDURE_TRY(clear(*write, !is_needed || dead.fresh.contains(*write) || is_reviewed(*write)));
      if (!is_needed) emptied.push_back(*write);
    }
    for (const Repack& repack : repacks_) {
      const Result<std::uint64_t> freed = repack_if_sparse(tier_, series_, repack);
      freed_ += freed.value_or(0);
      if (!freed.ok()) warn(freed.error().message + "; that pack keeps its unused chunks for now");
    }
    if (!options_.dry_run) PERDURE_TRY(remove_records(dead.fresh, emptied));
    return freed_;
  }

  Result<std::optional<std::uint64_t>> run_unmarked(const WriteId& write) {
    PERDURE_ASSIGN(needs_, gather_needs(store_, role_, series_, {write}, write));
    PERDURE_TRY(clear(write, /*wholly=*/true));
    if (!removed_any_) return std::nullopt;
    return freed_;
  }

 private:
  bool is_reviewed(const WriteId& write) const { return review_from_ && write >= *review_from_; }

  /// Finds what the fresh writes needed. Returns the oldest write that may have something to free.
  std::optional<WriteId> find_suspects(const DeadWrites& dead) {
    review_from_ = options_.review_from;
    std::set<WriteId> retired;
    std::ranges::set_difference(dead.all, dead.fresh, std::inserter(retired, retired.end()));
    for (const WriteId& write : dead.fresh) {
      if (retired.empty() || is_reviewed(*retired.begin())) break;
      Result<Needs> needed = needs_of(tier_, series_, write, retired);
      if (!needed.ok()) {
        review_from_ = *retired.begin();
        break;
      }
      for (auto& [owner, files] : *needed) {
        for (auto& [file, chunks] : files) released_[owner][file].merge(chunks);
      }
    }
    const auto first = std::ranges::find_if(dead.all, [&](const WriteId& write) {
      return dead.fresh.contains(write) || released_.contains(write) || is_reviewed(write);
    });
    return first == dead.all.end() ? std::nullopt : std::optional(*first);
  }

  /// Deletes the files that aren't needed, and notes the others for repacking: `wholly` all that
  /// are in the folder, or else those that have lost a user.
  Status clear(const WriteId& write, bool wholly) {
    const NeedsByFile& needed = needs_[write];
    std::vector<std::string> files;
    if (wholly) {
      PERDURE_ASSIGN(files, our_files(write));
    } else {
      for (const auto& [file, chunks] : released_[write]) {
        if (has_lost_a_user(chunks, needed, file)) files.push_back(file);
      }
    }
    const std::string folder = write_folder(series_, write);
    bool removed = false;
    for (const std::string& file : files) {
      const std::string pack = to_string(write) + '/' + file;
      const auto chunks = needed.find(file);
      if (chunks == needed.end()) {
        PERDURE_TRY(remove_file(pack));
        removed = true;
      } else if (!damaged_.contains(pack)) {
        repacks_.push_back(
            {pack, &chunks->second, options_.repack_below, options_.dry_run, options_.on_progress});
      }
    }
    if (options_.dry_run || (!removed && !needed.empty())) return {};
    if (needed.empty()) PERDURE_TRY(tier_.remove_folder(folder));
    return tier_.settle(folder);
  }

  /// Unfinished ones too.
  Result<std::vector<std::string>> our_files(const WriteId& write) {
    PERDURE_ASSIGN(const auto entries, tier_.list(write_folder(series_, write)));
    std::vector<std::string> files;
    for (const TierEntry& entry : entries) {
      const std::string& name = entry.unfinished_name.empty() ? entry.name : entry.unfinished_name;
      if (parse_shard_file(name) || is_redundancy_file(name)) files.push_back(entry.name);
    }
    return files;
  }

  Status remove_file(const std::string& pack) {
    const std::string key = pack_key(series_, pack);
    if (options_.measure) {
      if (const auto object = tier_.open(key); object.ok()) freed_ += (*object)->size();
    }
    if (options_.on_progress) options_.on_progress();
    if (options_.dry_run) return {};
    removed_any_ = true;
    return tier_.remove(key);
  }

  /// A marked write that has its commit record is one whose space has yet to be freed.
  Status remove_records(const std::set<WriteId>& fresh, const std::vector<WriteId>& emptied) {
    for (const std::string& pack : damaged_) {
      const PackName name = parse_pack_reference(pack).value_or(PackName{});
      const auto owner = needs_.find(name.write);
      if (owner == needs_.end() || owner->second.contains(to_string(name.file))) continue;
      PERDURE_TRY(forget_damage(tier_, series_, pack));
    }
    for (const WriteId& write : fresh) {
      PERDURE_TRY(tier_.remove(record_key(series_, write, Record::commit)));
    }
    if (emptied.empty()) return {};
    PERDURE_TRY(tier_.settle(series_folder(series_)));
    for (const WriteId& write : emptied) {
      // Another prune's repack may have put a pack back.
      PERDURE_ASSIGN(const auto left, our_files(write));
      if (left.empty()) PERDURE_TRY(tier_.remove(record_key(series_, write, Record::mark)));
    }
    return {};
  }

  const Store& store_;
  Role role_;
  Tier& tier_;
  const Series& series_;
  const ReclaimOptions& options_;
  std::optional<WriteId> review_from_;
  Needs released_;  ///< What the fresh writes needed from retired ones.
  Needs needs_;
  std::set<std::string> damaged_;
  std::vector<Repack> repacks_;
  std::uint64_t freed_ = 0;
  bool removed_any_ = false;
};

}  // namespace

Result<std::uint64_t> reclaim(const Store& store, Role role, const Series& series,
                              const DeadWrites& dead, const ReclaimOptions& options) {
  return Reclaimer(store, role, series, options).run(dead);
}

Result<std::optional<std::uint64_t>> reclaim_unmarked(const Store& store, Role role,
                                                      const Series& series, const WriteId& write) {
  const ReclaimOptions options{.measure = true};
  return Reclaimer(store, role, series, options).run_unmarked(write);
}

}  // namespace perdure
