#include "checkpoint/client/recovery.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/log.hpp"
#include "checkpoint/client/shard_finder.hpp"
#include "checkpoint/client/trials.hpp"
#include "storage/store/listing.hpp"

namespace perdure {
namespace {

using Pick = VersionQuery::Pick;

/// A search starts again when another job prunes what it was about to read.
constexpr int most_searches = 6;

/// Orders candidates: the greatest is tried first. All zeros stands for none.
using Preference = std::array<std::uint64_t, 6>;

Preference preference_of(const WriteId& write, Pick pick) {
  return {pick == Pick::highest ? write.version + 1 : 1,
          write.attempt.generation,
          write.attempt.id,
          write.sequence,
          write.version,
          write.ranks};
}

WriteId write_of(const Preference& p) {
  return {{p[1], p[2]}, p[3], p[4], static_cast<std::uint32_t>(p[5])};
}

/// What the ranks together can tell about a write before reading it.
struct Evidence {
  Status all_present;
  bool recorded = false;  ///< Some tier says that it was complete.
  bool pruned = false;    ///< Some tier has dropped it since the listing.
};

/// One pass over the candidates. Only rank 0 lists the shared tier, and one rank of each node its
/// own tiers; everything else goes by name.
class Search {
 public:
  Search(const RecoveryContext& context, const VersionQuery& query, const Examine& examine)
      : context_(context),
        store_(context.store),
        group_(context.group),
        query_(query),
        examine_(examine) {}

  Result<std::optional<WriteId>> run() {
    // Local tiers first, the way that shards move, so that none is missed on its way.
    PERDURE_TRY(group_.agree(context_.node_leader ? list(/*shared=*/false) : Status{}));
    PERDURE_TRY(group_.agree(group_.rank() == 0 ? list(/*shared=*/true) : Status{}));
    while (true) {
      PERDURE_ASSIGN(const std::optional<WriteId> write, next_candidate());
      if (!write) break;
      PERDURE_ASSIGN(const bool passed, try_candidate(*write));
      if (passed) return write;
      if (context_.trials != nullptr) context_.trials->drop();
      passed_over_any_ = true;
      context_.holds.release_readers();
      if (query_.pick == Pick::exactly && !failures_.empty()) break;
    }
    if (failures_.empty()) return std::nullopt;
    if (query_.pick == Pick::exactly) return failures_.front();
    return failures_.front().within(
        fmt::format("no version of {} can be restored", to_string(query_.series)));
  }

  bool raced_with_prune() const { return raced_with_prune_; }
  bool passed_over_any() const { return passed_over_any_; }
  const std::vector<Error>& failures() const { return failures_; }
  /// Of the write that was found.
  ShardFinder& finder() const { return *finder_; }

 private:
  Status list(bool shared) {
    for (const Role role : store_.roles()) {
      if (store_.is_shared(role) != shared) continue;
      Tier& tier = store_.tier(role);
      auto listing = list_writes(tier, query_.series);
      // A store that has gone lists as empty, which must not pass for "no checkpoint".
      if (listing.ok() && role == Role::persistent) {
        if (const auto there = tier.facts(); !there.ok()) listing = there.error();
      }
      if (!listing.ok()) return store_.on_tier(role, listing.error());
      for (auto& [write, notes] : listing->notes) notes_[write][role] = std::move(notes);
      for (const auto& [write, listed] : listing->writes) {
        const bool wanted = query_.pick == Pick::exactly ? write.version == query_.version
                                                         : write.version <= query_.version;
        if (wanted && !listed.marked) {
          candidates_[preference_of(write, query_.pick)][role] = listed.committed;
        }
      }
    }
    return {};
  }

  /// The greatest candidate that any rank has left, found field by field.
  Result<std::optional<WriteId>> next_candidate() {
    const Preference mine = candidates_.empty() ? Preference{} : candidates_.rbegin()->first;
    Preference best{};
    bool leading = true;
    for (std::size_t field = 0; field < best.size(); ++field) {
      std::uint64_t inverted = leading ? ~mine[field] : UINT64_MAX;
      PERDURE_TRY(group_.reduce({&inverted, 1}, Reduce::minimum));
      best[field] = ~inverted;
      leading = leading && mine[field] == best[field];
      if (best[0] == 0) return std::nullopt;
    }
    listed_.clear();
    if (leading) listed_ = std::move(candidates_.extract(mine).mapped());
    return write_of(best);
  }

  Result<Evidence> gather_evidence(const WriteId& write, ShardFinder& finder) {
    const Series& series = query_.series;
    Evidence mine;
    bool recorded_as_shared = false;
    for (const Role role : store_.roles()) {
      const auto listed = listed_.find(role);
      if (listed == listed_.end() && (!store_.is_shared(role) || group_.rank() != 0)) continue;
      Tier& tier = store_.tier(role);
      const bool stays = context_.holds.hold_for_reading(role, series, write).value_or(true);
      if (listed == listed_.end()) continue;
      const bool was_recorded = listed->second;
      const bool recorded = stays && was_recorded &&
                            tier.exists(record_key(series, write, Record::commit)).value_or(true);
      mine.pruned |= !stays || recorded != was_recorded;
      // A local record may outlive the last of its shards, which their ranks delete.
      mine.recorded |= recorded && (store_.is_shared(role) ||
                                    !list_shards(tier, series, write).value_or({0}).empty());
      recorded_as_shared |= recorded && store_.is_shared(role);
    }
    // One rank that reads alone can't see the other nodes, and takes its own node's word for them.
    const bool on_trust = query_.source_rank && mine.recorded && !recorded_as_shared;
    PERDURE_ASSIGN(Whereabouts found, on_trust ? Whereabouts{} : finder.survey());
    std::array<std::uint64_t, 2> all{!mine.recorded, !mine.pruned};
    PERDURE_TRY(group_.reduce(all, Reduce::minimum));
    return Evidence{std::move(found.all_present), all[0] == 0 || found.remembered, all[1] == 0};
  }

  Status check_rank_count(const WriteId& write) const {
    if (query_.any_rank_count) return {};
    const std::string what = describe(query_.series, write);
    if (query_.source_rank ? *query_.source_rank < write.ranks : write.ranks == group_.size()) {
      return {};
    }
    if (query_.source_rank) {
      return make_error(ErrorKind::mismatch, "{} was written by {} ranks, so it has no rank {}",
                        what, write.ranks, *query_.source_rank);
    }
    return make_error(ErrorKind::mismatch,
                      "{} was written by {} rank{}, and this job has {}; restart on {}", what,
                      write.ranks, write.ranks == 1 ? "" : "s", group_.size(), write.ranks);
  }

  /// Whether the write is rejected, or keeps failing to be restored, and wasn't asked for.
  Result<bool> is_passed_over(const WriteId& write) {
    if (context_.trials == nullptr) return false;
    PERDURE_ASSIGN(
        const std::string objection,
        context_.trials->take_up(group_, query_.series, write, std::move(notes_[write])));
    if (objection.empty() || query_.pick == Pick::exactly) return false;
    failures_.push_back(make_error(
        ErrorKind::damaged, "{} is passed over, since {}; `perdure accept STORE {}@{}` undoes that",
        describe(query_.series, write), objection, to_string(query_.series), write.version));
    return true;
  }

  /// False if the search should go on.
  Result<bool> try_candidate(const WriteId& write) {
    finder_ = std::make_shared<ShardFinder>(store_, group_, query_.series, write, context_.threads,
                                            context_.peers);
    PERDURE_ASSIGN(const Evidence evidence, gather_evidence(write, *finder_));
    if (!evidence.all_present.ok() && !evidence.recorded) {
      raced_with_prune_ |= evidence.pruned;
      return false;
    }
    PERDURE_ASSIGN(const bool is_unwanted, is_passed_over(write));
    if (is_unwanted) return false;
    if (const Status fits = group_.agree(check_rank_count(write)); !fits.ok()) return fits.error();

    Status readable = evidence.all_present;
    if (readable.ok()) readable = examine_({write, finder_, context_.threads});
    if (readable.ok()) return true;
    raced_with_prune_ |= evidence.pruned;

    Error failure = readable.error().within("cannot restore " + describe(query_.series, write));
    // Older versions might restore, and silently lose all that has been computed since.
    if (failure.kind == ErrorKind::unsupported || failure.kind == ErrorKind::mismatch)
      return failure;
    if (failure.kind == ErrorKind::not_found) failure.kind = ErrorKind::damaged;
    failures_.push_back(std::move(failure));
    return false;
  }

  const RecoveryContext& context_;
  const Store& store_;
  Group& group_;
  const VersionQuery& query_;
  const Examine& examine_;
  /// What this rank has listed: on which tiers, and whether with a commit record there.
  std::map<Preference, std::map<Role, bool>> candidates_;
  std::map<Role, bool> listed_;  ///< The same, for the candidate being tried.
  std::map<WriteId, Trials::Notes> notes_;
  std::shared_ptr<ShardFinder> finder_;  ///< Of the candidate being tried.
  std::vector<Error> failures_;
  bool raced_with_prune_ = false;
  bool passed_over_any_ = false;
};

Status open_own_shard(Group& group, const VersionQuery& query, const Candidate& candidate,
                      std::unique_ptr<ShardReader>& reader) {
  reader.reset();
  const std::uint32_t mine = query.source_rank.value_or(group.rank());
  PERDURE_ASSIGN(ShardFinder::Opened opened, candidate.finder->open({&mine, 1}));
  Result<std::unique_ptr<ShardReader>>& own = opened.front();
  PERDURE_TRY(
      group.agree(without_exceptions([&] { return own.ok() ? (*own)->check() : status_of(own); })));
  reader = *std::move(own);
  return {};
}

}  // namespace

Result<bool> search_versions(const RecoveryContext& context, const VersionQuery& query,
                             const Examine& examine) {
  for (int searches = 1;; ++searches) {
    context.holds.release_readers();
    if (context.trials != nullptr) context.trials->drop();
    Search search(context, query, examine);
    const Result<std::optional<WriteId>> found = search.run();
    const std::optional<WriteId> write = found.value_or(std::nullopt);
    // A prune leaves no trace of a write that had no record yet, so "none" gets a second look.
    const bool doubtful = found.ok() && !write && search.passed_over_any() && searches == 1;
    if ((search.raced_with_prune() || doubtful) && searches < most_searches) continue;

    if (!found.ok()) context.holds.release_readers();
    PERDURE_TRY(found);
    if (!write) return false;
    for (const Error& failure : search.failures()) {
      if (context.group.rank() != 0) break;
      warn(fmt::format("{}; falling back to version {}", failure.message, write->version));
    }
    PERDURE_TRY(search.finder().settle());
    return true;
  }
}

Result<std::unique_ptr<ShardReader>> find_version(const RecoveryContext& context,
                                                  const VersionQuery& query) {
  std::unique_ptr<ShardReader> reader;
  PERDURE_ASSIGN(const bool found, search_versions(context, query, [&](const Candidate& candidate) {
                   return open_own_shard(context.group, query, candidate, reader);
                 }));
  if (!found) reader.reset();
  return reader;
}

}  // namespace perdure
