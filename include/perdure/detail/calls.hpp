#pragma once

// What the C++ wrappers do around each C call.

#include <perdure/error.hpp>
#include <string>

namespace perdure {
inline namespace v1 {
namespace detail {

inline void check_status(perdure_status status) {
  if (status < 0) throw Error(status, perdure_last_error());
}

/// C would cut a name at a null character.
inline const char* whole_name(const std::string& name) {
  if (name.find('\0') == std::string::npos) return name.c_str();
  throw Error(PERDURE_ERROR_INVALID_ARGUMENT, "a name may not hold a null character");
}

/// The deleter of a std::unique_ptr to a C handle.
template <auto close>
struct Closer {
  template <class Handle>
  void operator()(Handle* handle) const noexcept {
    close(handle);
  }
};

}  // namespace detail
}  // namespace v1
}  // namespace perdure
