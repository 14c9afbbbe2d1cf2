#include "storage/arrays/hdf5/library.hpp"

#include <cstdlib>
#include <system_error>

#include "base/text.hpp"

namespace perdure::arrays::hdf5 {
namespace {

std::recursive_mutex& library_mutex() {
  static auto* const mutex = [] {
    // The library's clean-up crashes on a file that it failed to close, as on a full disk.
    H5dont_atexit();
    return new std::recursive_mutex;
  }();
  return *mutex;
}

herr_t note_innermost(unsigned depth, const H5E_error2_t* error, void* text) {
  if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
  return 0;
}

}  // namespace

Turn::Turn() : lock_(library_mutex()) { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }

Error last_error() {
  std::string text;
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_innermost, &text);
  if (text.starts_with("truncated file")) {
    return make_error(ErrorKind::damaged, "it is cut off; HDF5 says {}", in_quotes(text));
  }
  if (text.starts_with("unable to lock")) {
    return {ErrorKind::busy,
            "it can't be locked; unless a program has it open for writing, set "
            "HDF5_USE_FILE_LOCKING=FALSE"};
  }
  if (text.find("already open") != std::string::npos) {
    return {ErrorKind::busy,
            "it is marked as open for writing; if its writer has died, run `h5clear -s` on it"};
  }
  constexpr std::string_view errno_label = "errno = ";
  if (const std::size_t at = text.find(errno_label); at != std::string::npos) {
    const int code = std::atoi(&text[at + errno_label.size()]);
    return {ErrorKind::io, lower_case(std::generic_category().message(code)), "", code};
  }
  return make_error(ErrorKind::damaged, "HDF5 says {}", in_quotes(text));
}

Result<Id> checked(hid_t id) {
  if (id < 0) return last_error();
  return Id(id);
}

Status succeeded(herr_t outcome) { return outcome < 0 ? Status{last_error()} : Status{}; }

Id file_access() {
  Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_sec2(*access);
  // The cache counts its entries as they are on disk, and they take many times that in memory.
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  H5Pget_mdc_config(*access, &cache);
  cache.max_size = cache.initial_size = cache.min_size;
  H5Pset_mdc_config(*access, &cache);
  return access;
}

Id within_file(hid_t list_class) {
  Id access(H5Pcreate(list_class));
  const H5L_elink_traverse_t refuse = [](auto...) -> herr_t { return -1; };
  H5Pset_elink_cb(*access, refuse, nullptr);
  return access;
}

Id space_of(const Extents& shape) {
  if (shape.empty()) return Id(H5Screate(H5S_SCALAR));
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Id(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

}  // namespace perdure::arrays::hdf5
