#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "base/result.hpp"

namespace perdure::python {

namespace nb = nanobind;

/// Raises the class in perdure._errors that fits its kind.
[[noreturn]] void raise(const Error& error);
/// The exception that `raise` would raise.
nb::object exception_of(const Error& error);
/// The reverse. Any other exception than Perdure's is a `mismatch`, which ends a search.
Error error_of(nb::handle exception);

/// Names and paths may have bytes that aren't UTF-8, which Python keeps as surrogates.
nb::str to_text(std::string_view bytes);
std::string from_text(nb::handle text);

/// Runs `function`, which returns a Result, while other Python threads run. Raises its error.
template <class Function>
auto unlocked(const Function& function) {
  auto result = [&] {
    const nb::gil_scoped_release others_may_run;
    return without_exceptions(function);
  }();
  if (!result.ok()) raise(result.error());
  if constexpr (!std::is_same_v<decltype(result), Status>) return *std::move(result);
}

}  // namespace perdure::python
