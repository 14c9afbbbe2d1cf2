#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "checkpoint/client/group.hpp"
#include "checkpoint/client/recovery.hpp"
#include "checkpoint/client/stamps.hpp"
#include "device/driver.hpp"
#include "storage/format/region.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// A region, and where its bytes are now.
struct RegionData {
  std::shared_ptr<const RegionInfo> info;  ///< Accepted by check_region.
  const std::byte* bytes = nullptr;        ///< info->size_bytes() of them.
  std::shared_ptr<const void> owner;       ///< Optional: kept until the bytes have been copied.
  std::shared_ptr<const Stamps> stamps;    ///< Optional: from Marks, to copy only what has changed.
  device::Stream stream;  ///< If the bytes are on a device, their copy comes after this one's work.
  /// For bytes that only it can read. The session sets it for those on a device.
  std::shared_ptr<device::Queue> queue;

  ByteView view() const { return {bytes, info->size_bytes()}; }
};

/// The outcome of a checkpoint that was taken.
struct Taken {
  /// A failure in the background, on this rank, since the last checkpoint.
  std::optional<Error> earlier_failure;
};

/// Learns whether every rank took a checkpoint. Called once, off the application's thread unless
/// the mode is `sync`, and by close at the latest. Its error counts as a background failure.
using WhenDecided = std::function<Status(bool complete)>;

struct SessionOptions {
  /// The outcome of load_settings, so that an error on one rank fails the open on all. Rank 0
  /// prints the warnings.
  Result<LoadedSettings> settings = LoadedSettings{};
  std::unique_ptr<Group> group = make_solo_group();
  std::optional<std::uint32_t> owner;
  std::string only_series;  ///< If set, no other name is used, which makes opening cheaper.
  Environment environment;
  /// Whether restoring what another command line wrote deserves a warning.
  bool expects_same_command = true;
  /// Whether a blocking copy also takes the cores that the node's ranks leave free.
  bool copies_in_parallel = false;
};

/// One rank's side of an attempt, for any number of series. One thread uses it at a time.
///
/// All ranks take the same checkpoints in the same order, though none waits for another to do so.
/// A checkpoint that fails or is aborted on one rank still counts there, so the ranks stay in step
/// and that version is never published. Only `wrong_state` errors don't count as a checkpoint.
class Session {
 public:
  /// Collective.
  static Result<std::unique_ptr<Session>> open(SessionOptions options);
  /// Without close: waits for this rank's flushes and logs a failure, talking to no other rank.
  /// Does nothing in a child that was forked.
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const Settings& settings() const;
  const Store& store() const;
  Group& group();
  Series series(std::string name) const;

  /// Prepares staging, in the background, for checkpoints of this size. Cheap to call often.
  void expect(std::uint64_t bytes, std::size_t regions);

  /// The stream of the regions that name none.
  void set_stream(device::Stream stream);

  /// A region is no longer protected, so its writes needn't be tracked.
  void forget_region(std::string_view name);
  /// How many bytes marks and write tracking have saved checkpoints from copying.
  std::uint64_t skipped_bytes() const;

  /// Starts a checkpoint. If that fails, the checkpoint is over. Its likely size, where that is
  /// known, helps to choose the staging slot.
  Status begin(const std::string& name, std::uint64_t version, std::uint64_t likely_bytes = 0,
               std::size_t likely_regions = 0);
  /// Copies regions, whose buffers are free again on return. A name added twice keeps the later
  /// bytes. After a failure, commit fails too.
  Status add(std::span<const RegionData> regions);
  /// Adds a file's contents, as a region of kind `file`.
  Status add_file(const std::string& region_name, Attributes attributes, const std::string& path);
  Result<Taken> commit(WhenDecided when_decided = {});
  Status abort();
  bool is_writing() const;

  /// begin, add and commit.
  Result<Taken> checkpoint(const std::string& name, std::uint64_t version,
                           std::span<const RegionData> regions);
  /// Counts a checkpoint that the caller couldn't take, as when a serializer failed.
  void skip_failed(const std::string& name, std::uint64_t version, const Error& cause);

  /// The first phase of a checkpoint: returns at once, and copies in the background. The regions
  /// must not change until fence. Every collective call, and each checkpoint, implies a fence. A
  /// failure then counts as a background failure.
  Status start(const std::string& name, std::uint64_t version, std::vector<RegionData> regions);
  /// Waits for that copy. Succeeds at once if there is none. After a failure too, the regions are
  /// the caller's again.
  Result<Taken> fence();
  /// An implied fence. It must come before any use of group() for a collective call, since the
  /// ranks may not all have fenced.
  void end_two_phase();

  /// Collective. Whether it is time for a checkpoint, as agreed at the previous call.
  Result<bool> due();
  /// Collective. Whether the job is to suspend, for its supervisor, its time limit or a signal.
  /// It implies a fence. Among several ranks, that was agreed at the previous call. Once true, it
  /// stays so.
  Result<bool> should_stop();
  /// Collective. Calls `take`, which may take a last checkpoint, and waits until the newest
  /// versions are where the supervisor has planned. Only close may follow, and it no longer fails.
  /// If the job is being preempted, the regions lose their contents, and this waits for it to be
  /// killed.
  Status suspend(const std::function<Status()>& take);
  /// Collective. Waits until each series' newest version is at the best level configured, and
  /// returns that level, or `none` if nothing was written. Fails, on all ranks, with any failure
  /// since the last wait.
  Result<Level> wait();
  /// Waits for this rank's flushes, and returns and clears its failures. If a WhenDecided is
  /// outstanding, also waits for that, and so for the other ranks to take that checkpoint.
  /// A process on its own also waits for pruning, unless a checkpoint is to follow.
  Status wait_here(bool before_checkpoint = false);
  /// Makes the next wait pass over the failures that checkpoints have reported, but no later ones.
  void forget_reported_failures();
  /// Whether this rank has no flush in progress. It also takes in what other ranks have said, so
  /// that a WhenDecided runs while the application polls.
  bool is_idle();

  /// Before the first checkpoint. `listener` hears of each of this rank's shards whose fingerprints
  /// have been written, or have failed. It is called in any thread, and must return at once.
  void on_fingerprinted(std::function<void(const ShardId&)> listener);
  /// Collective. Waits until that has happened for every checkpoint so far, but not for flushes.
  Status await_fingerprints();

  /// See find_version. Collective, unless the query has a `source_rank`. The version stays held
  /// until done_reading, the next find, or a later version's completion. The reader must be
  /// destroyed before the session.
  Result<std::unique_ptr<ShardReader>> find(const VersionQuery& query);
  /// Collective. The same with search_versions. Call note_found for what it finds.
  Result<bool> search(const VersionQuery& query, const Examine& examine);
  /// `first_shard` is that of rank 0, and is needed only there.
  void note_found(const Series& series, const WriteId& write, const ShardReader* first_shard);
  /// Whoever fills the application's memory keeps what this returns until that is done.
  std::shared_ptr<void> begin_filling();
  /// For the write that was last found.
  Trials& trials();
  /// Call it once all ranks are known to have read what they need.
  void done_reading();

  /// Deletes this rank's shards of a series from staging and scratch, once they are flushed.
  Status discard_local(const std::string& name);
  /// A new, empty folder on the fastest tier, for files that the application writes or reads.
  /// Whatever a process leaves in such folders is deleted after it has ended.
  Result<std::string> make_routed_folder();

  /// Collective. With `drain`, does what wait does. Without, flushes in progress are left to the
  /// daemon, if there is one. Afterwards only the destructor may be called.
  Status close(bool drain = true);

 private:
  class State;
  explicit Session(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace perdure
