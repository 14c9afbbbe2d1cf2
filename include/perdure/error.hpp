#pragma once

#include <perdure/status.h>

#include <stdexcept>
#include <string>

namespace perdure {
inline namespace v1 {

/// What Perdure throws. The message says what failed, on what, and why.
class PERDURE_API Error : public std::runtime_error {
 public:
  Error(perdure_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  /// One of the PERDURE_ERROR_ values.
  perdure_status status() const noexcept { return status_; }

 private:
  perdure_status status_;
};

}  // namespace v1
}  // namespace perdure
