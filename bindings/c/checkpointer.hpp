#pragma once

#include <perdure/perdure.h>

#include "c/boundary.hpp"
#include "c/series_handle.hpp"

struct perdure_checkpointer {
  perdure::SeriesHandle series;
  bool in_call = false;
};

namespace perdure {

/// Guards a call of `body` with the checkpointer's series. Refuses one from inside a callback.
template <class Body>
perdure_status with_series(perdure_checkpointer* checkpointer, const Body& body) noexcept {
  if (checkpointer == nullptr) {
    return perdure_fail(PERDURE_ERROR_INVALID_ARGUMENT, "the checkpointer is null");
  }
  if (checkpointer->in_call) {
    return perdure_fail(PERDURE_ERROR_WRONG_STATE, "a callback may not use its own checkpointer");
  }
  checkpointer->in_call = true;
  const perdure_status status = guard([&] { return body(checkpointer->series); });
  checkpointer->in_call = false;
  return status;
}

}  // namespace perdure
