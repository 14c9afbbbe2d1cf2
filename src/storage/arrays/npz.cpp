#include "storage/arrays/npz.hpp"

#include "storage/arrays/crc32.hpp"
#include "storage/arrays/npy.hpp"
#include "storage/arrays/origin.hpp"
#include "storage/arrays/zip_members.hpp"

namespace perdure::arrays {
namespace {

constexpr std::string_view npy_suffix = ".npy";

}  // namespace

Result<ArrayFile> read_npz(const std::shared_ptr<ByteSource>& source) {
  PERDURE_ASSIGN(const std::vector<ZipEntry> entries, read_zip_directory(*source));
  const ZipMembers members(source);
  ArrayFile file{ArrayFormat::npz};
  bool has_npy = false;
  for (const ZipEntry& entry : entries) {
    if (entry.name.ends_with(npy_suffix)) {
      has_npy = true;
      PERDURE_ASSIGN(const auto member, members.open(entry));
      PERDURE_TRY(add_npy(file, member, entry.name.substr(0, entry.name.size() - npy_suffix.size()),
                          with_origin(entry.comment)));
    } else if (!entry.name.ends_with('/')) {
      file.foreign.push_back({entry.name, "a file that is no .npy"});
    }
  }
  if (has_npy || entries.empty()) return file;
  return make_error(ErrorKind::unsupported,
                    "{} is a zip archive with no .npy file in it; if torch.save wrote it, it is "
                    "pickled, so save the tensors as safetensors instead",
                    source->label());
}

Status write_npz(OutputFile& file, std::span<const OutputArray> arrays) {
  std::vector<ZipEntry> entries;
  std::uint64_t end = 0;
  for (const OutputArray& array : arrays) {
    const std::string header = npy_header(array.type, array.shape);
    const std::uint64_t size = header.size() + array.size_bytes();
    ZipEntry entry{.name = array.name + std::string(npy_suffix),
                   .comment = array.origin,
                   .crc = crc32_of(bytes_of(header)),
                   .size = size,
                   .stored_size = size,
                   .header_offset = end};
    entry.data_offset = end + zip_member_header(entry).size();
    PERDURE_TRY(file.write_cells(entry.data_offset + header.size(), array,
                                 [&](ByteView cells) { entry.crc = crc32_of(cells, entry.crc); }));
    PERDURE_TRY(file.write(end, zip_member_header(entry) + header));
    end = entry.data_offset + size;
    entries.push_back(std::move(entry));
  }
  return file.write(end, zip_directory(entries, end));
}

}  // namespace perdure::arrays
