#pragma once

#include <span>

#include "analysis/compare/evidence.hpp"

namespace perdure {
class Group;
}  // namespace perdure

namespace perdure::analysis {

/// The processes that share a comparison. Its calls are collective.
class Team {
 public:
  /// With no group, this process is alone.
  explicit Team(Group* group);

  std::uint32_t rank() const;
  std::uint32_t size() const;

  /// Success if all pass success, and otherwise one error on all.
  Status agree(const Status& mine) const;
  /// An error unless all pass the same description of the work, as they may not if a job is
  /// writing or pruning.
  Status check_same_view(ByteView mine) const;
  /// Each gets the sum of all.
  Status add_up(std::span<Evidence* const> evidence) const;

 private:
  Group* group_;
};

}  // namespace perdure::analysis
