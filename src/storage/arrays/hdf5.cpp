#include "storage/arrays/hdf5.hpp"

#include "base/plugin.hpp"
#include "base/posix_file.hpp"
#include "storage/arrays/hdf5_plugin.hpp"

namespace perdure::arrays {
namespace {

constexpr Plugin hdf5_plugin{
    .name = "hdf5",
    .release = hdf5_plugin_release,
    .entry = "perdure_hdf5_entries",
    .title = "HDF5",
    .needed_to_build = "HDF5 (on Debian, libhdf5-dev)",
    .needed_to_run = "HDF5 (on Debian, libhdf5-dev)",
};
constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1A\n";

}  // namespace

Result<bool> has_hdf5_signature(ByteSource& source) {
  for (std::uint64_t at = 0; source.has(at, hdf5_signature.size()); at = at == 0 ? 512 : 2 * at) {
    PERDURE_ASSIGN(const std::string found, source.read_text(at, hdf5_signature.size()));
    if (found == hdf5_signature) return true;
  }
  return false;
}

Result<ArrayFile> read_hdf5(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter) {
  const Result<const Hdf5Plugin*> plugin = load_plugin<const Hdf5Plugin>(hdf5_plugin);
  if (!plugin.ok()) return plugin.error().within("cannot read " + source->label());
  return (*plugin)->read(source, meter);
}

Status write_hdf5(OutputFile& file, std::span<const OutputArray> arrays) {
  const std::string context = "cannot write " + file.path();
  const Result<const Hdf5Plugin*> plugin = load_plugin<const Hdf5Plugin>(hdf5_plugin);
  if (!plugin.ok()) return plugin.error().within(context);

  // The library would run into `ulimit -f` and be killed, so this errs on the large side.
  std::uint64_t size = 0;
  for (const OutputArray& array : arrays) size += array.size_bytes() + 16 * kib;
  PERDURE_TRY(check_file_size_limit(size, file.path()));

  const auto offsets = (*plugin)->lay_out(file.temporary_path(), arrays);
  if (!offsets.ok()) return offsets.error().within(context);
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    PERDURE_TRY(file.write_cells((*offsets)[index], arrays[index]));
  }
  return {};
}

}  // namespace perdure::arrays
