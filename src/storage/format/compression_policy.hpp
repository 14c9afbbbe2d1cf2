#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/clock.hpp"
#include "storage/format/codec.hpp"

// When compression makes a flush finish sooner. Nothing here reads a clock or touches data.

namespace perdure {

/// What a codec does to some data, for each raw byte.
struct CodecEffect {
  double stored_bytes = 1;
  double cpu_seconds = 0;
};

struct DataEstimate {
  CodecEffect lz4;
  CodecEffect zstd;
};

struct FlushConditions {
  double tier_seconds_per_byte = 0;  ///< 0 while it is unknown.
  double cores = 1;                  ///< What compressing threads really get, together.
};

/// The time that the flush saves for each raw byte, negative for a loss. Compressing and writing
/// are taken not to overlap, so where they do, it saves more.
double seconds_saved(const CodecEffect& effect, const FlushConditions& conditions);

/// The codec that saves most, or `raw` if neither saves enough to outweigh errors in the figures.
Codec choose_codec(const DataEstimate& data, const FlushConditions& conditions);

/// False if the tier is so fast that no data would be compressed, so that none need be sampled.
bool could_pay(const FlushConditions& conditions);

/// Follows a tier's speed as the median of its last three stretches of writing. So neither one
/// stall nor the burst that fills empty buffers moves it, while a lasting change does.
class TierPace {
 public:
  explicit TierPace(std::optional<double> bytes_per_second);

  void note_write(std::uint64_t bytes, Duration waited);
  /// 0 while it is unknown.
  double seconds_per_byte() const;

 private:
  std::array<double, 3> stretches_{};  ///< In seconds per byte, oldest first.
  std::uint64_t bytes_ = 0;
  Duration waited_{0};
};

}  // namespace perdure
