#include "system/companion.hpp"

#include <cerrno>

#include "system/child_process.hpp"
#include "system/programs.hpp"

namespace perdure::cli {

Result<std::string> locate(const Companion& companion) {
  if (std::optional<std::string> path = find_companion(companion.program)) return *std::move(path);
  return make_error(
      ErrorKind::not_found,
      "{} is neither beside perdure nor in PATH; it needs {}, so install that and build "
      "Perdure again",
      companion.program, companion.needs);
}

Result<Exit> become(const Companion& companion, std::vector<std::string> arguments) {
  PERDURE_ASSIGN(const std::string program, locate(companion));
  arguments.insert(arguments.begin(), program);
  ::execv(program.c_str(), exec_array(arguments).data());
  return system_failure("run", program, errno);
}

}  // namespace perdure::cli
