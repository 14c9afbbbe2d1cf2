#pragma once

#include <memory>
#include <string>
#include <vector>

#include "veloc/protected_regions.hpp"
#include "veloc/restart_source.hpp"
#include "veloc/routed_file.hpp"

namespace perdure::drop_in {

/// Where each selected region of a shard goes. It points into the reader and the region set.
struct RecoveryPlan {
  struct Object {
    const StoredRegion* region = nullptr;
    const Deserializer* deserializer = nullptr;
  };

  std::vector<ShardReader::Target> buffers;
  std::vector<Object> objects;
};

/// The shard that is being restored, between Restart_begin and Restart_end.
class OpenRestart {
 public:
  explicit OpenRestart(std::unique_ptr<RestartSource> reader) : reader_(std::move(reader)) {}

  const std::string& name() const { return reader_->manifest().shard.series.name; }
  const ShardId& shard() const { return reader_->manifest().shard; }
  /// 0 for an unknown id.
  std::uint64_t size_of(int id) const;

  /// Checks that every selected region has somewhere to go, and touches none of them.
  Result<RecoveryPlan> plan(const RegionSet& set, const Selection& selection) const;
  Status recover(const RecoveryPlan& plan);

  /// Writes out the stored file that stands for `original`, which comes from resolve_original.
  Result<std::shared_ptr<const RoutedFile>> extract(Session& session, std::string original);

 private:
  Status deserialize(const RecoveryPlan::Object& object);
  Error about(const StoredRegion& region, const Error& error) const;

  std::unique_ptr<RestartSource> reader_;
};

}  // namespace perdure::drop_in
