#include "veloc/version_finder.hpp"

#include <array>
#include <climits>

#include "base/log.hpp"
#include "kernels/hash.hpp"
#include "storage/format/imported.hpp"
#include "storage/store/listing.hpp"

namespace perdure::drop_in {
namespace {

Status check_request(const RestartRequest& request) {
  PERDURE_TRY(check_series_name(request.name));
  if (request.version >= 0) return {};
  return make_error(ErrorKind::invalid_argument, "version {} of {} is negative", request.version,
                    request.name);
}

}  // namespace

Result<int> VersionFinder::offer(const RestartRequest& request) {
  forget_offer();
  PERDURE_TRY(request.target_rank < 0 ? status_of(agree_on(request)) : check_request(request));
  offered_as_ = request;
  if (request.version == 0) offered_as_.version = INT_MAX;
  PERDURE_ASSIGN(offered_, find(offered_as_, VersionQuery::Pick::highest));
  if (!offered_) return no_version;
  offered_as_.version = static_cast<int>(offered_->manifest().shard.write.version);
  return offered_as_.version;
}

Result<std::unique_ptr<RestartSource>> VersionFinder::open(const RestartRequest& request) {
  Group& group = session_.group();
  std::uint64_t none_has_target = request.target_rank < 0 ? 1 : 0;
  PERDURE_TRY(group.reduce({&none_has_target, 1}, Reduce::minimum));
  if (none_has_target == 1) {
    PERDURE_ASSIGN(const bool is_on_offer, agree_on(request));
    return take_or_find(request, is_on_offer);
  }
  RestartRequest own = request;
  if (own.target_rank < 0) own.target_rank = static_cast<int>(group.rank());
  auto reader = without_exceptions([&]() -> Result<std::unique_ptr<RestartSource>> {
    PERDURE_TRY(check_request(own));
    return take_or_find(own, offered_ && offered_as_ == request);
  });
  PERDURE_TRY(group.agree(status_of(reader)));
  return reader;
}

Result<std::unique_ptr<RestartSource>> VersionFinder::take_or_find(const RestartRequest& request,
                                                                   bool is_on_offer) {
  if (is_on_offer) return std::move(offered_);
  forget_offer();
  PERDURE_ASSIGN(auto reader, find(request, VersionQuery::Pick::exactly));
  if (reader) return reader;
  return make_error(ErrorKind::not_found, "there is no complete version {} of {}", request.version,
                    request.name);
}

Result<bool> VersionFinder::agree_on(const RestartRequest& request) {
  Group& group = session_.group();
  PERDURE_TRY(group.agree(check_request(request)));

  // The least of the keys and the least of their complements match only if all keys are equal.
  const std::uint64_t key =
      hash_bytes(bytes_of(request.name)).low + static_cast<std::uint64_t>(request.version);
  std::array<std::uint64_t, 3> least{key, ~key, offered_ && offered_as_ == request ? 1U : 0U};
  PERDURE_TRY(group.reduce(least, Reduce::minimum));
  if (least[0] == ~least[1]) return least[2] == 1;
  return make_error(ErrorKind::invalid_argument,
                    "all ranks must ask for the same checkpoint, but only some ask for version {} "
                    "of {}",
                    request.version, request.name);
}

/// The job's own versions go first, since it wrote them later. An imported one is VeloC's too, and
/// gives way to a higher number among the files.
Result<std::unique_ptr<RestartSource>> VersionFinder::find(const RestartRequest& request,
                                                           VersionQuery::Pick pick) {
  auto stored = find_in_store(request, pick);
  const bool is_exact = pick == VersionQuery::Pick::exactly;
  if (!stored.ok() && (is_exact || !stored.is(ErrorKind::damaged))) return stored.error();
  auto own = stored.ok() ? restart_source_of(std::move(*stored)) : nullptr;
  if (own && is_exact) return own;

  const auto limit = static_cast<std::uint64_t>(request.version);
  InheritedQuery query{request.name, is_exact ? limit : 0, limit, session_.series("").owner};
  query.is_independent = query.id.has_value();
  if (request.target_rank >= 0) query.id = request.target_rank;
  if (own) query.lowest = own->manifest().shard.write.version + 1;
  const std::unique_ptr<Group> alone = query.id ? make_solo_group() : nullptr;
  Group& group = alone ? *alone : session_.group();
  if (own && !is_imported(own->manifest().attributes)) {
    if (group.rank() == 0) inherited_.warn_if_later(query, own->manifest());
    return own;
  }

  auto inherited = inherited_.find(group, query);
  const auto fall_back = [&](const Error& cause, std::unique_ptr<RestartSource> instead) {
    if (group.rank() == 0) {
      warn(fmt::format("{}; falling back to VeloC's version {}", cause.message,
                       instead->manifest().shard.write.version));
    }
    return instead;
  };
  if (!stored.ok()) {
    if (!inherited.ok() || !*inherited) return stored.error();
    return fall_back(stored.error(), *std::move(inherited));
  }
  if (own && inherited.is(ErrorKind::damaged)) return fall_back(inherited.error(), std::move(own));
  if (inherited.ok() && !*inherited) return own;
  return inherited;
}

/// VeloC's files don't say whether an id is a rank's, so an import may have taken ours for one.
Result<std::unique_ptr<ShardReader>> VersionFinder::find_imported(VersionQuery query) {
  query.source_rank = std::exchange(query.series.owner, std::nullopt);
  const Store& store = session_.store();
  const auto listing = list_writes(store.tier(store.roles().back()), query.series).value_or({});
  if (listing.writes.empty() || listing.writes.rbegin()->first.attempt.generation != 0)
    return nullptr;
  auto shard = session_.find(query);
  if (shard.is(ErrorKind::mismatch)) return nullptr;
  return shard;
}

Result<std::unique_ptr<ShardReader>> VersionFinder::find_in_store(const RestartRequest& request,
                                                                  VersionQuery::Pick pick) {
  VersionQuery query{session_.series(request.name), pick,
                     static_cast<std::uint64_t>(request.version)};
  if (request.target_rank < 0) {
    PERDURE_ASSIGN(auto reader, session_.find(query));
    if (reader || !query.series.owner) return reader;
    return find_imported(query);
  }

  // VeloC numbers ranks and independent processes alike, so the target may be either.
  const auto target = static_cast<std::uint32_t>(request.target_rank);
  const bool is_independent = query.series.owner.has_value();
  if (is_independent) {
    query.series.owner = target;
    PERDURE_ASSIGN(auto reader, session_.find(query));
    if (reader) return reader;
    query.series.owner.reset();
  }
  query.source_rank = target;
  auto shard = session_.find(query);
  // An independent process asked for an id first, so a job without that rank only means "none".
  if (shard.is(ErrorKind::mismatch) && is_independent) return nullptr;
  return shard;
}

}  // namespace perdure::drop_in
