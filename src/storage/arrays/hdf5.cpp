#include "storage/arrays/hdf5.hpp"

#include <dlfcn.h>

#include "base/plugin.hpp"
#include "base/posix_file.hpp"
#include "storage/arrays/hdf5_plugin.hpp"

namespace perdure::arrays {
namespace {

constexpr std::string_view hdf5_plugin_name = "perdure/libperdure-hdf5.so";
constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1A\n";

/// It is never unloaded, since the arrays that it gives have their code in it.
Result<const Hdf5Plugin*> load_hdf5_plugin() {
  const std::optional<std::string> path = find_plugin(hdf5_plugin_name);
  if (!path) {
    return make_error(ErrorKind::unsupported,
                      "this Perdure has no HDF5 plug-in ({} is not among its libraries); install "
                      "HDF5 (on Debian, libhdf5-dev), and build and install Perdure again",
                      hdf5_plugin_name);
  }
  void* const library = ::dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) {
    return make_error(ErrorKind::unsupported,
                      "the HDF5 plug-in can't be loaded: {}; install HDF5 on this node (on Debian, "
                      "libhdf5-dev)",
                      ::dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
  }
  auto* const entry = reinterpret_cast<PerdureHdf5Entry*>(::dlsym(library, "perdure_hdf5_entry"));
  const Hdf5Plugin* const plugin = entry == nullptr ? nullptr : entry(hdf5_plugin_release);
  if (plugin != nullptr) return plugin;
  return make_error(ErrorKind::unsupported,
                    "{} is from another release than this Perdure ({}); install both again", *path,
                    hdf5_plugin_release);
}

}  // namespace

Result<bool> has_hdf5_signature(ByteSource& source) {
  for (std::uint64_t at = 0; source.has(at, hdf5_signature.size()); at = at == 0 ? 512 : 2 * at) {
    PERDURE_ASSIGN(const std::string found, source.read_text(at, hdf5_signature.size()));
    if (found == hdf5_signature) return true;
  }
  return false;
}

Result<ArrayFile> read_hdf5(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter) {
  const Result<const Hdf5Plugin*> plugin = load_hdf5_plugin();
  if (!plugin.ok()) return plugin.error().within("cannot read " + source->label());
  return (*plugin)->read(source, meter);
}

Status write_hdf5(OutputFile& file, std::span<const OutputArray> arrays) {
  const std::string context = "cannot write " + file.path();
  const Result<const Hdf5Plugin*> plugin = load_hdf5_plugin();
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
