#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/worker.hpp"
#include "checkpoint/client/calibrator.hpp"
#include "checkpoint/client/shard_writer.hpp"
#include "checkpoint/client/tracker.hpp"

namespace perdure {

/// Takes one rank's checkpoints, one at a time, in one phase or two. This is the path on which the
/// application is blocked. The methods are those of Session, for the application's thread.
class CheckpointFlow {
 public:
  CheckpointFlow(const Membership& member, Group& group, SlotPool& pool, Tracker& tracker);

  /// `size` is that of the slot needed, or 0 if it isn't known yet.
  Status begin(const Series& series, std::uint64_t version, std::uint64_t size);
  Status add(std::span<const RegionData> regions);
  Status add_file(const std::string& region_name, Attributes attributes, const std::string& path);
  Result<Taken> commit(WhenDecided when_decided);
  Status abort();
  bool is_writing() const { return !in_background_ && !abandoned_ && write_.has_value(); }

  void set_stream(device::Stream stream) { stream_ = stream; }
  /// Lets that many threads share a copy that the application waits for.
  void set_copy_threads(std::size_t threads) { copy_threads_ = threads; }
  /// From now on checkpoints go without a slot, and the regions lose their pages on the way.
  void give_memory_back() { gives_back_ = true; }
  void skip_failed(const Series& series, std::uint64_t version, const Error& cause);

  Status start(const Series& series, std::uint64_t version, std::vector<RegionData> regions);
  Result<Taken> fence();
  /// A fence that the application didn't ask for. A failure counts as a background failure.
  void implied_fence();
  /// The copier is held up in the kernel, and has been given up. No checkpoint can be taken until
  /// it is back.
  bool is_stuck() const { return abandoned_ && !copied_; }
  bool is_copying() const { return in_background_ && !copied_; }

 private:
  struct Write {
    ShardId shard;
    Duration blocked{0};
    Status outcome;
    Status flushed;  ///< In `sync` mode, a write may be taken and yet fail to be flushed.
    std::optional<Error> earlier_failure;
    std::unique_ptr<ShardWriter> writer;
  };

  Status open_write(const Series& series, std::uint64_t version, std::uint64_t size);
  Status take_slot(std::uint64_t size);
  Status find_slot(std::uint64_t size);
  OverflowContext overflow_context();
  Status copy(std::span<const RegionData> regions, std::size_t threads);
  Status hand_over();
  void step(const std::function<Status()>& action);
  Status end_write(WhenDecided when_decided);
  Result<Taken> report(WhenDecided when_decided);

  const Membership& member_;
  Group& group_;
  SlotPool& pool_;
  Tracker& tracker_;
  Calibrator calibrator_;
  Attributes attributes_;
  device::Stream stream_;
  std::size_t copy_threads_ = 1;
  bool gives_back_ = false;
  std::optional<Write> write_;  ///< While in_background_ and not copied_, the copier's.
  bool in_background_ = false;
  std::atomic<bool> copied_ = false;
  std::atomic<bool> abandoned_ = false;
  std::optional<Worker> copier_;
};

/// The size of the slot that those regions need.
std::uint64_t slot_size_for(std::span<const RegionData> regions);

}  // namespace perdure
