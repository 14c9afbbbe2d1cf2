#include "storage/format/compression_policy.hpp"

#include <algorithm>

namespace perdure {
namespace {

/// Of the time to write the raw bytes.
constexpr double least_saving = 0.06;

/// Compressed bytes are hashed, and copied into aligned buffers; raw ones go from where they lie.
constexpr double handling_seconds_per_byte = 0.2e-9;

/// LZ4 after a shuffle, on data that repeats.
constexpr CodecEffect best_effect{.stored_bytes = 0, .cpu_seconds = 0.3e-9};

/// A writer waits once for each buffer that it fills, so a stretch covers at least one.
constexpr std::uint64_t least_stretch_bytes = 4 * mib;
constexpr std::uint64_t most_stretch_bytes = 16 * mib;
constexpr Duration most_stretch_time = std::chrono::milliseconds(80);

}  // namespace

double seconds_saved(const CodecEffect& effect, const FlushConditions& conditions) {
  return conditions.tier_seconds_per_byte * (1 - effect.stored_bytes) -
         handling_seconds_per_byte * effect.stored_bytes - effect.cpu_seconds / conditions.cores;
}

Codec choose_codec(const DataEstimate& data, const FlushConditions& conditions) {
  const double by_lz4 = seconds_saved(data.lz4, conditions);
  const double by_zstd = seconds_saved(data.zstd, conditions);
  if (std::max(by_lz4, by_zstd) <= least_saving * conditions.tier_seconds_per_byte) {
    return Codec::raw;
  }
  return by_lz4 >= by_zstd ? Codec::lz4 : Codec::zstd;
}

bool could_pay(const FlushConditions& conditions) {
  return choose_codec({best_effect, best_effect}, conditions) != Codec::raw;
}

TierPace::TierPace(std::optional<double> bytes_per_second) {
  if (bytes_per_second > 0.0) stretches_.fill(1 / *bytes_per_second);
}

void TierPace::note_write(std::uint64_t bytes, Duration waited) {
  bytes_ += bytes;
  waited_ += waited;
  if (bytes_ < (waited_ < most_stretch_time ? most_stretch_bytes : least_stretch_bytes)) return;
  stretches_ = {stretches_[1], stretches_[2], to_seconds(waited_) / static_cast<double>(bytes_)};
  bytes_ = 0;
  waited_ = {};
}

double TierPace::seconds_per_byte() const {
  const auto [low, high] = std::minmax(stretches_[0], stretches_[1]);
  return std::clamp(stretches_[2], low, high);
}

}  // namespace perdure
