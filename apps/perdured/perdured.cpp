#include <cstdio>
#include <span>
#include <string_view>

#include "base/log.hpp"
#include "base/units.hpp"
#include "checkpoint/engine/daemon_launch.hpp"
#include "daemon_main.hpp"

namespace {

constexpr const char* usage = R"(Usage: perdured [--detach] [--announce] [--idle TIME]

Flushes the checkpoints of this user's job on this node, and outlives the application if that is
killed. The library starts it when needed; a job script may start it earlier, once on each node.

  --detach     Go to the background, returning once ranks can connect
  --announce   Print a line once ranks can connect
  --idle TIME  Exit after this long with no rank and no work (default: 1min)
  --version    Print the version
  --help       Print this text

On SIGTERM or SIGINT it exits once its ranks have ended and its flushes are done.
)";

int refuse(std::string_view message) {
  perdure::log_error(fmt::format("{}; see `perdured --help`", message));
  return perdure::could_not_do_it;
}

}  // namespace

int main(int count, char** values) {
  using namespace perdure;
  const std::span arguments(values, static_cast<std::size_t>(count));
  // How the library starts it.
  if (count == 3 && std::string_view(arguments[1]) == "--for-library") {
    return run_daemon(arguments[2], {.detaches = true}, {.transient = true});
  }
  if (count == 2 && std::string_view(arguments[1]) == "--for-models") return run_keeper();

  DaemonOptions options;
  DaemonStart start;
  for (std::size_t index = 1; index < arguments.size(); ++index) {
    const std::string_view argument = arguments[index];
    if (argument == "--help" || argument == "-h") return std::fputs(usage, stdout) < 0;
    if (argument == "--version") return std::puts("perdured " PERDURE_VERSION_TEXT) < 0;
    if (argument == "--detach") {
      start.detaches = true;
    } else if (argument == "--announce") {
      start.announces = true;
    } else if (argument == "--idle" || argument.starts_with("--idle=")) {
      const bool is_joined = argument != "--idle";
      if (!is_joined && ++index == arguments.size()) return refuse("--idle needs a time");
      const Result<Duration> idle =
          parse_duration(is_joined ? argument.substr(argument.find('=') + 1) : arguments[index]);
      if (!idle.ok()) return refuse("--idle: " + idle.error().message);
      options.idle = *idle;
    } else {
      return refuse(fmt::format("unknown argument {}", argument));
    }
  }
  return run_daemon(job_socket_name(), start, options);
}
