#include "training/undo/pmem2.hpp"

#include <dlfcn.h>

namespace perdure::tables {
namespace {

constexpr int cache_line_granularity = 1;
constexpr int granularity_not_supported = -100009;

/// The part of libpmem2.h that is used, as it has been since 1.10. Handles are `void*`.
struct Pmem2 {
  const char* (*last_error)();
  int (*make_config)(void**);
  int (*free_config)(void**);
  int (*require_granularity)(void*, int);
  int (*make_source)(void**, int);
  int (*free_source)(void**);
  int (*map)(void**, const void*, const void*);
  int (*unmap)(void**);
  void* (*address)(void*);
  decltype(PersistentMapping::copy) (*copier)(void*);
  decltype(PersistentMapping::flush) (*flusher)(void*);
  decltype(PersistentMapping::drain) (*drainer)(void*);
};

Result<Pmem2> bind_pmem2() {
  const auto missing = [] {
    return make_error(
        ErrorKind::unsupported,
        "persistent memory needs libpmem2, which is also the name of Debian's package: {}",
        ::dlerror());
  };
  void* const library = ::dlopen("libpmem2.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) return missing();
  Status found;
  const auto bind = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    if (function == nullptr) found.also(missing());
  };
  Pmem2 api{};
  bind(api.last_error, "pmem2_errormsg");
  bind(api.make_config, "pmem2_config_new");
  bind(api.free_config, "pmem2_config_delete");
  bind(api.require_granularity, "pmem2_config_set_required_store_granularity");
  bind(api.make_source, "pmem2_source_from_fd");
  bind(api.free_source, "pmem2_source_delete");
  bind(api.map, "pmem2_map_new");
  bind(api.unmap, "pmem2_map_delete");
  bind(api.address, "pmem2_map_get_address");
  bind(api.copier, "pmem2_get_memcpy_fn");
  bind(api.flusher, "pmem2_get_flush_fn");
  bind(api.drainer, "pmem2_get_drain_fn");
  PERDURE_TRY(found);
  return api;
}

}  // namespace

Result<PersistentMapping> map_persistently(int descriptor, const std::string& path) {
  PERDURE_ASSIGN(const Pmem2 api, bind_pmem2());
  void* config = nullptr;
  void* source = nullptr;
  void* map = nullptr;
  int outcome = api.make_config(&config);
  if (outcome == 0) outcome = api.require_granularity(config, cache_line_granularity);
  if (outcome == 0) outcome = api.make_source(&source, descriptor);
  if (outcome == 0) outcome = api.map(&map, config, source);
  const std::string cause = outcome != 0 ? api.last_error() : "";
  if (source != nullptr) api.free_source(&source);
  if (config != nullptr) api.free_config(&config);
  if (outcome == granularity_not_supported) {
    return Error{ErrorKind::invalid_argument,
                 "it is neither in persistent memory, on a file system mounted with dax, nor in "
                 "shared memory; for other storage, give a folder without `pmem:`",
                 path};
  }
  if (outcome != 0) return make_error(ErrorKind::io, "cannot map {}: {}", path, cause);
  const auto unmap = [unmap = api.unmap, map](std::byte*) mutable { unmap(&map); };
  return PersistentMapping{{static_cast<std::byte*>(api.address(map)), unmap},
                           api.copier(map),
                           api.flusher(map),
                           api.drainer(map)};
}

}  // namespace perdure::tables
