#include "storage/format/encoding.hpp"

#include <bit>
#include <cstring>

namespace perdure {

static_assert(std::endian::native == std::endian::little, "stored fields are little-endian");

void Encoder::number(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<std::byte>(value | 0x80));
  bytes_.push_back(static_cast<std::byte>(value));
}

void Encoder::optional_number(std::optional<std::uint64_t> value) {
  number(value ? 1 : 0);
  if (value) number(*value);
}

void Encoder::fixed32(std::uint32_t value) { raw(std::as_bytes(std::span(&value, 1))); }

void Encoder::fixed64(std::uint64_t value) { raw(std::as_bytes(std::span(&value, 1))); }

void Encoder::hash(const Hash& value) {
  fixed64(value.low);
  fixed64(value.high);
}

void Encoder::raw(ByteView bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }

void Encoder::text(std::string_view value) {
  number(value.size());
  raw(bytes_of(value));
}

void Encoder::attributes(const Attributes& values) {
  number(values.size());
  for (const auto& [key, value] : values) {
    text(key);
    text(value);
  }
}

void Encoder::error(const Error& value) {
  constexpr std::size_t most_text_bytes = 16 * kib;
  number(static_cast<std::uint64_t>(value.kind));
  text(std::string_view(value.message).substr(0, most_text_bytes));
  text(std::string_view(value.path).substr(0, most_text_bytes));
  number(static_cast<std::uint32_t>(value.system_error));
}

Error Decoder::error() {
  const auto kind = static_cast<ErrorKind>(number(static_cast<std::uint64_t>(ErrorKind::internal)));
  return Error{kind, text(), text(), static_cast<int>(number32())};
}

void Decoder::require(bool condition) {
  if (condition) return;
  ok_ = false;
  rest_ = {};
}

ByteView Decoder::raw(std::size_t size) {
  require(size <= rest_.size());
  if (!ok_) return {};
  const ByteView taken = rest_.first(size);
  rest_ = rest_.subspan(size);
  return taken;
}

std::uint64_t Decoder::number(std::uint64_t most) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const auto byte = static_cast<std::uint64_t>(raw(1)[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) {
      require(value <= most && (shift < 63 || byte <= 1));
      return ok_ ? value : 0;
    }
  }
  require(false);
  return 0;
}

std::optional<std::uint64_t> Decoder::optional_number(std::uint64_t most) {
  if (number(1) == 0) return std::nullopt;
  return number(most);
}

std::size_t Decoder::count(std::size_t item_bytes) {
  const std::uint64_t items = number();
  require(items <= rest_.size() / item_bytes);
  return ok_ ? items : 0;
}

std::uint32_t Decoder::fixed32() {
  std::uint32_t value = 0;
  if (const ByteView bytes = raw(sizeof value); ok_)
    std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

std::uint64_t Decoder::fixed64() {
  const std::uint64_t low = fixed32();
  return low | std::uint64_t{fixed32()} << 32;
}

Hash Decoder::hash() { return Hash{fixed64(), fixed64()}; }

std::string Decoder::text() { return std::string(text_of(raw(count()))); }

Attributes Decoder::attributes() {
  Attributes values;
  for (std::size_t left = count(2); left > 0 && ok_; --left) {
    std::string key = text();
    values[std::move(key)] = text();
  }
  return values;
}

}  // namespace perdure
