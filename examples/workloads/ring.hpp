#pragma once

#include <algorithm>
#include <cstdint>

#include "random.hpp"

namespace workloads {

/// One worker's part of a population that stands in a ring, where a member affects only those
/// within its reach. Members are numbered around the whole ring.
class Ring {
 public:
  /// `reach` is a share of the ring, up to a half.
  Ring(std::uint32_t members, double reach, std::uint32_t worker, std::uint32_t workers)
      : members_(members),
        reach_(static_cast<std::uint32_t>(reach * members)),
        first_(static_cast<std::uint32_t>(std::uint64_t{members} * worker / workers)),
        count_(static_cast<std::uint32_t>(std::uint64_t{members} * (worker + 1) / workers) -
               first_),
        first_source_(count_ == members ? 0 : wrap(first_ + members - reach_)) {}

  /// The worker's own members.
  std::uint32_t first() const { return first_; }
  std::uint32_t count() const { return count_; }
  bool owns(std::uint32_t member) const { return member - first_ < count_; }
  /// Whether one of its own can reach another worker's.
  bool is_at_edge(std::uint32_t member) const {
    return count_ < members_ && (member - first_ < reach_ || member - first_ + reach_ >= count_);
  }

  /// The members that can reach its own, which include those. They are numbered from 0.
  std::uint32_t sources() const { return std::min(members_, count_ + 2 * reach_); }
  std::uint32_t member_of(std::uint32_t source) const { return wrap(first_source_ + source); }
  /// It is at least `sources()` for a member that is out of reach.
  std::uint32_t source_of(std::uint32_t member) const {
    return wrap(member + members_ - first_source_);
  }

  /// Any member within reach.
  std::uint32_t near(std::uint32_t member, std::uint64_t bits) const {
    return wrap(wrap(member + members_ - reach_) + below(bits, 2 * reach_ + 1));
  }

 private:
  std::uint32_t wrap(std::uint32_t place) const {
    return place < members_ ? place : place - members_;
  }

  std::uint32_t members_;
  std::uint32_t reach_;
  std::uint32_t first_;
  std::uint32_t count_;
  std::uint32_t first_source_;
};

}  // namespace workloads
