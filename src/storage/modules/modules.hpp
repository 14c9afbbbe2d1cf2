#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "storage/format/names.hpp"
#include "storage/format/region.hpp"

namespace perdure {

/// Which chunk is passing.
struct ChunkPlace {
  const ShardId& shard;
  const RegionInfo& region;
  std::uint64_t offset = 0;  ///< Of its first byte in the region.
};

class LoadedModule;

/// The modules that the settings name, in their order. Thread-safe.
class Modules {
 public:
  static Result<std::shared_ptr<const Modules>> load(std::span<const ModuleSettings> settings);

  bool has_observers() const;
  /// Shows a chunk's raw bytes to each module that observes.
  Status observe(const ChunkPlace& place, ByteView raw) const;

  /// Identifies each module that transforms. A manifest records them, and a chunk is reused only
  /// under the same ones.
  const std::vector<std::string>& transforms() const { return transforms_; }
  /// Passes bytes through each of those. The result lies in `buffer`, which `bytes` must not.
  Result<ByteView> transform(ByteView bytes, Bytes& buffer) const;
  /// Undoes the transforms that a manifest records, last first, likewise. Fails with `unsupported`,
  /// naming the module, if one isn't loaded. `path` is for messages.
  Result<ByteView> invert(std::span<const std::string> recorded, ByteView bytes, Bytes& buffer,
                          std::string_view path) const;

 private:
  /// Null if there is none.
  const LoadedModule* find_decoder(std::string_view identity) const;
  Error missing(std::string_view identity, std::string_view path) const;

  std::vector<std::shared_ptr<const LoadedModule>> loaded_;
  std::vector<std::string> transforms_;
};

}  // namespace perdure
