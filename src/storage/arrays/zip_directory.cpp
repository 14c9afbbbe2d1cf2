#include "storage/arrays/zip_directory.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace perdure::arrays {
namespace {

constexpr std::string_view zip_entry_magic = "PK\1\2";
constexpr std::string_view zip64_end_magic = "PK\6\6";
constexpr std::string_view zip64_locator_magic = "PK\6\7";

constexpr std::size_t zip_member_bytes = 30;
constexpr std::size_t zip_entry_bytes = 46;
constexpr std::size_t zip_end_bytes = 22;
constexpr std::size_t zip64_end_bytes = 56;
constexpr std::size_t zip64_locator_bytes = 20;

constexpr std::uint64_t zip64_version = 45;
constexpr std::uint64_t zip64_field = 1;
/// In place of a number that is in the zip64 field.
constexpr std::uint64_t see_zip64 = UINT32_MAX;

struct ZipExtent {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t offset = 0;
};

Result<ZipExtent> find_zip_directory(ByteSource& archive) {
  const std::uint64_t tail_bytes =
      std::min<std::uint64_t>(archive.size(), zip64_locator_bytes + zip_end_bytes + UINT16_MAX);
  PERDURE_ASSIGN(const std::string tail,
                 archive.read_text(archive.size() - tail_bytes, tail_bytes));
  const std::size_t at = tail.size() < zip_end_bytes
                             ? std::string::npos
                             : tail.rfind(zip_end_magic, tail.size() - zip_end_bytes);
  if (at == std::string::npos) {
    return make_error(ErrorKind::damaged,
                      "{} is cut off or damaged: it lacks the directory that ends a zip archive",
                      archive.label());
  }
  if (at < zip64_locator_bytes || tail.substr(at - zip64_locator_bytes, 4) != zip64_locator_magic) {
    return ZipExtent{number_at(tail, at + 10, 2), number_at(tail, at + 12, 4),
                     number_at(tail, at + 16, 4)};
  }
  PERDURE_ASSIGN(
      const std::string end,
      archive.read_text(number_at(tail, at - zip64_locator_bytes + 8, 8), zip64_end_bytes));
  if (!end.starts_with(zip64_end_magic)) return archive.damaged("its zip64 record is missing");
  return ZipExtent{number_at(end, 32, 8), number_at(end, 40, 8), number_at(end, 48, 8)};
}

void apply_zip64_field(ZipEntry& entry, std::string_view fields) {
  while (fields.size() >= 4) {
    std::string_view field = fields.substr(4, number_at(fields, 2, 2));
    const bool is_zip64 = number_at(fields, 0, 2) == zip64_field;
    fields.remove_prefix(4 + field.size());
    for (std::uint64_t* value : {&entry.size, &entry.stored_size, &entry.header_offset}) {
      if (!is_zip64 || *value != see_zip64 || field.size() < 8) continue;
      *value = number_at(field, 0, 8);
      field.remove_prefix(8);
    }
  }
}

/// Moves `offset` past it.
Result<ZipEntry> read_zip_entry(ByteSource& archive, std::uint64_t& offset) {
  PERDURE_ASSIGN(const std::string fixed, archive.read_text(offset, zip_entry_bytes));
  if (!fixed.starts_with(zip_entry_magic)) return archive.damaged("its directory makes no sense");
  const std::uint64_t name_bytes = number_at(fixed, 28, 2);
  const std::uint64_t field_bytes = number_at(fixed, 30, 2);
  PERDURE_ASSIGN(const std::string rest,
                 archive.read_text(offset + zip_entry_bytes,
                                   name_bytes + field_bytes + number_at(fixed, 32, 2)));
  offset += zip_entry_bytes + rest.size();
  ZipEntry entry{.name = rest.substr(0, name_bytes),
                 .comment = rest.substr(name_bytes + field_bytes),
                 .method = static_cast<ZipMethod>(number_at(fixed, 10, 2)),
                 .is_encrypted = (number_at(fixed, 8, 2) & 1) != 0,
                 .crc = static_cast<std::uint32_t>(number_at(fixed, 16, 4)),
                 .size = number_at(fixed, 24, 4),
                 .stored_size = number_at(fixed, 20, 4),
                 .header_offset = number_at(fixed, 42, 4)};
  apply_zip64_field(entry, std::string_view(rest).substr(name_bytes, field_bytes));

  PERDURE_ASSIGN(const std::string header,
                 archive.read_text(entry.header_offset, zip_member_bytes + name_bytes));
  if (!header.starts_with(zip_member_magic) || !header.ends_with(entry.name)) {
    return archive.damaged(in_quotes(entry.name) + " isn't where its directory says");
  }
  entry.data_offset =
      entry.header_offset + zip_member_bytes + number_at(header, 26, 2) + number_at(header, 28, 2);
  return entry;
}

/// The part that a member's header and its entry in the directory have in common.
void append_zip_facts(std::string& record, const ZipEntry& entry, std::size_t zip64_numbers) {
  constexpr std::uint64_t name_is_utf8 = 0x800;
  constexpr std::uint64_t start_of_1980 = 0x00210000;  // So that equal data gives equal files.
  append_number(record, zip64_version, 2);
  append_number(record, name_is_utf8, 2);
  append_number(record, static_cast<std::uint64_t>(entry.method), 2);
  append_number(record, start_of_1980, 4);
  append_number(record, entry.crc, 4);
  append_number(record, see_zip64, 4);
  append_number(record, see_zip64, 4);
  append_number(record, entry.name.size(), 2);
  append_number(record, 4 + 8 * zip64_numbers, 2);
}

void append_zip64_field(std::string& record, std::initializer_list<std::uint64_t> numbers) {
  append_number(record, zip64_field, 2);
  append_number(record, 8 * numbers.size(), 2);
  for (const std::uint64_t number : numbers) append_number(record, number, 8);
}

}  // namespace

Result<std::vector<ZipEntry>> read_zip_directory(ByteSource& archive) {
  PERDURE_ASSIGN(const ZipExtent directory, find_zip_directory(archive));
  if (!archive.has(directory.offset, directory.bytes)) {
    return archive.damaged("its directory would end after the file does");
  }
  std::vector<ZipEntry> entries;
  for (std::uint64_t at = directory.offset; at < directory.offset + directory.bytes;) {
    PERDURE_ASSIGN(ZipEntry entry, read_zip_entry(archive, at));
    entries.push_back(std::move(entry));
  }
  // Writers without zip64 let the count wrap.
  if (entries.size() != directory.entries && entries.size() % 0x10000 != directory.entries) {
    return archive.damaged(fmt::format("its directory has {} entries, and claims {}",
                                       entries.size(), directory.entries));
  }
  std::ranges::sort(entries, {}, &ZipEntry::header_offset);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const ZipEntry& entry = entries[index];
    const std::uint64_t next =
        index + 1 < entries.size() ? entries[index + 1].header_offset : directory.offset;
    if (entry.data_offset > next || entry.stored_size > next - entry.data_offset) {
      return archive.damaged(fmt::format("there is no room for the {} bytes that {} claims",
                                         entry.stored_size, in_quotes(entry.name)));
    }
  }
  return entries;
}

std::string zip_member_header(const ZipEntry& entry) {
  std::string record(zip_member_magic);
  append_zip_facts(record, entry, 2);
  record += entry.name;
  append_zip64_field(record, {entry.size, entry.stored_size});
  return record;
}

std::string zip_directory(std::span<const ZipEntry> entries, std::uint64_t offset) {
  constexpr std::uint64_t made_on_unix = 0x300 | zip64_version;
  constexpr std::uint64_t plain_file = std::uint64_t{0100644} << 16;
  std::string records;
  for (const ZipEntry& entry : entries) {
    records += zip_entry_magic;
    append_number(records, made_on_unix, 2);
    append_zip_facts(records, entry, 3);
    append_number(records, entry.comment.size(), 2);
    append_number(records, 0, 4);  // The disk, and whether it is text.
    append_number(records, plain_file, 4);
    append_number(records, see_zip64, 4);
    records += entry.name;
    append_zip64_field(records, {entry.size, entry.stored_size, entry.header_offset});
    records += entry.comment;
  }
  const std::uint64_t bytes = records.size();

  records += zip64_end_magic;
  append_number(records, zip64_end_bytes - 12, 8);
  append_number(records, made_on_unix, 2);
  append_number(records, zip64_version, 2);
  append_number(records, 0, 8);  // Two numbers of disks.
  append_number(records, entries.size(), 8);
  append_number(records, entries.size(), 8);
  append_number(records, bytes, 8);
  append_number(records, offset, 8);

  records += zip64_locator_magic;
  append_number(records, 0, 4);
  append_number(records, offset + bytes, 8);
  append_number(records, 1, 4);  // How many disks there are.

  records += zip_end_magic;
  append_number(records, 0, 4);
  append_number(records, std::min<std::uint64_t>(entries.size(), UINT16_MAX), 2);
  append_number(records, std::min<std::uint64_t>(entries.size(), UINT16_MAX), 2);
  append_number(records, std::min(bytes, see_zip64), 4);
  append_number(records, std::min(offset, see_zip64), 4);
  append_number(records, 0, 2);  // No comment.
  return records;
}

}  // namespace perdure::arrays
