#pragma once

#include "base/clock.hpp"
#include "storage/tiers/shared_block.hpp"
#include "storage/tiers/tier_wrapper.hpp"

namespace perdure {

struct BandwidthCap {
  std::uint64_t bytes_per_second = 0;  ///< Above 0.
  std::string state_path;              ///< All who name one file share the cap.
  std::uint32_t processes = 1;         ///< That split it evenly if the file can't be had.
};

/// Caps what is written. Writers take turns of about 20 ms, and an object never takes less time
/// than its size at the cap. Records are charged, but don't wait for a turn.
class CappedTier final : public TierWrapper {
 public:
  CappedTier(std::unique_ptr<Tier> inner, Clock& clock, BandwidthCap cap);

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override;

  std::uint64_t bytes_per_second() const { return cap_.bytes_per_second; }

 private:
  class Writer;

  Clock& clock_;
  BandwidthCap cap_;
  SharedBlock block_;
};

}  // namespace perdure
