#pragma once

#include <array>

#include "memory/far/geometry.hpp"
#include "memory/far/pages.hpp"

namespace perdure::far {

enum class Pattern : std::uint8_t { normal, random, sequential };

struct Reading {
  Range now;    ///< To fetch while the thread waits. It starts at its page, and fits a crate.
  Range later;  ///< To fetch in the background.
  bool is_sequential = false;
};

/// Notices ascending scans, several at once, and says how far to read ahead of each.
class ReadAhead {
 public:
  explicit ReadAhead(const Geometry& geometry) : geometry_(geometry) {}

  /// For each fault on a page that is away, or has been read ahead. `pinned` is a number of pages.
  Reading on_fault(PageNumber page, Pattern pattern, std::uint32_t pinned = 0);

 private:
  struct Scan {
    PageNumber last = 0;
    PageNumber asked_until = 0;
    std::uint32_t window = 0;  ///< 0 until a second fault follows the first.
    std::uint64_t seen_at = 0;
  };

  Scan* scan_at(PageNumber page);
  Scan& least_promising();
  std::uint32_t widest_window(std::uint32_t pinned) const;

  const Geometry geometry_;
  std::array<Scan, 32> scans_{};
  std::uint64_t faults_ = 0;
};

}  // namespace perdure::far
