#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace perdure::cli {

/// The part of `count` equal steps that is done when `done` have ended and the next is that far.
inline double share_of(std::size_t done, std::size_t count, double next = 0) {
  return (static_cast<double>(done) + next) / static_cast<double>(count);
}

/// A line on standard error that is drawn over and over, if that is a terminal. Work that ends
/// quickly shows none. One thread uses it at a time.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view label);
  ~ProgressBar() { erase(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  /// `fraction` runs from 0 to 1.
  void show(double fraction);
  /// Makes way for other output, until the next show.
  void erase();

 private:
  std::string label_;
  bool on_terminal_;
  bool visible_ = false;
  Instant next_draw_;
};

}  // namespace perdure::cli
