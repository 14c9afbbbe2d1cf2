#pragma once

#include <cstdint>
#include <optional>

#include "storage/format/compression_policy.hpp"
#include "storage/format/region.hpp"

namespace perdure {

/// One call of compress, measured.
struct CompressionTrial {
  std::optional<ByteView> bytes;
  CodecEffect effect;
};

/// `raw` is not empty.
CompressionTrial try_compress(Compressor how, ByteView raw, Bytes& buffer);

/// The width to shuffle by, going by the region's description alone.
std::uint8_t declared_shuffle(const RegionInfo& region);

/// False for plain bytes, which is how many programs declare their arrays of numbers.
bool declares_its_width(const RegionInfo& region);

struct CompressionSample {
  std::uint8_t shuffle = 1;
  DataEstimate estimate;
};

/// Tries both codecs on a few slices of a chunk, and several widths if the region declares none.
/// Each `turn` takes other slices. `raw` is not empty.
CompressionSample sample_chunk(const RegionInfo& region, ByteView raw, std::uint64_t turn,
                               Bytes& buffer);

}  // namespace perdure
