#pragma once

// The records of a zip archive, with the extensions of zip64.

#include <span>
#include <string>
#include <vector>

#include "storage/arrays/byte_source.hpp"

namespace perdure::arrays {

inline constexpr std::string_view zip_member_magic = "PK\3\4";
inline constexpr std::string_view zip_end_magic = "PK\5\6";

enum class ZipMethod : std::uint16_t { stored = 0, deflated = 8 };

struct ZipEntry {
  std::string name;
  std::string comment;
  ZipMethod method = ZipMethod::stored;  ///< May be neither of those.
  bool is_encrypted = false;
  std::uint32_t crc = 0;
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t header_offset = 0;
  std::uint64_t data_offset = 0;
};

/// The members lie within the archive, and don't overlap.
Result<std::vector<ZipEntry>> read_zip_directory(ByteSource& archive);

/// What precedes a member's data. Its length depends only on the name.
std::string zip_member_header(const ZipEntry& entry);
/// What ends an archive whose members end at `offset`.
std::string zip_directory(std::span<const ZipEntry> entries, std::uint64_t offset);

}  // namespace perdure::arrays
