#include "net/ucx_plugin.hpp"

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "base/plugin.hpp"
#include "base/threads.hpp"

namespace perdure::net {
namespace {

constexpr std::string_view ucx_plugin_name = "perdure/libperdure-ucx.so";

/// UCX takes over SIGHUP and the fault signals as it is loaded. Only variables can stop that, and
/// they are the application's, so this puts back what was there. If the application's MPI has
/// loaded UCX already, nothing changes.
class SignalsKept {
 public:
  SignalsKept() {
    for (int number = 1; number < NSIG; ++number) ::sigaction(number, nullptr, &before_[number]);
  }
  ~SignalsKept() {
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction now {};
      Dl_info owner{};
      if (::sigaction(number, nullptr, &now) == 0 && now.sa_handler != before_[number].sa_handler &&
          ::dladdr(reinterpret_cast<void*>(now.sa_handler), &owner) != 0 &&
          std::string_view(owner.dli_fname).find("libucs") != std::string_view::npos) {
        ::sigaction(number, &before_[number], nullptr);
      }
    }
  }
  SignalsKept(const SignalsKept&) = delete;
  SignalsKept& operator=(const SignalsKept&) = delete;

 private:
  std::array<struct sigaction, NSIG> before_{};
};

/// UCX gives the thread that loads it a signal stack, and its own thread takes the signal mask and
/// the cores of the one that starts it. Neither may be a thread of the application.
template <class Function>
auto on_own_thread(Function function) {
  decltype(function()) result = Error{};
  start_thread("perdure-ucx", [&] { result = without_exceptions(function); }).join();
  return result;
}

/// It is never unloaded, since UCX may have hooked the C library.
Result<PerdureUcxOpen*> load_entry() {
  const std::optional<std::string> path = find_plugin(ucx_plugin_name);
  if (!path) {
    return make_error(
        ErrorKind::unsupported,
        "this Perdure has no UCX plug-in ({} is not among its libraries); install UCX "
        "(on Debian, libucx-dev), and build and install Perdure again",
        ucx_plugin_name);
  }
  const SignalsKept signals;
  void* const plugin = ::dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (plugin == nullptr) {
    return make_error(ErrorKind::unsupported,
                      "the UCX plug-in can't be loaded: {}; it needs UCX on this node (on Debian, "
                      "libucx0)",
                      ::dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
  }
  auto* const release =
      reinterpret_cast<PerdureUcxRelease*>(::dlsym(plugin, "perdure_ucx_release"));
  auto* const open = reinterpret_cast<PerdureUcxOpen*>(::dlsym(plugin, "perdure_ucx_open"));
  const std::string_view found = release == nullptr ? "unknown" : release();
  if (found == ucx_plugin_release && open != nullptr) return open;
  return make_error(ErrorKind::unsupported,
                    "{} is from another release ({}) than this Perdure ({}); install both again",
                    *path, found, ucx_plugin_release);
}

const Result<PerdureUcxOpen*>& entry() {
  static const auto* const loaded = new Result<PerdureUcxOpen*>(on_own_thread(load_entry));
  return *loaded;
}

}  // namespace

Status load_ucx_plugin() { return status_of(entry()); }

OpenedLink open_ucx_link(const std::string& interface) {
  PERDURE_ASSIGN(PerdureUcxOpen* const open, entry());
  return on_own_thread([&] {
    OpenedLink link = Error{};
    open(interface.c_str(), &link);
    return link;
  });
}

}  // namespace perdure::net
