#pragma once

// Takes whole versions into a store from outside it, for `perdure copy` and `perdure import`.

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "storage/store/holds.hpp"
#include "storage/store/shard_source.hpp"
#include "storage/store/sound_chunks.hpp"

namespace perdure {

/// What became of a version.
struct Arrival {
  enum class Outcome : std::uint8_t {
    written,
    present,   ///< It was there, and sound.
    repaired,  ///< It was there, and damaged.
    skipped,   ///< There is nothing to take, for the reason in `message`.
    damaged,   ///< At the source.
    failed,
  };

  Series series;
  WriteId write;
  Outcome outcome = Outcome::written;
  std::string message;
  std::uint64_t bytes_written = 0;
  /// For a version that isn't from a store: whether it had checksums there.
  std::optional<bool> was_checked;

  /// Makes it `damaged` or `failed`, as fits the error.
  void fail(const Error& error);
};

/// Hears how a copy or import is going, on the caller's thread.
struct IntakeObserver {
  std::function<void(const Arrival&)> on_arrival = [](const Arrival&) {};
  /// Something that the user should know about a series.
  std::function<void(std::string)> on_note = [](const std::string&) {};
  /// What part of a series is done, from 0 to 1.
  std::function<void(double)> on_progress = [](double) {};
  /// As `on_arrival`, for a version's fingerprints.
  std::function<void(const Arrival&)> on_prints = [](const Arrival&) {};
};

struct IntakeOptions {
  bool dry_run = false;
  bool quick = false;      ///< A version that is recorded as complete isn't read again.
  bool supersede = false;  ///< What comes in may take the place of another job's versions.
  std::uint64_t part_bytes = 256 * mib;  ///< The most that a crash loses of a shard.
};

struct IncomingVersion {
  WriteId write;  ///< As the store is to know it.
  bool pinned = false;
  std::function<Result<std::unique_ptr<ShardSource>>(std::uint32_t rank)> open;
  std::function<void(double)> on_progress;
};

/// The tier that versions are taken into. Fails for a store that lives only in staging.
Result<Role> intake_role(const Store& store);

/// Takes in versions of one series, which share their chunks if they come oldest first. It holds
/// them all until it is destroyed. `store` must outlive it.
class Intake {
 public:
  Intake(const Store& store, Role role, Series series, IntakeOptions options);

  /// Writes what is missing or damaged, reads that back, and then records the version as complete.
  /// An error is the store's, and would meet the next version too.
  Result<Arrival> take(const IncomingVersion& version);

 private:
  class Turn;

  const Store& store_;
  Role role_;
  Series series_;
  IntakeOptions options_;
  Holds holds_;
  SoundChunks sound_;
  std::set<WriteId> read_whole_;
};

}  // namespace perdure
