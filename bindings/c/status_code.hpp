#pragma once

#include <perdure/status.h>

#include "base/result.hpp"

namespace perdure {

constexpr perdure_status status_code(ErrorKind kind) { return -1 - static_cast<int>(kind); }

static_assert(status_code(ErrorKind::invalid_argument) == PERDURE_ERROR_INVALID_ARGUMENT);
static_assert(status_code(ErrorKind::mismatch) == PERDURE_ERROR_MISMATCH);
static_assert(status_code(ErrorKind::internal) == PERDURE_ERROR_OTHER);

/// `internal` for whatever is not one of the error codes.
constexpr ErrorKind error_kind(perdure_status status) {
  if (status >= 0 || status < PERDURE_ERROR_OTHER) return ErrorKind::internal;
  return static_cast<ErrorKind>(-1 - status);
}

}  // namespace perdure
