#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace perdure {

/// The numbers cross process boundaries, so new kinds go at the end.
enum class ErrorKind : std::uint8_t {
  invalid_argument,  ///< A bad name, size or setting.
  wrong_state,       ///< A call out of order, such as a commit without a begin.
  not_found,
  exists,
  denied,       ///< No permission, or a read-only file system.
  no_space,     ///< A full disk, an exceeded quota or too little memory.
  io,           ///< Any other failure of the system.
  damaged,      ///< Stored bytes fail their check.
  unsupported,  ///< A newer format or protocol.
  mismatch,     ///< What is stored does not fit what was asked for.
  timeout,
  busy,  ///< Held, pinned or not empty.
  internal,
};

struct Error {
  ErrorKind kind = ErrorKind::internal;
  std::string message;   ///< Whole and fit for a user: what failed, on what, and why.
  std::string path;      ///< The file concerned, if there is one.
  int system_error = 0;  ///< The errno behind it, or 0.

  /// The same error, with "`context`: " before its message.
  [[nodiscard]] Error within(std::string_view context) const;
};

template <class... Args>
[[nodiscard]] Error make_error(ErrorKind kind, fmt::format_string<Args...> text, Args&&... args) {
  return Error{kind, fmt::format(text, std::forward<Args>(args)...)};
}

/// "cannot `action` `path`: <cause>", of the kind that fits the errno `code`.
[[nodiscard]] Error system_failure(std::string_view action, std::string_view path, int code);

/// The exception being handled, as an Error. Call it only inside a catch block.
[[nodiscard]] Error error_from_exception();

/// A value, or the reason why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
  requires std::is_convertible_v<U&&, T> Result(U&& value)
      : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  bool is(ErrorKind kind) const { return !ok() && error().kind == kind; }
  const Error& error() const { return std::get<1>(state_); }

  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  T value_or(T other) const { return ok() ? **this : std::move(other); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_.has_value(); }
  bool is(ErrorKind kind) const { return !ok() && error_->kind == kind; }
  const Error& error() const { return error_.value(); }

  /// Keeps the first error of several steps that must all be tried.
  void also(const Result& other) {
    if (ok()) *this = other;
  }

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;

template <class T>
Status status_of(const Result<T>& result) {
  return result.ok() ? Status{} : Status{result.error()};
}

/// Runs `function`, which returns a Result, and turns an exception into an error.
template <class Function>
auto without_exceptions(Function&& function) -> decltype(function()) {
  try {
    return function();
  } catch (...) {
    return error_from_exception();
  }
}

}  // namespace perdure

/// Returns the error of a Result from the enclosing function.
#define PERDURE_TRY(...)                                   \
  do {                                                     \
    const auto& perdure_tried = (__VA_ARGS__);             \
    if (!perdure_tried.ok()) return perdure_tried.error(); \
  } while (false)

#define PERDURE_JOIN_TOKENS(a, b) a##b
#define PERDURE_JOIN(a, b) PERDURE_JOIN_TOKENS(a, b)
#define PERDURE_ASSIGN_THROUGH(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) return result.error();          \
  target = *std::move(result)

/// `PERDURE_ASSIGN(auto file, open(path));` takes the value, or returns the error.
#define PERDURE_ASSIGN(target, ...) \
  PERDURE_ASSIGN_THROUGH(PERDURE_JOIN(perdure_result_, __COUNTER__), target, __VA_ARGS__)
