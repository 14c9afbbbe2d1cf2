#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "base/settings.hpp"
#include "storage/format/codec.hpp"
#include "storage/format/region.hpp"

namespace perdure {

/// Decides how each chunk of one flush is compressed. Thread-safe.
class CompressionChoice {
 public:
  /// `threads` compress side by side. `tier_speed` is what is known of the tier beforehand, in
  /// stored bytes per second.
  CompressionChoice(Compression setting, std::size_t threads, std::optional<double> tier_speed);
  CompressionChoice(CompressionChoice&&) noexcept;
  CompressionChoice& operator=(CompressionChoice&&) noexcept;
  ~CompressionChoice();

  /// Whether chunks are being compressed, so that threads are worth starting. Call apply either
  /// way.
  bool is_active() const;
  /// The chunk as it is to be stored: `raw` itself, or bytes inside `buffer`.
  struct Outcome {
    Compressor how;
    ByteView bytes;
  };
  Outcome apply(const RegionInfo& region, ByteView raw, Bytes& buffer);
  /// The tier has taken that many stored bytes, and has kept the writer waiting that long.
  void note_write(std::uint64_t bytes, Duration waited);

 private:
  class Learner;

  Compression setting_;
  std::unique_ptr<Learner> learner_;
};

}  // namespace perdure
