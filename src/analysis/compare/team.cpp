#include "analysis/compare/team.hpp"

#include <array>

#include "checkpoint/client/group.hpp"

namespace perdure::analysis {
namespace {

Bytes encode_all(std::span<Evidence* const> evidence) {
  Encoder out;
  for (const Evidence* one : evidence) encode(out, *one);
  return std::move(out).bytes();
}

}  // namespace

Team::Team(Group* group) : group_(group != nullptr && group->size() > 1 ? group : nullptr) {}

std::uint32_t Team::rank() const { return group_ == nullptr ? 0 : group_->rank(); }

std::uint32_t Team::size() const { return group_ == nullptr ? 1 : group_->size(); }

Status Team::agree(const Status& mine) const {
  return group_ == nullptr ? mine : group_->agree(mine);
}

Status Team::check_same_view(ByteView mine) const {
  if (group_ == nullptr) return {};
  const std::uint64_t hash = hash_bytes(mine).low;
  std::array both{hash, ~hash};
  PERDURE_TRY(group_->reduce(both, Reduce::bitwise_and));
  if (both[0] == ~both[1]) return {};
  return Error{ErrorKind::mismatch,
               "the ranks don't see the same versions; compare what is on a shared tier, and "
               "choose versions that no job is writing or pruning"};
}

Status Team::add_up(std::span<Evidence* const> evidence) const {
  if (group_ == nullptr) return {};
  PERDURE_ASSIGN(const std::vector<Bytes> all, group_->gather(encode_all(evidence)));
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    Decoder in(all[rank]);
    for (Evidence* one : evidence) one->add(decode_evidence(in));
  }
  Bytes total = encode_all(evidence);
  PERDURE_TRY(group_->share(total, 0));
  Decoder in(total);
  for (Evidence* one : evidence) *one = decode_evidence(in);
  return {};
}

}  // namespace perdure::analysis
