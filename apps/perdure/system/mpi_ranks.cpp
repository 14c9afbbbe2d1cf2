#include "system/mpi_ranks.hpp"

#include <dlfcn.h>

#include "base/plugin.hpp"
#include "c/group_adapter.hpp"
#include "mpi/ranks_plugin.hpp"

namespace perdure::cli {

Result<std::unique_ptr<MpiRanks>> MpiRanks::join() {
  constexpr std::string_view name = "perdure/libperdure-ranks.so";
  const auto path = find_plugin(name);
  if (!path) {
    return make_error(ErrorKind::unsupported,
                      "this Perdure has no MPI plug-in ({} is not among its libraries); install "
                      "MPI (on Debian, libopenmpi-dev), and build and install Perdure again",
                      name);
  }
  // Some MPIs load parts of their own, which look for the library's symbols among the global ones.
  void* const plugin = ::dlopen(path->c_str(), RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
  const void* const entry = plugin == nullptr ? nullptr : ::dlsym(plugin, ranks_plugin_symbol);
  if (entry == nullptr) {
    return make_error(ErrorKind::unsupported,
                      "the MPI plug-in can't be loaded: {}; it needs the MPI that Perdure was "
                      "built with on this node",
                      ::dlerror());
  }
  const auto& calls = *static_cast<const RanksPlugin*>(entry);
  perdure_group callbacks = PERDURE_GROUP_INIT;
  if (const char* failure = calls.join(&callbacks)) {
    return make_error(ErrorKind::io, "cannot start MPI: {}", failure);
  }
  std::unique_ptr<MpiRanks> ranks(new MpiRanks);
  ranks->leave_ = calls.leave;
  ranks->abort_ = calls.abort;
  ranks->group_ = adapt_group(callbacks);
  return ranks;
}

MpiRanks::~MpiRanks() {
  group_.reset();
  leave_();
}

}  // namespace perdure::cli
