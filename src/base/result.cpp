#include "base/result.hpp"

#include <cctype>
#include <cerrno>
#include <new>
#include <system_error>

namespace perdure {
namespace {

ErrorKind kind_of(int code) {
  switch (code) {
    case ENOENT:
      return ErrorKind::not_found;
    case EEXIST:
      return ErrorKind::exists;
    case EACCES:
    case EPERM:
    case EROFS:
      return ErrorKind::denied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case ENOMEM:
      return ErrorKind::no_space;
    case ENOTEMPTY:
      return ErrorKind::busy;
    case ETIMEDOUT:
      return ErrorKind::timeout;
    default:
      return ErrorKind::io;
  }
}

}  // namespace

Error Error::within(std::string_view context) const {
  return {kind, fmt::format("{}: {}", context, message), path, system_error};
}

Error system_failure(std::string_view action, std::string_view path, int code) {
  std::string cause = std::generic_category().message(code);
  if (!cause.empty()) cause[0] = static_cast<char>(std::tolower(cause[0]));
  return {kind_of(code), fmt::format("cannot {} {}: {}", action, path, cause), std::string(path),
          code};
}

Error error_from_exception() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::no_space, "out of memory"};
  } catch (const std::exception& exception) {
    return {ErrorKind::internal, exception.what()};
  } catch (...) {
    return {ErrorKind::internal, "an exception of unknown type was thrown"};
  }
}

}  // namespace perdure
