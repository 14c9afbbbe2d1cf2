#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "storage/format/encoding.hpp"

namespace perdure {

/// The format that this build writes, and the newest that it reads.
inline constexpr std::uint32_t format_version = 1;

/// The eight bytes that a file starts with.
namespace magic {
inline constexpr std::string_view store = "PRDRSTOR";
inline constexpr std::string_view record = "PRDRRECD";
inline constexpr std::string_view pack = "PRDRPACK";
inline constexpr std::string_view index = "PRDRINDX";
inline constexpr std::string_view slot = "PRDRSLOT";
}  // namespace magic

inline constexpr std::size_t envelope_overhead = 8 + 4 + 16;

/// magic, format version, payload, and a hash of the three. This shape is the same in every
/// format, which is how a reader tells a newer file from a damaged one.
Bytes seal_envelope(std::string_view magic, ByteView payload,
                    std::uint32_t version = format_version);

/// The payload, inside `bytes`. Fails with `damaged`, or `unsupported` for a newer format.
/// `path` is for the message.
Result<ByteView> open_envelope(std::string_view magic, ByteView bytes, std::string_view path);

/// "`path` is damaged: `why`"
[[nodiscard]] Error damage(std::string_view path, std::string_view why);

/// "`path` uses `what`, which this version can't read..."
[[nodiscard]] Error too_new(std::string_view path, std::string_view what);

}  // namespace perdure
