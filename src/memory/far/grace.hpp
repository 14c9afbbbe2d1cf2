#pragma once

#include <algorithm>
#include <array>

#include "memory/far/pages.hpp"

namespace perdure::far {

/// One instruction may need four pages at once. With more threads than a cache has pages, each
/// would lose one while it waits for the next, for ever. So one thread at a time is favoured, and
/// the pages of its latest faults aren't evicted.
class Grace {
 public:
  /// `backlog` is the number of faults that are waiting.
  void note_fault(std::uint32_t thread, PageNumber page, std::size_t backlog) {
    const bool has_fallen_silent = thread != favoured_ && ++others_ > 2 * backlog + patience;
    if (has_fallen_silent || faults_ == turn) {
      favoured_ = thread;
      faults_ = 0;
    }
    if (thread != favoured_) return;
    others_ = 0;
    pages_[faults_++ % pages_.size()] = page;
  }

  bool covers(PageNumber page) const {
    return std::find(pages_.begin(), pages_.end(), page) != pages_.end();
  }

 private:
  static constexpr std::size_t turn = 8;
  static constexpr std::size_t patience = 32;

  std::array<PageNumber, 4> pages_{none, none, none, none};
  std::uint32_t favoured_ = 0;
  std::size_t faults_ = turn;
  std::size_t others_ = 0;  ///< Faults since the favoured thread's last.
};

}  // namespace perdure::far
