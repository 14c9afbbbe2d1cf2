#include "lockstep_group.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_map>

#include "fiber.hpp"

namespace perdure {
namespace {

/// A rank's part in a collective call. What it points to is on the rank's stack.
struct Call {
  enum class Kind : std::uint8_t { none, pause, reduce, broadcast, neighbours, gather, scatter };

  Kind kind = Kind::none;
  std::uint64_t argument = 0;  ///< The operation or the root, on which the ranks must agree.
  ByteView in;
  MutableBytes out;
  std::span<std::uint64_t> values;
};

class EndedReduction final : public Reduction {
 public:
  explicit EndedReduction(std::vector<std::uint64_t> values) : values_(std::move(values)) {}
  Result<bool> poll(bool /*block*/) override { return true; }
  std::span<const std::uint64_t> values() const override { return values_; }

 private:
  std::vector<std::uint64_t> values_;
};

class FiberRank final : public LockstepGroup {
 public:
  FiberRank(std::uint32_t rank, std::uint32_t size, Work& work,
            const std::function<void(LockstepGroup&)>& body)
      : fiber([this, &body] { body(*this); }), rank_(rank), size_(size), work_(work) {}

  std::uint32_t rank() const override { return rank_; }
  std::uint32_t size() const override { return size_; }
  Status pause() override { return make({Call::Kind::pause}); }

  Result<std::unique_ptr<Reduction>> start_reduce(std::span<const std::uint64_t> values,
                                                  Reduce operation) override {
    std::vector<std::uint64_t> all(values.begin(), values.end());
    PERDURE_TRY(make({Call::Kind::reduce, static_cast<std::uint64_t>(operation), {}, {}, all}));
    return std::make_unique<EndedReduction>(std::move(all));
  }

  Status broadcast(MutableBytes bytes, std::uint32_t root) override {
    return make({Call::Kind::broadcast, root, {}, bytes});
  }

  Result<Neighbours> neighbours(std::uint64_t key) override {
    std::array<std::uint64_t, 3> values{key};
    PERDURE_TRY(make({Call::Kind::neighbours, 0, {}, {}, values}));
    return Neighbours{static_cast<std::uint32_t>(values[1]), static_cast<std::uint32_t>(values[2])};
  }

  Status gather_sized(ByteView mine, MutableBytes all,
                      std::span<const std::size_t> /*sizes*/) override {
    return make({Call::Kind::gather, 0, mine, all});
  }

  Status scatter_sized(MutableBytes mine, ByteView all,
                       std::span<const std::size_t> /*sizes*/) override {
    return make({Call::Kind::scatter, 0, all, mine});
  }

  Fiber fiber;
  Call call;
  bool is_in_step = true;

 private:
  Status make(const Call& next) {
    call = next;
    if (call.kind != Call::Kind::pause) ++work_[collective_calls];
    work_[collective_bytes] += call.in.size() + call.out.size() + call.values.size_bytes();
    fiber.yield();
    call = {};
    return is_in_step ? Status{} : Error{ErrorKind::internal, "the ranks are in different calls"};
  }

  std::uint32_t rank_;
  std::uint32_t size_;
  Work& work_;
};

using FiberRanks = std::deque<FiberRank>;

void reduce_all(FiberRanks& ranks) {
  const std::span<std::uint64_t> all = ranks[0].call.values;
  const bool is_minimum = ranks[0].call.argument == static_cast<std::uint64_t>(Reduce::minimum);
  for (const FiberRank& rank : ranks) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      const std::uint64_t value = rank.call.values[index];
      all[index] = is_minimum ? std::min(all[index], value) : all[index] & value;
    }
  }
  for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
    std::ranges::copy(all, ranks[rank].call.values.begin());
  }
}

void find_neighbours(FiberRanks& ranks) {
  std::unordered_map<std::uint64_t, std::uint64_t> sizes;
  for (FiberRank& rank : ranks) rank.call.values[1] = sizes[rank.call.values[0]]++;
  for (FiberRank& rank : ranks) rank.call.values[2] = sizes[rank.call.values[0]];
}

void carry_out(FiberRanks& ranks) {
  const Call& first = ranks[0].call;
  if (first.kind == Call::Kind::reduce) return reduce_all(ranks);
  if (first.kind == Call::Kind::neighbours) return find_neighbours(ranks);
  std::size_t offset = 0;
  for (FiberRank& rank : ranks) {
    const Call& call = rank.call;
    if (call.kind == Call::Kind::broadcast && rank.rank() != call.argument) {
      std::ranges::copy(ranks[call.argument].call.out, call.out.begin());
    } else if (call.kind == Call::Kind::gather) {
      std::ranges::copy(call.in, first.out.subspan(offset).begin());
      offset += call.in.size();
    } else if (call.kind == Call::Kind::scatter) {
      std::ranges::copy(first.in.subspan(offset, call.out.size()), call.out.begin());
      offset += call.out.size();
    }
  }
}

}  // namespace

Status run_in_lockstep(std::span<Work* const> work_of,
                       const std::function<Status(LockstepGroup&)>& body) {
  Status outcome;
  const std::function<void(LockstepGroup&)> run = [&](LockstepGroup& group) {
    const Status own = body(group);
    if (!own.ok()) outcome.also(own.error().within(fmt::format("on rank {}", group.rank())));
  };
  const auto size = static_cast<std::uint32_t>(work_of.size());
  FiberRanks ranks;
  for (std::uint32_t rank = 0; rank < size; ++rank)
    ranks.emplace_back(rank, size, *work_of[rank], run);
  while (!std::ranges::all_of(ranks, &Fiber::has_ended, &FiberRank::fiber)) {
    for (FiberRank& rank : ranks) rank.fiber.resume();
    const Call& first = ranks[0].call;
    const bool is_in_step = std::ranges::all_of(ranks, [&](const FiberRank& rank) {
      return rank.call.kind == first.kind && rank.call.argument == first.argument &&
             rank.call.values.size() == first.values.size();
    });
    for (FiberRank& rank : ranks) rank.is_in_step = is_in_step;
    if (is_in_step) carry_out(ranks);
  }
  return outcome;
}

}  // namespace perdure
