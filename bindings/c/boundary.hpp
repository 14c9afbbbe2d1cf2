#pragma once

// What crosses the C boundary: statuses, messages, structs that may grow, and contexts.

#include <perdure/status.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/result.hpp"

namespace perdure {

/// Sets the message that perdure_last_error returns.
void set_last_error(std::string_view message) noexcept;

perdure_status report(const Status& outcome) noexcept;
perdure_status report(const Result<perdure_status>& outcome) noexcept;
/// Call it only inside a catch block.
perdure_status report_exception() noexcept;
/// Keeps what perdure_fail said before this call from being taken for a callback's message.
void forget_callback_message() noexcept;

/// The body of every C function. `body` returns a Status, or a Result with a status to pass on.
template <class Body>
perdure_status guard(const Body& body) noexcept {
  forget_callback_message();
  try {
    return report(body());
  } catch (...) {
    return report_exception();
  }
}

/// The error of a callback that returned `status`, with its message if it left one.
Error callback_failure(perdure_status status, std::string_view action, std::string_view region);

/// Refuses a null `pointer`, which the message calls `what`.
Status require(const void* pointer, std::string_view what);

Status check_struct_size(std::size_t given, std::size_t known, std::string_view what);

/// Accepts a struct from a newer header only if it leaves the fields that we don't know at zero.
template <class Struct>
Status check_struct(const Struct* given, std::string_view what) {
  PERDURE_TRY(require(given, what));
  PERDURE_TRY(check_struct_size(given->struct_size, sizeof(Struct), what));
  const auto* const bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + sizeof(Struct), bytes + given->struct_size,
                  [](unsigned char byte) { return byte != 0; })) {
    return make_error(ErrorKind::unsupported, "{} uses a field that needs a newer Perdure than {}",
                      what, PERDURE_VERSION_TEXT);
  }
  return {};
}

/// Takes over the context of a struct of callbacks, even of one that check_struct will refuse.
template <class Callbacks>
class Owned {
 public:
  explicit Owned(const Callbacks* given) noexcept {
    if (given != nullptr && given->struct_size >= sizeof(Callbacks)) callbacks_ = *given;
  }
  Owned(Owned&& other) noexcept : callbacks_(other.give_up()) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (callbacks_.release != nullptr) callbacks_.release(callbacks_.context);
  }

  const Callbacks* operator->() const { return &callbacks_; }
  Callbacks give_up() noexcept { return std::exchange(callbacks_, Callbacks{}); }

 private:
  Callbacks callbacks_{};
};

}  // namespace perdure
