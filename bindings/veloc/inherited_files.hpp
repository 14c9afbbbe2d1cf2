#pragma once

// The checkpoints that VeloC itself wrote before the job switched libraries. They are only read.

#include "base/settings.hpp"
#include "checkpoint/client/group.hpp"
#include "veloc/restart_source.hpp"

namespace perdure::drop_in {

struct InheritedQuery {
  std::string name;
  std::uint64_t lowest = 0;
  std::uint64_t highest = 0;
  /// For a process that asks alone: whose file to read. Otherwise each rank reads its own.
  std::optional<std::uint32_t> id;
  bool is_independent = false;  ///< Other ids are none of its business.
};

class InheritedFiles {
 public:
  /// They are in `persistent`, or in `scratch` if there is none.
  explicit InheritedFiles(const Settings& settings) : settings_(settings) {}

  /// Collective. The highest version in the range that every rank can read, or null if the range
  /// has none at all. Only rank 0 lists, and warns of what it passes over.
  Result<std::unique_ptr<RestartSource>> find(Group& group, const InheritedQuery& query) const;

  /// Warns if VeloC has written a version in the range since the job wrote `own`, as when it was
  /// switched back for a while. It lists the folder, so one rank calls it.
  void warn_if_later(const InheritedQuery& query, const Manifest& own) const;

 private:
  const Settings& settings_;
};

}  // namespace perdure::drop_in
