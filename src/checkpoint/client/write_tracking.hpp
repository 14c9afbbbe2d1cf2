#pragma once

#include <list>
#include <optional>
#include <span>
#include <string>

#include "checkpoint/client/page_guard.hpp"
#include "checkpoint/client/session.hpp"

namespace perdure {

/// What was written between two checkpoints, in the memory that was tracked.
struct WrittenShare {
  std::uint64_t tracked_bytes = 0;
  std::uint64_t page_bytes = 0;   ///< In pages that were written.
  std::uint64_t chunk_bytes = 0;  ///< In chunks that have such a page.
};

/// Whether the faults, the scan and the copy of the changed chunks cost less than a full copy.
bool tracking_pays(const WrittenShare& share);

/// Gives regions their stamps from what the kernel saw written. It follows addresses rather than
/// names, so buffers may be swapped, and series may share them. For the application's thread.
class WriteTracking {
 public:
  /// If it is `wanted` but can't be had, or later turns itself off, it says so once if it `warns`.
  WriteTracking(bool wanted, bool warns);
  ~WriteTracking() { stop(); }
  WriteTracking(const WriteTracking&) = delete;
  WriteTracking& operator=(const WriteTracking&) = delete;

  /// Never in a forked child, whose descriptors still refer to its parent's memory.
  bool is_on() const { return guard_ && process_ == ::getpid(); }

  void begin_checkpoint(const std::string& series);
  /// Stamps those that have no stamps and can be tracked. They must be copied after this call.
  void stamp(std::span<RegionData> regions);
  /// Lets go of memory that checkpoints no longer use, or of all if tracking doesn't pay.
  void end_checkpoint();

  void forget(std::string_view region_name);
  void forget_all();
  /// For good.
  void stop();

 private:
  struct Watch {
    ByteView memory;
    PageRange pages;     ///< Those that lie wholly inside it.
    std::string series;  ///< With `region`, what last used it.
    std::string region;
    int checkpoints_missed = 0;
    bool in_this_checkpoint = false;
    bool refused = false;
    Stamps stamps;  ///< Empty until it is first stamped.
  };

  Watch* watch_for(const RegionData& region);
  void refresh(Watch& watch);
  template <class Predicate>
  void drop_if(const Predicate& unwanted);

  const pid_t process_ = ::getpid();
  const bool warns_;
  std::optional<PageGuard> guard_;
  std::list<Watch> watches_;  ///< No two overlap.
  std::string series_;
  WrittenShare share_;
  int losses_in_a_row_ = 0;
};

}  // namespace perdure
