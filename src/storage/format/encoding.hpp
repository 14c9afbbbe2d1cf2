#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "kernels/hash.hpp"

namespace perdure {

/// Named facts that a reader may ignore. Anything that it must understand needs a new format.
using Attributes = std::map<std::string, std::string, std::less<>>;

/// Appends values to a buffer. Numbers are LEB128, and fixed-width fields little-endian.
class Encoder {
 public:
  void number(std::uint64_t value);
  void optional_number(std::optional<std::uint64_t> value);
  void fixed32(std::uint32_t value);
  void fixed64(std::uint64_t value);
  void hash(const Hash& value);
  void raw(ByteView bytes);
  void text(std::string_view value);
  void attributes(const Attributes& values);
  /// Long texts are cut, so that it fits in a message.
  void error(const Error& value);

  const Bytes& bytes() const& { return bytes_; }
  Bytes bytes() && { return std::move(bytes_); }

 private:
  Bytes bytes_;
};

/// Reads what Encoder wrote. After a read past the end or out of range it returns zeros, and ok()
/// is false, so a caller checks once.
class Decoder {
 public:
  explicit Decoder(ByteView bytes) : rest_(bytes) {}

  std::uint64_t number(std::uint64_t most = UINT64_MAX);
  std::uint32_t number32() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
  std::optional<std::uint64_t> optional_number(std::uint64_t most = UINT64_MAX);
  /// The length of a list whose items take at least `item_bytes` each, which bounds allocations.
  std::size_t count(std::size_t item_bytes = 1);
  std::uint32_t fixed32();
  std::uint64_t fixed64();
  Hash hash();
  ByteView raw(std::size_t size);
  std::string text();
  Attributes attributes();
  Error error();

  void require(bool condition);
  bool ok() const { return ok_; }
  bool finished() const { return ok_ && rest_.empty(); }

 private:
  ByteView rest_;
  bool ok_ = true;
};

}  // namespace perdure
