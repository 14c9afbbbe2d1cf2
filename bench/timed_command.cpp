#include "timed_command.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"
#include "launcher.hpp"
#include "system/child_process.hpp"

namespace perdure::bench {
namespace {

/// getrusage would count this process's own peak, which a child inherits.
double resident_peak_of(pid_t process) {
  constexpr std::string_view key = "VmHWM:";
  const std::string status = read_small_file(fmt::format("/proc/{}/status", process)).value_or("");
  const std::size_t at = status.find(key);
  return at == std::string::npos ? 0 : std::strtod(&status[at + key.size()], nullptr) * kib;
}

}  // namespace

Result<CommandRun> run_timed(const Plan& plan, const std::vector<std::string>& command) {
  std::vector<std::string> environment = environment_with({});
  CommandRun run;
  const Instant start = real_clock().now();
  PERDURE_ASSIGN(auto child, cli::ChildProcess::start(command, std::move(environment)));
  while (!child.outcome()) {
    if (is_interrupted()) return Error{ErrorKind::io, "interrupted"};
    if (real_clock().now() - start > plan.timeout) {
      return make_error(ErrorKind::timeout, "{} took over {}", command[0],
                        format_duration(plan.timeout));
    }
    run.peak_bytes = std::max(run.peak_bytes, resident_peak_of(child.pid()));
    for (const std::string& line : child.read_lines(std::chrono::milliseconds(1))) {
      run.output += line + '\n';
    }
  }
  run.seconds = to_seconds(real_clock().now() - start);
  if (*child.outcome() == 0) return run;
  return make_error(ErrorKind::io, "{} ended with status {}: {}", command[0], *child.outcome(),
                    run.output);
}

}  // namespace perdure::bench
