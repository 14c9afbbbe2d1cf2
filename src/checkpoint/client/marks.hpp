#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "checkpoint/client/stamps.hpp"

namespace perdure {

/// What the application says that it has changed in one region.
///
/// Marks aren't trusted, and all of the region counts as changed, if it has moved or been resized,
/// if it overlaps another that has marks, or if anything in the process has been restored.
class Marks {
 public:
  explicit Marks(ByteView memory);
  ~Marks();
  Marks(const Marks&) = delete;
  Marks& operator=(const Marks&) = delete;

  /// As of the last collect.
  std::uint64_t size() const { return memory_.size(); }

  /// Any number of threads may mark at once, but not during collect. Bytes past size() mean that
  /// the region has grown, and mark all of it.
  void mark(std::uint64_t offset, std::uint64_t size);

  /// The stamps of the region, which is now at `memory`. Later marks count for the next call.
  std::shared_ptr<const Stamps> collect(ByteView memory);

  /// A restore is writing to buffers, which may be those of any region.
  static void note_restore();

 private:
  void move_to(ByteView memory);

  ByteView memory_;
  std::vector<std::atomic<bool>> marked_;  ///< For each chunk.
  std::atomic<bool> all_marked_ = true;
  std::atomic<int> overlaps_ = 0;
  std::uint64_t restores_seen_ = 0;
  Stamps stamps_;
};

}  // namespace perdure
