#include "checkpoint/client/group.hpp"

#include <algorithm>
#include <vector>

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
};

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
