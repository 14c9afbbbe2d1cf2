#include "net/ucx_plugin.hpp"

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "base/plugin.hpp"
#include "base/threads.hpp"

namespace perdure::net {
namespace {

constexpr Plugin ucx_plugin{
    .name = "ucx",
    .release = ucx_plugin_release,
    .entry = "perdure_ucx_open",
    .title = "UCX",
    .needed_to_build = "UCX (on Debian, libucx-dev)",
    .needed_to_run = "UCX (on Debian, libucx0)",
};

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

Result<PerdureUcxOpen*> load_entry() {
  const SignalsKept signals;
  return load_plugin<PerdureUcxOpen>(ucx_plugin);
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
