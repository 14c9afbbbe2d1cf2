#include "checkpoint/client/changes.hpp"

#include "kernels/copy.hpp"

namespace perdure {

Changes::Changes(const Membership& /*member*/) {}

void Changes::begin(const ShardId& /*shard*/, const std::shared_ptr<SlotFile>& slot) {
  slot_ = slot;
}

void Changes::copy(const RegionData& region, std::span<Chunk> chunks) {
  if (chunks.empty()) return;
  stream_copy(&slot_.lock()->memory()[chunks.front().offset],
              {region.bytes, region.info->size_bytes()});
}

void Changes::keep() {}

}  // namespace perdure
