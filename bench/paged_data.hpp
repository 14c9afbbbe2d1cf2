#pragma once

// The accesses that are timed on paged memory, whoever pages it. All of them check what they read.

#include <cstdint>
#include <functional>
#include <span>

#include "base/result.hpp"

namespace perdure::bench {

struct PagedData {
  std::span<std::uint64_t> words;
  std::function<std::uint64_t()> bytes_fetched;  ///< So far.
};

/// Each word gets its index, counted from `first`.
void number_words(std::span<std::uint64_t> words, std::uint64_t first = 0);

/// Adds up every word, and returns the bytes a second that were fetched meanwhile.
Result<double> scan_rate(const PagedData& data);

/// Reads a word of each of `count` random pages, and with `writes` changes two others so that
/// the sum stays. Returns the whole time, divided by the number of pages that were fetched.
Result<double> time_per_miss(const PagedData& data, std::uint64_t count, bool writes);

}  // namespace perdure::bench
