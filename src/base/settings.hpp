#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"

namespace perdure {

/// Where the engine runs: in the caller, in a thread of its process, or in the node's daemon.
enum class Mode : std::uint8_t { sync, thread, async };

/// Where a chunk goes when staging is full.
enum class Placement : std::uint8_t {
  adaptive,  ///< To another tier only if that is predicted to beat waiting for the flush.
  fastest,   ///< To the first tier that has room.
  wait,      ///< Nowhere: it waits for the flush to free memory.
};

enum class Compression : std::uint8_t { automatic, off, lz4, zstd };

/// How nodes reach each other. `automatic` is UCX where there is RDMA, and otherwise TCP.
enum class Transport : std::uint8_t { automatic, tcp, ucx };

/// `parity` pieces for every `data` pieces, all in different failure domains. `partner` is 1 + 1,
/// `xor:K` is K + 1, and `none` has no parity.
struct Scheme {
  std::uint32_t data = 0;
  std::uint32_t parity = 0;

  bool operator==(const Scheme&) const = default;
};

/// Which models a full cache gives up first: the worst, or those not used for longest.
enum class Eviction : std::uint8_t { score, recency };

/// What makes one model better than another.
struct Ranking {
  std::string metric;
  bool highest = false;

  bool operator==(const Ranking&) const = default;
};

/// A `[tier.NAME]` section.
struct TierSettings {
  std::string name;
  std::string path;
  std::uint64_t capacity = 0;   ///< In bytes; 0 for whatever is free.
  std::uint64_t bandwidth = 0;  ///< In bytes per second, written by one node; 0 for no cap.
  bool shared = false;          ///< All nodes see the same files.
  /// Whole versions that it keeps, with 0 for all. Unset: it only takes what staging can't.
  std::optional<std::uint32_t> keep;

  bool operator==(const TierSettings&) const = default;
};

inline constexpr std::size_t most_named_tiers = 64;

/// A `[module.NAME]` section, or an item of `modules`.
struct ModuleSettings {
  std::string name;
  std::string path;
  /// The section's other keys, which may be secret.
  std::vector<std::pair<std::string, std::string>> options;

  bool operator==(const ModuleSettings&) const = default;
};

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

  std::vector<TierSettings> tiers;         ///< In the order given, which is fastest first.
  std::uint64_t persistent_bandwidth = 0;  ///< As TierSettings::bandwidth.
  Placement placement = Placement::adaptive;
  std::optional<bool> aggregated;  ///< Unset: when a daemon serves several ranks.
  bool incremental = true;
  Duration max_chunk_age = std::chrono::hours(7 * 24);  ///< 0: chunks are reused at any age.
  bool write_tracking = false;
  bool check_changes = false;
  Compression compression = Compression::automatic;
  std::vector<ModuleSettings> modules;  ///< In the order in which they see a chunk.
  std::string meta;                     ///< Where VeloC kept its checksums and indexes.

  std::optional<Scheme> redundancy;  ///< Unset: XOR, once a job spans two failure domains.
  Duration ec_interval{0};           ///< Between versions that get parity. Negative: none does.
  std::string listen;                ///< Empty: this host's address.
  Transport transport = Transport::automatic;
  Duration peer_timeout = std::chrono::seconds(20);  ///< Longest silence of another node.

  std::optional<double> fingerprint_atol;  ///< Either one turns fingerprints on.
  std::optional<double> fingerprint_rtol;
  std::string dtype;  ///< Unchecked; see Typing.
  bool keep_fingerprints = true;
  std::string reference;  ///< The store of a run to compare this one with.

  std::optional<Ranking> model_rank;
  std::uint32_t model_keep = 0;      ///< How many of the best are flushed without being kept.
  std::uint64_t model_capacity = 0;  ///< For each node; 0: what the machine can spare.
  Eviction model_eviction = Eviction::score;  ///< Without a ranking, that too is by recency.
  Duration model_linger = std::chrono::hours(1);

  std::optional<Duration> time_limit;  ///< Unset: the scheduler's. 0: none.
  std::optional<bool> stop_signals;    ///< Unset: under a supervisor.
  bool check_first = true;             ///< A restore checks all before it fills anything.

  bool takes_fingerprints() const { return fingerprint_atol || fingerprint_rtol; }
};

/// Whether a tier's path names a bucket, as "s3://bucket/prefix".
inline bool is_s3_url(std::string_view path) { return path.starts_with("s3://"); }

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
