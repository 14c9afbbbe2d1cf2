#include "storage/interchange/veloc_file.hpp"

#include <algorithm>
#include <filesystem>

#include "storage/format/encoding.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t count_bytes = 8;
constexpr std::uint64_t entry_bytes = 12;
/// Entries are read a block at a time, so that an absurd count is found out before it costs memory.
constexpr std::uint64_t entries_per_read = 4096;

}  // namespace

Result<VelocFile> VelocFile::open(FileSystem& files, std::string path) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  // Opening a pipe would wait for ever.
  if (exists(status) && !is_regular_file(status)) return damage(path, "it is not a regular file");
  VelocFile opened;
  PERDURE_ASSIGN(opened.file_, files.open(path));
  PERDURE_ASSIGN(opened.size_, opened.file_->size());
  opened.path_ = std::move(path);
  return opened;
}

Status VelocFile::read(std::uint64_t offset, MutableBytes into) const {
  PERDURE_ASSIGN(const std::size_t count, file_->read_at(offset, into));
  if (count < into.size()) return damage(path_, "it is cut short");
  return {};
}

Result<VelocHeader> VelocFile::read_header(std::uint64_t start, std::uint64_t end) const {
  const std::string header_name =
      start == 0 ? "its header" : fmt::format("the header at byte {}", start);
  const auto absurd = [&](const std::string& claim) {
    return damage(path_, fmt::format("{} lists {}, so it is cut short, overwritten, or not "
                                     "from VeloC's memory mode",
                                     header_name, claim));
  };
  if (end > size_ || start > end || end - start < count_bytes) {
    return damage(path_, fmt::format("it is cut short in {}", header_name));
  }
  Bytes block(count_bytes);
  PERDURE_TRY(read(start, block));
  const std::uint64_t count = Decoder(block).fixed64();
  if (count == 0 || count > (end - start - count_bytes) / entry_bytes) {
    return absurd(fmt::format("{} regions in {} bytes", count, end - start));
  }

  VelocHeader header;
  header.payload_end = header.payload_start = start + count_bytes + count * entry_bytes;
  while (header.regions.size() < count) {
    block.resize(std::min(count - header.regions.size(), entries_per_read) * entry_bytes);
    PERDURE_TRY(read(start + count_bytes + header.regions.size() * entry_bytes, block));
    for (Decoder in(block); !in.finished();) {
      const VelocHeader::Region region{static_cast<std::int32_t>(in.fixed32()), in.fixed64()};
      if (!header.regions.empty() && region.id <= header.regions.back().id) {
        return absurd(
            fmt::format("region {} after region {}", region.id, header.regions.back().id));
      }
      if (region.size > end - header.payload_end) {
        return damage(path_,
                      fmt::format("it is cut short: {} gives region {} {} bytes, and {} "
                                  "are left",
                                  header_name, region.id, region.size, end - header.payload_end));
      }
      header.payload_end += region.size;
      header.regions.push_back(region);
    }
  }
  return header;
}

}  // namespace perdure
