#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "storage/format/manifest.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// Whether a shard that was taken at `now` must do without a pack's chunks. 0 allows any age.
bool is_too_old(const PackRef& pack, WallTime now, Duration max_age);

/// The chunks that a shard needn't write to a tier, because an earlier shard of its rank, its base,
/// has them there. Thread-safe.
class ReusableChunks {
 public:
  /// None.
  ReusableChunks() = default;

  /// Builds on the first of `candidates` that the tier has, and holds it in `holds` until they are
  /// released, which must be after the new pack is visible. Leaves out packs that are gone, known
  /// to be damaged or too old. Whatever goes wrong only leaves less to reuse.
  static ReusableChunks gather(const Store& store, Role role, const Manifest& writing,
                               std::span<const WriteId> candidates, Holds& holds);

  /// Its `pack` counts in packs(), from 1.
  std::optional<Chunk> find(const ChunkKey& key) const;
  const std::vector<PackRef>& packs() const { return packs_; }
  /// Fails if the base may be being deleted after all, as when this process outslept its hold.
  Status check_base() const;

 private:
  Tier* tier_ = nullptr;
  Series series_;
  WriteId base_;
  std::vector<PackRef> packs_;
  std::unordered_map<ChunkKey, Chunk, ChunkKey::Hasher> chunks_;
};

}  // namespace perdure
