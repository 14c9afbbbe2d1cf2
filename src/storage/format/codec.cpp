#include "storage/format/codec.hpp"

#include <lz4.h>
#include <zstd.h>

#include <cstring>

#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

void regroup(ByteView from, MutableBytes to, std::size_t width, bool forward) {
  const std::size_t count = from.size() / width;
  for (std::size_t element = 0; element < count; ++element) {
    for (std::size_t place = 0; place < width; ++place) {
      const std::size_t plain = element * width + place;
      const std::size_t shuffled = place * count + element;
      to[forward ? shuffled : plain] = from[forward ? plain : shuffled];
    }
  }
  for (std::size_t index = count * width; index < from.size(); ++index) to[index] = from[index];
}

}  // namespace

bool is_all_zero(ByteView bytes) {
  return bytes.empty() || (bytes[0] == std::byte{0} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

std::optional<ByteView> compress(Compressor how, ByteView raw, Bytes& buffer) {
  if (raw.empty() || (how.codec != Codec::lz4 && how.codec != Codec::zstd)) return std::nullopt;
  Bytes shuffled(raw.size());
  regroup(raw, shuffled, how.shuffle, /*forward=*/true);
  buffer.resize(raw.size() - 1);
  const std::size_t size =
      how.codec == Codec::lz4
          ? LZ4_compress_default(text_of(shuffled).data(), reinterpret_cast<char*>(buffer.data()),
                                 static_cast<int>(raw.size()), static_cast<int>(buffer.size()))
          : ZSTD_compress(buffer.data(), buffer.size(), shuffled.data(), shuffled.size(), 1);
  if (size == 0 || size > buffer.size()) return std::nullopt;
  return ByteView(buffer).first(size);
}

Status decompress(Compressor how, ByteView stored, MutableBytes raw, std::string_view path) {
  Bytes shuffled(raw.size());
  const std::size_t size =
      how.codec == Codec::lz4
          ? LZ4_decompress_safe(text_of(stored).data(), reinterpret_cast<char*>(shuffled.data()),
                                static_cast<int>(stored.size()), static_cast<int>(raw.size()))
          : ZSTD_decompress(shuffled.data(), shuffled.size(), stored.data(), stored.size());
  if (size != raw.size()) return damage(path, "a chunk can't be decompressed");
  regroup(shuffled, raw, how.shuffle, /*forward=*/false);
  return {};
}

}  // namespace perdure
