#include "storage/format/compression_choice.hpp"

namespace perdure {

CompressionChoice::CompressionChoice(Compression setting, std::size_t /*threads*/,
                                     std::optional<double> /*tier_speed*/)
    : setting_(setting) {}

bool CompressionChoice::is_active() const {
  return setting_ == Compression::lz4 || setting_ == Compression::zstd;
}

CompressionChoice::Outcome CompressionChoice::apply(const RegionInfo& region, ByteView raw,
                                                    Bytes& buffer) {
  if (!is_active()) return {{}, raw};
  const Compressor how{
      setting_ == Compression::lz4 ? Codec::lz4 : Codec::zstd,
      static_cast<std::uint8_t>(region.element_size <= max_shuffle ? region.element_size : 1)};
  const std::optional<ByteView> bytes = compress(how, raw, buffer);
  return bytes ? Outcome{how, *bytes} : Outcome{{}, raw};
}

void CompressionChoice::note_write(std::uint64_t /*bytes*/, Duration /*waited*/) {}

}  // namespace perdure
