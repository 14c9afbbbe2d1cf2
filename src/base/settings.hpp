#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"

namespace perdure {

/// Where the engine runs: in the caller, in a thread of its process, or in the node's daemon.
enum class Mode : std::uint8_t { sync, thread, async };

/// What a job is configured to do. Paths are absolute once loaded, and empty when not set.
struct Settings {
  std::string persistent;
  std::string scratch;
  std::string staging_dir = "/dev/shm";  ///< Where the private staging folder is made.
  Mode mode = Mode::async;
  std::optional<std::uint64_t> staging_size;      ///< For all of a node's ranks; unset: automatic.
  std::uint32_t max_versions = 0;                 ///< 0 keeps all.
  std::optional<std::uint32_t> scratch_versions;  ///< 0 keeps all; unset: automatic.
  std::optional<Duration> interval;               ///< Unset: from the measured cost and `mtbf`.
  Duration mtbf = std::chrono::hours(24);
  Duration persistent_interval{0};  ///< Negative: nothing is written to the persistent tier.
  Duration timeout = std::chrono::minutes(10);         ///< Longest wait without any progress.
  Duration daemon_timeout = std::chrono::seconds(20);  ///< Longest silence of the daemon.
  Duration watchdog_interval{0};                       ///< 0: silent clients aren't reported.
  std::uint32_t max_parallelism = 4;                   ///< At least 1.
  std::string failure_domain;                          ///< Empty: the host's name.
  std::string log_prefix;                              ///< Empty: `events` in the store.
  std::string daemon;                                  ///< Empty: perdured is searched for.
};

/// Where settings come from, strongest first: `overrides`, PERDURE_<KEY>, VELOC_<KEY>, the file.
struct SettingsSources {
  std::vector<std::pair<std::string, std::string>> overrides;
  std::string overrides_origin = "the call";
  std::string file;  ///< Empty: the file that PERDURE_CONFIG names, if any.
  /// Through the VeloC API, `persistent` has no default, and it or `scratch` must be set.
  bool veloc_defaults = false;
  /// "NAME=value" entries to use in place of the process's environment.
  std::optional<std::vector<std::string>> environment;
};

struct SettingOrigin {
  std::string key;
  std::string value;   ///< As a user would write it.
  std::string origin;  ///< "default", "PERDURE_MODE", "run.ini:3" or `overrides_origin`.
};

struct LoadedSettings {
  Settings settings;
  std::vector<SettingOrigin> origins;  ///< One for each known key.
  std::vector<std::string> warnings;   ///< For the caller to print, once per job.
};

/// A bad value is an error that names its key and origin. Prints nothing.
Result<LoadedSettings> load_settings(const SettingsSources& sources);

}  // namespace perdure
