#include "c/boundary.hpp"

#include <array>
#include <cstring>

#include "c/status_code.hpp"

namespace perdure {
namespace {

constexpr std::size_t largest_struct = 4096;

/// With no destructor and no allocation, it works while the process exits or is out of memory.
struct LastError {
  std::array<char, 8192> text;
  bool from_callback;
};

thread_local LastError last_error{};

perdure_status report_error(const Error& error) noexcept {
  set_last_error(error.message);
  return status_code(error.kind);
}

}  // namespace

void set_last_error(std::string_view message) noexcept {
  const std::size_t size = std::min(message.size(), last_error.text.size() - 1);
  // A callback may hand perdure_last_error() back to us.
  std::memmove(last_error.text.data(), message.data(), size);
  last_error.text[size] = '\0';
}

perdure_status report(const Status& outcome) noexcept {
  return outcome.ok() ? PERDURE_OK : report_error(outcome.error());
}

perdure_status report(const Result<perdure_status>& outcome) noexcept {
  return outcome.ok() ? *outcome : report_error(outcome.error());
}

perdure_status report_exception() noexcept {
  try {
    return report_error(error_from_exception());
  } catch (...) {
    set_last_error("out of memory");
    return PERDURE_ERROR_NO_SPACE;
  }
}

void forget_callback_message() noexcept { last_error.from_callback = false; }

Error callback_failure(perdure_status status, std::string_view action, std::string_view region) {
  const std::string cause = std::exchange(last_error.from_callback, false)
                                ? last_error.text.data()
                                : fmt::format("its callback returned {}", status);
  return make_error(error_kind(status), "cannot {} region \"{}\": {}", action, region, cause);
}

Status require(const void* pointer, std::string_view what) {
  if (pointer != nullptr) return {};
  return make_error(ErrorKind::invalid_argument, "{} is null", what);
}

/// `known` is the struct's size in the first release. When a struct grows, pass that size still,
/// and read the later fields only from a struct that has them.
Status check_struct_size(std::size_t given, std::size_t known, std::string_view what) {
  if (given >= known && given <= largest_struct) return {};
  return make_error(ErrorKind::invalid_argument,
                    "{} has a struct_size of {}; initialise it with its _INIT macro", what, given);
}

}  // namespace perdure

const char* perdure_last_error(void) { return perdure::last_error.text.data(); }

perdure_status perdure_fail(perdure_status status, const char* message) {
  perdure::set_last_error(message != nullptr ? message : "no reason was given");
  perdure::last_error.from_callback = true;
  return status;
}
