#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace perdure::bench {

enum class DataKind : std::uint8_t {
  random,  ///< Nothing compresses it.
  smooth,  ///< A field of doubles, with every bit of their mantissas in use.
  sparse,  ///< Doubles of which 15 in 16 are zero.
};

/// Bytes of the data that a step has written.
struct Run {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// One rank's array. No two chunks are alike, within a version or from one rewrite to another.
class ApplicationData {
 public:
  ApplicationData(std::uint64_t bytes, DataKind kind, int rank)
      : kind_(kind), rank_(static_cast<std::uint64_t>(rank)), words_(bytes / 8) {}

  std::span<std::uint64_t> words() { return words_; }

  /// What that version changes: `percent` of the data in runs of 1 MiB, which don't overlap and
  /// aren't aligned to anything. Version 1 changes it all.
  std::vector<Run> changes_of(std::uint64_t version, int percent) const;
  void write(std::uint64_t version, const Run& run);

 private:
  DataKind kind_;
  std::uint64_t rank_;
  std::vector<std::uint64_t> words_;
};

}  // namespace perdure::bench
