#pragma once

#include <dlfcn.h>

#include "log.hpp"

namespace perdure::recording {

/// The function that one of ours stands in front of.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    void* address = address_.load(std::memory_order_relaxed);
    if (address == nullptr) [[unlikely]] {
      const KeptErrno kept;
      address = ::dlsym(RTLD_NEXT, name_);
      address_.store(address, std::memory_order_relaxed);
    }
    return reinterpret_cast<Function*>(address);
  }

 private:
  const char* name_;
  std::atomic<void*> address_ = nullptr;
};

}  // namespace perdure::recording

#define PERDURE_EXPORT extern "C" __attribute__((visibility("default")))

/// Starts the definition of a function that takes the place of the C library's `name`, which it
/// can call as NEXT(name). The C++ name differs, so the library's own declarations don't matter.
/// dlsym isn't safe in a signal handler, so each is looked up when this library is loaded.
#define INTERPOSE(Result, name, ...)                                    \
  PERDURE_EXPORT Result our_##name(__VA_ARGS__) __asm__(#name);         \
  static constinit Next<decltype(our_##name)> next_##name{#name};       \
  [[gnu::constructor]] static void find_##name() { next_##name.get(); } \
  Result our_##name(__VA_ARGS__)

#define NEXT(name) next_##name.get()

/// Describes the call of the function that it stands in.
#define THIS_CALL(layer, effect, name) \
  Call { Layer::layer, Effect::effect, name, __builtin_return_address(0) }
