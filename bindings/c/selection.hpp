#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "c/protected_region.hpp"

namespace perdure {

/// A version's number, or nothing if there is no such checkpoint.
using Found = Result<std::optional<std::int64_t>>;

/// The reading side of a checkpointer: the version that all ranks have found and checked.
///
/// A `request` is a version's number, PERDURE_NEWEST or PERDURE_SELECTED.
class Selection {
 public:
  Selection(Session& session, Series series) : session_(session), series_(std::move(series)) {}

  /// Collective.
  Found select(std::int64_t request);
  /// Collective. `wanted` is an error if this rank's arguments were bad. On success the version
  /// is left selected.
  Found restore(std::int64_t request, const Result<std::vector<ProtectedRegion*>>& wanted);
  /// Ends the selection when every rank is known to have read what it needs.
  void finish();
  /// Ends it on this rank, while others may still be reading.
  void forget() { reader_.reset(); }

  Result<const Manifest*> manifest() const;
  Result<const StoredRegion*> find(const char* name) const;
  Status read(const char* name, void* buffer, std::size_t capacity);

 private:
  /// Collective. Whether it had to search, and so replaced the selection.
  Result<bool> find_unless_selected(std::int64_t request, const Status& arguments);
  bool answers(std::int64_t request) const;
  std::optional<std::int64_t> version() const;
  /// Collective. Runs `step`, and gives all ranks the first rank's error.
  Status on_all_ranks(const std::function<Status()>& step);

  Session& session_;
  Series series_;
  std::unique_ptr<ShardReader> reader_;
  bool is_newest_ = false;
};

}  // namespace perdure
