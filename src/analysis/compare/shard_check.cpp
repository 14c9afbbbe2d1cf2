#include "analysis/compare/shard_check.hpp"

#include <algorithm>
#include <map>

#include "analysis/compare/regions.hpp"

namespace perdure::analysis {
namespace {

using ReferenceFields = std::map<std::string, std::vector<Field>>;

constexpr const char* other_ranks = "each rank has its own, and the reference had other ranks";

/// What one rank, or all, made of one region.
struct Share {
  Evidence evidence;
  std::uint64_t ranks = 0;
  std::uint64_t cells = 0;
  std::uint64_t pooled_ranks = 0;
  bool is_part = false;  ///< Of one array, which the ranks' cells must add up to.
  bool is_adrift =
      false;  ///< It has no place in the reference, so nor have later parts of its list.
};

Result<ReferenceFields> fields_by_name(Snapshot reference, std::uint32_t ranks) {
  const JoinOptions options{.merge_copies = reference.ranks != ranks};
  PERDURE_ASSIGN(std::vector<Field> fields, join(std::move(reference), options));
  ReferenceFields by_name;
  for (Field& field : fields) by_name[field.info.name].push_back(std::move(field));
  return by_name;
}

bool is_ranks_own(const RegionInfo& info) {
  return !info.is_box() && info.distribution == Distribution::per_rank;
}

/// Gives a rank's lone part its place in the reference's array. False if that can't be told.
bool place_in(Field& own, const Field& reference) {
  Part& part = own.parts.front();
  if (part.info.is_box()) {
    part.start = part.info.offset;
    own.info.shape = part.info.global_shape;
    return true;
  }
  const auto twin = std::ranges::find(reference.parts, part.rank, &Part::rank);
  if (twin == reference.parts.end() || twin->info.shape != part.info.shape) return false;
  part.start = twin->start;
  own.info.shape = reference.info.shape;
  return true;
}

Status examine_field(const Field& own, const Field& reference, const Tolerance& tolerance,
                     Share& share) {
  const FieldPair pair(own, reference, {tolerance, /*quick=*/true}, {}, /*a_leads=*/true);
  const bool pools = share.is_part && !reference.has_data() && reference.global_grid() &&
                     own.info.type != ElementType::opaque;
  const FieldPair::Pass pass = pools ? FieldPair::Pass::pooled : FieldPair::Pass::plain;
  Workspace space;
  for (std::uint64_t unit = 0;
       unit < pair.units(pass) && share.evidence.verdict != Verdict::different; ++unit) {
    const Status examined = pair.examine(pass, unit, space, share.evidence);
    if (examined.is(ErrorKind::not_found)) {
      share.evidence.add_unmeasured(Verdict::undecided, examined.error().message);
      return {};
    }
    PERDURE_TRY(examined);
  }
  share.pooled_ranks = pools ? 1 : 0;
  return {};
}

Result<Share> examine_part(Part part, std::uint32_t ranks, std::uint32_t reference_ranks,
                           const std::vector<Field>& candidates, const Tolerance& tolerance) {
  const std::uint32_t rank = part.rank;
  const bool is_list = part.info.distribution == Distribution::list && ranks > 1;
  const bool is_replicated = part.info.distribution == Distribution::replicated;
  const bool is_own = is_ranks_own(part.info);
  // A list that has only this part would be joined as if it were the whole.
  part.info.distribution = Distribution::per_rank;
  PERDURE_ASSIGN(std::vector<Field> joined, join({.shards = {{rank, {std::move(part)}}}}, {}));
  Field& own = joined.front();
  Share share{.ranks = 1, .cells = cells_in(own.parts.front().box().shape)};
  const auto found = std::ranges::find_if(
      candidates, [&](const Field& field) { return field.rank.value_or(rank) == rank; });
  if (!candidates.empty() && candidates.front().rank && ranks != reference_ranks) {
    share.evidence.add_unmeasured(Verdict::undecided, other_ranks);
    return share;
  }
  if (found == candidates.end()) {
    share.evidence.add_unmeasured(Verdict::different, "the reference lacks it");
    return share;
  }
  const RegionInfo& theirs = found->parts.front().info;
  const bool is_whole =
      !found->rank && (!theirs.is_box() || theirs.global_shape == found->info.shape);
  // The reference's ranks may have had equal shares by chance, as when all are still zero.
  const bool may_be_share =
      reference_ranks > 1 && ranks != reference_ranks && is_own && is_ranks_own(theirs);
  share.is_part =
      is_whole && !may_be_share && (own.parts.front().info.is_box() || is_list || ranks == 1);
  if (share.is_part && (own.parts.front().info.is_box() || is_list) && !place_in(own, *found)) {
    share.is_adrift = true;
  } else if (const std::string mismatch = find_mismatch(own, *found); !mismatch.empty()) {
    share.evidence.add_unmeasured(Verdict::different, mismatch);
  } else {
    PERDURE_TRY(examine_field(own, *found, tolerance, share));
  }
  if (is_replicated && found->rank) {
    share.evidence.add_unmeasured(Verdict::undecided, "each of the reference's ranks has its own");
  }
  // What a lone rank had may be the whole of which each rank now has a share.
  const bool may_be_whole = reference_ranks == 1 && !share.is_part && !is_replicated && ranks > 1 &&
                            theirs.distribution != Distribution::replicated;
  if ((may_be_share || may_be_whole) && share.evidence.verdict == Verdict::different) {
    share.evidence = {};
    share.evidence.add_unmeasured(Verdict::undecided, other_ranks);
  }
  return share;
}

Result<Sums> total_of(const Field& field) {
  Sums total;
  for (const Part& part : field.parts) {
    for (std::uint64_t piece = 0; piece < piece_count(part.info); ++piece) {
      PERDURE_ASSIGN(const PiecePrint print, part.pieces->print(piece));
      total += print.sums;
    }
  }
  return total;
}

Status conclude_region(Share& all, const std::vector<Field>& reference,
                       const Tolerance& tolerance) {
  Evidence& evidence = all.evidence;
  if (all.ranks == 0 || (!reference.empty() && reference.front().rank &&
                         all.ranks < reference.size() && evidence.verdict == Verdict::same)) {
    evidence.add_unmeasured(Verdict::different, "the job lacks it, on some rank or all");
  } else if (all.is_part && all.cells != cells_in(reference.front().info.shape)) {
    evidence.add_unmeasured(Verdict::different, "the reference has another number of values");
  } else if (all.is_adrift) {
    evidence = {};
    evidence.add_unmeasured(Verdict::undecided,
                            "the reference's ranks had other shares of the list");
  } else if (all.pooled_ranks > 0 && evidence.verdict != Verdict::different) {
    if (all.pooled_ranks < all.ranks || !reference.front().global_grid()) {
      evidence.add_unmeasured(Verdict::undecided,
                              "its data or the reference's went while it was checked");
      return {};
    }
    PERDURE_ASSIGN(const Sums total, total_of(reference.front()));
    close_pool({*reference.front().global_grid(), reference.front().info.type, tolerance}, total,
               evidence);
  }
  return {};
}

}  // namespace

Result<Bytes> examine_shard(const ShardParts& own, std::uint32_t ranks, Snapshot reference,
                            const Tolerance& tolerance) {
  const DefaultFloatModes modes;
  const std::uint32_t reference_ranks = reference.ranks;
  Snapshot typed{.shards = {own}};
  lend_types(reference, typed);
  PERDURE_ASSIGN(ReferenceFields fields, fields_by_name(std::move(reference), ranks));
  Encoder out;
  out.number(own.parts.size());
  for (const Part& part : typed.shards.front().parts) {
    PERDURE_ASSIGN(Share share,
                   examine_part(part, ranks, reference_ranks, fields[part.info.name], tolerance));
    share.evidence.samples.clear();
    if (share.evidence.verdict == Verdict::different) share.evidence.ranks = {own.rank};
    out.text(part.info.name);
    encode(out, share.evidence);
    out.number(share.cells);
    out.number(share.pooled_ranks);
    out.number(share.is_part ? 1 : 0);
    out.number(share.is_adrift ? 1 : 0);
  }
  return std::move(out).bytes();
}

Result<VersionFindings> conclude_shards(std::span<const Bytes> examined, Snapshot reference,
                                        const Tolerance& tolerance) {
  const DefaultFloatModes modes;
  VersionFindings findings{.ranks_a = static_cast<std::uint32_t>(examined.size()),
                           .ranks_b = reference.ranks};
  PERDURE_ASSIGN(ReferenceFields fields, fields_by_name(std::move(reference), findings.ranks_a));
  std::map<std::string, Share> shares;
  for (const auto& [name, of_name] : fields) shares.try_emplace(name);
  for (const Bytes& of_rank : examined) {
    Decoder in(of_rank);
    for (std::size_t left = in.count(); left > 0; --left) {
      Share& all = shares[in.text()];
      all.evidence.add(decode_evidence(in));
      ++all.ranks;
      all.cells += in.number();
      all.pooled_ranks += in.number(1);
      all.is_part |= in.number(1) == 1;
      all.is_adrift |= in.number(1) == 1;
    }
    if (!in.finished())
      return Error{ErrorKind::internal, "a rank's check against the reference is garbled"};
  }
  for (auto& [name, all] : shares) {
    if (all.is_part && fields[name].empty())
      return Error{ErrorKind::mismatch, "the reference changed while it was read"};
    PERDURE_TRY(conclude_region(all, fields[name], tolerance));
    findings.regions.push_back({.name = name,
                                .verdict = all.evidence.verdict,
                                .reason = all.evidence.reason,
                                .ranks = all.evidence.ranks});
    findings.verdict = std::max(findings.verdict, all.evidence.verdict);
  }
  return findings;
}

}  // namespace perdure::analysis
