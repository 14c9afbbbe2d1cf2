#pragma once

#include <perdure/perdure.h>

#include "base/log.hpp"
#include "c/boundary.hpp"
#include "c/series_handle.hpp"

struct perdure_checkpointer {
  perdure::SeriesHandle series;
  bool in_call = false;
};

namespace perdure {

inline Result<perdure_status> status_of_taken(const Result<Taken>& taken) {
  PERDURE_TRY(taken);
  const std::optional<Error>& failure = taken->earlier_failure;
  if (!failure.has_value()) return PERDURE_OK;
  // Many programs look only for errors, and would run on with nothing being saved.
  warn("an earlier checkpoint failed: " + failure->message);
  set_last_error(failure->message);
  return PERDURE_EARLIER_FAILURE;
}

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
