#pragma once

#include <memory>

#include "storage/store/shard_reader.hpp"
#include "storage/store/shard_source.hpp"

namespace perdure::drop_in {

/// The checked shard that a restart reads, from the store or from VeloC's files. ShardReader has
/// the contracts.
class RestartSource {
 public:
  virtual ~RestartSource() = default;

  virtual const Manifest& manifest() const = 0;
  virtual const StoredRegion* find_region(std::string_view name) const = 0;
  virtual Status read(std::span<const ShardReader::Target> targets) = 0;
  virtual Status stream(const StoredRegion& region,
                        const std::function<Status(ByteView)>& consume) = 0;
};

/// Null for null.
std::unique_ptr<RestartSource> restart_source_of(std::unique_ptr<ShardReader> reader);
std::unique_ptr<RestartSource> restart_source_of(std::unique_ptr<ShardSource> shard);

}  // namespace perdure::drop_in
