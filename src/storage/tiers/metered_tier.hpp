#pragma once

#include <mutex>
#include <optional>

#include "base/clock.hpp"
#include "storage/tiers/shared_block.hpp"
#include "storage/tiers/tier_wrapper.hpp"
#include "storage/tiers/write_timing.hpp"

namespace perdure {

struct Metering {
  std::string state_path;       ///< All who name one file pool what they see.
  std::uint64_t cap = 0;        ///< In bytes per second, which no estimate exceeds; 0 for none.
  std::uint32_t processes = 1;  ///< That split the cap evenly if the file can't be had.
  bool in_memory = false;
};

/// Learns a tier's speed from what the node writes to it. A writer counts while it is in a call
/// and for a moment after, so an object that is merely open doesn't.
class MeteredTier final : public TierWrapper {
 public:
  MeteredTier(std::unique_ptr<Tier> inner, Clock& clock, Metering metering);

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override;

  /// The writers on this node, other than the calling thread.
  std::size_t other_writers();
  /// The bytes per second that the calling thread can expect beside those, whether it is already
  /// writing or not. A cap is the estimate until there is a measurement. Takes microseconds.
  std::optional<double> speed();
  /// The same for that many writers together, such as the flushes that are under way.
  std::optional<double> total_speed(std::size_t writers);

  bool is_measured();
  /// Takes a calibration, which has written through inner().
  void set_measured(std::size_t writers, double total_speed, Buffering buffering);

 private:
  class Writer;
  struct State;
  using View = SharedBlock::View<State>;

  SpeedModel load(const View& state);
  std::optional<double> total_speed(const View& state, std::size_t writers);

  Clock& clock_;
  Metering metering_;
  SharedBlock block_;
  std::mutex mutex_;
  SpeedModel remembered_;  ///< For a new file, if the old one is deleted.
};

}  // namespace perdure
