// The daemon, under the name and with the arguments that VeloC's job scripts use.

#include <cstdio>
#include <span>
#include <string_view>

#include "base/log.hpp"
#include "base/settings.hpp"
#include "checkpoint/engine/daemon_launch.hpp"
#include "daemon_main.hpp"

namespace {

constexpr const char* usage = R"(Usage: veloc-backend [SETTINGS_FILE] [--disable-ec]

The same as `perdured --detach`. Each job brings its own settings when it connects, so
SETTINGS_FILE is only checked, and --disable-ec has no effect.
)";

}  // namespace

int main(int count, char** values) {
  using namespace perdure;
  SettingsSources sources{.veloc_defaults = true};
  for (const std::string_view argument : std::span(values + 1, values + count)) {
    if (argument == "--help" || argument == "-h") return std::fputs(usage, stdout) < 0;
    if (argument == "--disable-ec") continue;
    if (argument.starts_with('-') || !sources.file.empty()) {
      log_error(fmt::format("unknown argument {}; see `veloc-backend --help`", argument));
      return could_not_do_it;
    }
    sources.file = argument;
  }
  if (!sources.file.empty()) {
    if (const Result<LoadedSettings> loaded = load_settings(sources); !loaded.ok()) {
      log_error(loaded.error().message);
      return could_not_do_it;
    }
  }
  return run_daemon(job_socket_name(), {.detaches = true}, {});
}
