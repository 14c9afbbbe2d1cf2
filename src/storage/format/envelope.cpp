#include "storage/format/envelope.hpp"

namespace perdure {

Bytes seal_envelope(std::string_view magic, ByteView payload, std::uint32_t version) {
  Encoder out;
  out.raw(bytes_of(magic));
  out.fixed32(version);
  out.raw(payload);
  out.hash(hash_bytes(out.bytes()));
  return std::move(out).bytes();
}

Result<ByteView> open_envelope(std::string_view magic, ByteView bytes, std::string_view path) {
  if (bytes.size() < envelope_overhead) return damage(path, "it is cut short");
  Decoder in(bytes);
  if (text_of(in.raw(magic.size())) != magic) return damage(path, "its magic number is wrong");
  const std::uint32_t version = in.fixed32();
  const ByteView payload = in.raw(bytes.size() - envelope_overhead);
  if (in.hash() != hash_bytes(bytes.first(bytes.size() - sizeof(Hash)))) {
    return damage(path, "its metadata fails its checksum");
  }
  if (version > format_version) return too_new(path, fmt::format("format {}", version));
  return payload;
}

Error damage(std::string_view path, std::string_view why) {
  return {ErrorKind::damaged, fmt::format("{} is damaged: {}", path, why), std::string(path)};
}

Error too_new(std::string_view path, std::string_view what) {
  return {ErrorKind::unsupported,
          fmt::format("{} uses {}, which is newer than Perdure {} can read; upgrade Perdure", path,
                      what, PERDURE_VERSION_TEXT),
          std::string(path)};
}

}  // namespace perdure
