#include "checkpoint/client/group.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "storage/format/encoding.hpp"

namespace perdure {
namespace {

class SoloReduction final : public Reduction {
 public:
  explicit SoloReduction(std::span<const std::uint64_t> values)
      : values_(values.begin(), values.end()) {}
  Result<bool> poll(bool /*block*/) override { return true; }
  std::span<const std::uint64_t> values() const override { return values_; }

 private:
  std::vector<std::uint64_t> values_;
};

class SoloGroup final : public Group {
 public:
  std::uint32_t rank() const override { return 0; }
  std::uint32_t size() const override { return 1; }
  Result<std::unique_ptr<Reduction>> start_reduce(std::span<const std::uint64_t> values,
                                                  Reduce /*operation*/) override {
    return std::make_unique<SoloReduction>(values);
  }
  Status broadcast(MutableBytes /*bytes*/, std::uint32_t /*root*/) override { return {}; }
  Result<Neighbours> neighbours(std::uint64_t /*key*/) override { return Neighbours{}; }
  Status gather_sized(ByteView mine, MutableBytes all,
                      std::span<const std::size_t> /*sizes*/) override {
    std::ranges::copy(mine, all.begin());
    return {};
  }
  Status scatter_sized(MutableBytes mine, ByteView all,
                       std::span<const std::size_t> /*sizes*/) override {
    std::ranges::copy(all, mine.begin());
    return {};
  }
};

/// Collective. The sum of rank 0's `sizes`, if MPI's counts can hold it.
Result<std::size_t> checked_total(Group& group, std::span<const std::size_t> sizes) {
  const std::size_t total = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
  const Error too_much{ErrorKind::no_space, "the ranks have over 2 GiB to tell each other"};
  PERDURE_TRY(group.agree(total > INT_MAX ? too_much : Status{}));
  return total;
}

}  // namespace

Status Group::reduce(std::span<std::uint64_t> values, Reduce operation) {
  PERDURE_ASSIGN(const auto reduction, start_reduce(values, operation));
  PERDURE_TRY(reduction->poll(/*block=*/true));
  std::copy(reduction->values().begin(), reduction->values().end(), values.begin());
  return {};
}

Status Group::share(Bytes& bytes, std::uint32_t root) {
  std::uint64_t size = bytes.size();
  PERDURE_TRY(broadcast(std::as_writable_bytes(std::span(&size, 1)), root));
  bytes.resize(size);
  return broadcast(bytes, root);
}

Result<std::vector<Bytes>> Group::gather(ByteView mine) {
  const std::size_t my_size = mine.size();
  std::vector<std::size_t> sizes(rank() == 0 ? size() : 0);
  PERDURE_TRY(gather_sized(std::as_bytes(std::span(&my_size, 1)),
                           std::as_writable_bytes(std::span(sizes)),
                           std::vector(sizes.size(), sizeof my_size)));
  PERDURE_ASSIGN(const std::size_t total, checked_total(*this, sizes));
  Bytes all(total);
  PERDURE_TRY(gather_sized(mine, all, sizes));
  std::vector<Bytes> parts;
  ByteView rest = all;
  for (const std::size_t part_size : sizes) {
    parts.emplace_back(rest.data(), rest.data() + part_size);
    rest = rest.subspan(part_size);
  }
  return parts;
}

Result<Bytes> Group::scatter(const std::vector<Bytes>& parts) {
  std::vector<std::size_t> sizes;
  Bytes all;
  for (std::uint32_t to = 0; rank() == 0 && to < size(); ++to) {
    sizes.push_back(parts[to].size());
    all.insert(all.end(), parts[to].begin(), parts[to].end());
  }
  PERDURE_TRY(checked_total(*this, sizes));
  std::size_t my_size = 0;
  PERDURE_TRY(scatter_sized(std::as_writable_bytes(std::span(&my_size, 1)),
                            std::as_bytes(std::span(sizes)),
                            std::vector(sizes.size(), sizeof my_size)));
  Bytes mine(my_size);
  PERDURE_TRY(scatter_sized(mine, all, sizes));
  return mine;
}

Status Group::agree(const Status& mine) {
  if (size() == 1) return mine;
  std::uint64_t first_failed = mine.ok() ? size() : rank();
  PERDURE_TRY(reduce({&first_failed, 1}, Reduce::minimum));
  if (first_failed == size()) return {};
  Encoder out;
  if (first_failed == rank()) out.error(mine.error());
  Bytes encoded = std::move(out).bytes();
  PERDURE_TRY(share(encoded, static_cast<std::uint32_t>(first_failed)));
  return Decoder(encoded).error().within(fmt::format("rank {}", first_failed));
}

std::unique_ptr<Group> make_solo_group() { return std::make_unique<SoloGroup>(); }

}  // namespace perdure
