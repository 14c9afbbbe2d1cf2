#pragma once

#include <perdure/perdure.h>

#include <memory>

#include "base/result.hpp"

namespace perdure::bench {

using Handle = std::unique_ptr<perdure_checkpointer, decltype(&perdure_release)>;

inline Status check(perdure_status status) {
  if (status == PERDURE_OK) return {};
  return Error{ErrorKind::io, perdure_last_error()};
}

}  // namespace perdure::bench
