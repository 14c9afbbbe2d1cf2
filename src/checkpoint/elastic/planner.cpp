#include "checkpoint/elastic/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "checkpoint/elastic/fit.hpp"

namespace perdure {
namespace {

/// One rank's wish, and the place for what it gets.
struct Claim {
  std::uint32_t rank = 0;
  const Wish* wish = nullptr;
  Grant* grant = nullptr;
};

std::string_view declared_as(const RegionInfo& region) {
  if (region.distribution == Distribution::replicated) return "replicated";
  if (region.distribution == Distribution::list) return "a list";
  return region.is_box() ? "a box" : "its own";
}

/// A counter or a time, however it was protected.
bool is_one_value(const RegionInfo& region) {
  return region.kind == RegionKind::array && (region.shape.empty() || region.size_bytes() <= 8);
}

std::string ranks_text(std::size_t count) {
  return fmt::format("{} rank{}", count, count == 1 ? "" : "s");
}

/// Meets all the claims on one name.
class RegionPlanner {
 public:
  RegionPlanner(const Census& census, std::size_t readers, std::span<const Claim> claims)
      : writers_(census.ranks()),
        readers_(readers),
        claims_(claims),
        wanted_(*claims.front().wish->info),
        holders_(census.holders(wanted_.name)) {}

  Status run() {
    if (holders_.empty()) return on_rank(claims_.front(), fit(claims_.front(), nullptr).error());
    const bool are_own = std::ranges::all_of(claims_, [](const Claim& claim) {
      return claim.wish->info->distribution == Distribution::per_rank;
    });
    if (same_ranks() && are_own && !is_stored_once(holders_)) {
      own_misfit_ = grant_own();
      if (own_misfit_.ok() || !wanted_.is_box()) return own_misfit_;
    }
    PERDURE_TRY(check_declarations());
    if (wanted_.distribution == Distribution::list) return grant_ranges();
    if (wanted_.is_box()) return grant_boxes();
    return grant_common();
  }

  const Holding* common() const { return common_; }

 private:
  bool same_ranks() const { return writers_ == readers_; }

  static Result<SharedInfo> fit(const Claim& claim, const Holding* holding) {
    return fit_as_stored(*claim.wish, holding == nullptr ? nullptr : holding->info);
  }

  Error on_rank(const Claim& claim, const Error& error) const {
    return readers_ == 1 ? error : error.within(fmt::format("rank {}", claim.rank));
  }

  Error refuse(std::string_view why) const {
    if (!own_misfit_.ok()) {
      return make_error(ErrorKind::mismatch, "{}, and can't be split anew: {}",
                        own_misfit_.error().message, why);
    }
    return make_error(ErrorKind::mismatch, "region \"{}\" can't go from {} to {}: {}", wanted_.name,
                      ranks_text(writers_), readers_, why);
  }

  Status check_declarations() const {
    for (const Claim& claim : claims_) {
      if (declared_as(*claim.wish->info) == declared_as(wanted_)) continue;
      return make_error(ErrorKind::mismatch,
                        "rank {} protects region \"{}\" as {}, but rank {} as {}",
                        claims_.front().rank, wanted_.name, declared_as(wanted_), claim.rank,
                        declared_as(*claim.wish->info));
    }
    return {};
  }

  Status grant_own() {
    for (const Claim& claim : claims_) {
      Result<SharedInfo> info = fit(claim, holding_of(holders_, claim.rank));
      if (!info.ok()) return on_rank(claim, info.error());
      *claim.grant = {*std::move(info), {{claim.rank}}};
    }
    return {};
  }

  /// `boxes` are those of the claims, in their order.
  Status grant_parts(const GlobalArray& stored, std::vector<GlobalArray::Part> boxes,
                     bool must_fill) {
    if (must_fill) {
      const Status fills = status_of(GlobalArray::of_boxes(boxes));
      if (!fills.ok()) return refuse("as it is protected, " + fills.error().message);
    }
    for (std::size_t index = 0; index < claims_.size(); ++index) {
      Grant grant{std::make_shared<const RegionInfo>(std::move(boxes[index].info))};
      for (const GlobalArray::Part* part : stored.parts_in(box_of(*grant.info))) {
        grant.supplies.push_back({part->rank, part->info.offset[0]});
      }
      *claims_[index].grant = std::move(grant);
    }
    return {};
  }

  Status grant_boxes() {
    std::vector<GlobalArray::Part> boxes;
    for (const Claim& claim : claims_) {
      if (!are_boxes_of_one_array(*holders_.front().info, *claim.wish->info)) {
        return on_rank(claim, misfit(*holders_.front().info, *claim.wish->info));
      }
      boxes.push_back({claim.rank, *claim.wish->info});
    }
    const Result<GlobalArray> stored = GlobalArray::of_boxes(parts_of(holders_));
    if (!stored.ok()) return refuse("as it is stored, " + stored.error().message);
    return grant_parts(*stored, std::move(boxes), /*must_fill=*/true);
  }

  Result<ItemRange> range_for(std::size_t index, const GlobalArray& list) const {
    const Claim& claim = claims_[index];
    const std::uint64_t total = list.shape()[0];
    const std::optional<ItemRange>& chosen = claim.wish->range;
    if (chosen.has_value() != claims_.front().wish->range.has_value()) {
      return refuse(fmt::format("of ranks {} and {}, only one has chosen its range",
                                claims_.front().rank, claim.rank));
    }
    if (!chosen) {
      return same_ranks() ? own_share(list, claim.rank) : even_share(total, index, claims_.size());
    }
    if (chosen->count <= total && chosen->first <= total - chosen->count) return *chosen;
    return refuse(fmt::format("rank {} has chosen {} items from item {}, but there are {}",
                              claim.rank, chosen->count, chosen->first, total));
  }

  /// For ranks that each get their own items back, which must leave none out.
  Status check_holders_claim() const {
    for (const Holding& holder : holders_) {
      const std::uint64_t count = holder.info->shape[0];
      if (count == 0 || std::ranges::binary_search(claims_, holder.shard, {}, &Claim::rank)) {
        continue;
      }
      return refuse(
          fmt::format("rank {} stored {} of its items, but doesn't restore it; protect it there "
                      "too, or choose ranges that take all the items",
                      holder.shard, count));
    }
    return {};
  }

  Status grant_ranges() {
    for (const Claim& claim : claims_) {
      if (have_same_items(*holders_.front().info, *claim.wish->info)) continue;
      return on_rank(claim, misfit(*holders_.front().info, *claim.wish->info));
    }
    const Result<GlobalArray> list = GlobalArray::of_lists(parts_of(holders_));
    if (!list.ok()) return refuse("as it is stored, " + list.error().message);
    std::vector<GlobalArray::Part> boxes;
    for (std::size_t index = 0; index < claims_.size(); ++index) {
      const Wish& wish = *claims_[index].wish;
      PERDURE_ASSIGN(const ItemRange range, range_for(index, *list));
      if (!wish.resizable && wish.info->shape[0] != range.count) {
        return refuse(fmt::format(
            "rank {} gets {} items, but protects {}; select the version to learn its share",
            claims_[index].rank, range.count, wish.info->shape[0]));
      }
      boxes.push_back({claims_[index].rank, range_as_box(*wish.info, range, list->shape()[0])});
    }
    const bool are_chosen = claims_.front().wish->range.has_value();
    if (same_ranks() && !are_chosen) PERDURE_TRY(check_holders_claim());
    return grant_parts(*list, std::move(boxes), /*must_fill=*/are_chosen);
  }

  /// Why the first holder's bytes can't stand for all, or "".
  std::string why_not_common() const {
    const RegionInfo& stored = *holders_.front().info;
    if (is_stored_once(holders_)) return "";
    if (stored.distribution == Distribution::list) return "it is stored as a list";
    if (const Holding* other = first_to_differ(holders_)) {
      return fmt::format("it differed between ranks {} and {}", holders_.front().shard,
                         other->shard);
    }
    if (wanted_.distribution == Distribution::replicated) return "";
    if (holders_.size() < writers_) return "only " + ranks_text(holders_.size()) + " stored it";
    // One rank agrees with itself about anything, even about its share of the particles.
    if (writers_ == 1 && !is_one_value(stored)) return "nothing says how the ranks share it";
    return "";
  }

  Status grant_common() {
    const Holding& first = holders_.front();
    if (first.info->is_box()) return on_rank(claims_.front(), misfit(*first.info, wanted_));
    if (const std::string why = why_not_common(); !why.empty()) {
      if (wanted_.distribution == Distribution::replicated) {
        return refuse("it is protected as replicated, but " + why);
      }
      return refuse(fmt::format(
          "{}; protect it as a list, as a box with a global shape, or as replicated if it is the "
          "same on all ranks, or else restart on {}",
          why, ranks_text(writers_)));
    }
    // A broadcast would have every rank make room for what only one wants.
    if (claims_.size() > 1) common_ = &first;
    for (const Claim& claim : claims_) {
      Result<SharedInfo> info = fit(claim, &first);
      if (!info.ok()) return on_rank(claim, info.error());
      *claim.grant = {*std::move(info), {}, /*is_common=*/common_ != nullptr};
      if (common_ == nullptr) claim.grant->supplies = {{first.shard}};
    }
    return {};
  }

  const std::uint32_t writers_;
  const std::size_t readers_;
  const std::span<const Claim> claims_;  ///< In the order of the ranks.
  const RegionInfo& wanted_;             ///< By the first of them.
  const std::span<const Holding> holders_;
  Status own_misfit_;  ///< Why the ranks can't each have their own back, if that was tried.
  const Holding* common_ = nullptr;
};

bool reads_only(const RankPlan& plan, std::uint32_t shard) {
  return std::ranges::all_of(plan.grants, [&](const Grant& grant) {
    return std::ranges::all_of(grant.supplies, [&](const Supply& s) { return s.shard == shard; });
  });
}

}  // namespace

Result<std::vector<RankPlan>> plan_restore(const Census& census,
                                           const std::vector<std::vector<Wish>>& wishes_by_rank) {
  std::vector<RankPlan> plans(wishes_by_rank.size());
  std::vector<std::vector<Claim>> claims;
  std::unordered_map<std::string_view, std::size_t> by_name;
  for (std::uint32_t rank = 0; rank < plans.size(); ++rank) {
    const std::vector<Wish>& wishes = wishes_by_rank[rank];
    plans[rank].grants.resize(wishes.size());
    for (std::size_t index = 0; index < wishes.size(); ++index) {
      const auto [place, is_new] = by_name.try_emplace(wishes[index].info->name, claims.size());
      if (is_new) claims.emplace_back();
      claims[place->second].push_back({rank, &wishes[index], &plans[rank].grants[index]});
    }
  }

  std::vector<Holding> common;
  for (const std::vector<Claim>& on_one_name : claims) {
    RegionPlanner planner(census, plans.size(), on_one_name);
    PERDURE_TRY(planner.run());
    if (planner.common() != nullptr) common.push_back(*planner.common());
  }
  bool keeps_shards = plans.size() == census.ranks();
  for (std::uint32_t rank = 0; rank < plans.size(); ++rank) {
    keeps_shards = keeps_shards && reads_only(plans[rank], rank);
  }
  for (RankPlan& plan : plans) {
    plan.common = common;
    plan.keeps_shards = keeps_shards;
  }
  return plans;
}

}  // namespace perdure
