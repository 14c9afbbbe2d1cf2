#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

/// What a rank saves. The words follow from the stamp and the rank, so a restore can be checked
/// with nothing else at hand.
struct JobState {
  struct Stamp {
    std::uint64_t seed = 0;
    std::int64_t version = -1;
  };

  void fill(Stamp new_stamp, int rank) {
    stamp = new_stamp;
    for (std::size_t index = 0; index < words.size(); ++index) words[index] = word(rank, index);
  }

  bool is_intact(int rank) const {
    for (std::size_t index = 0; index < words.size(); ++index) {
      if (words[index] != word(rank, index)) return false;
    }
    return true;
  }

  Stamp stamp;
  std::vector<std::uint64_t> words;

 private:
  /// Each factor is odd, so a change in any one input changes every word.
  std::uint64_t word(int rank, std::size_t index) const {
    return stamp.seed * 0x9E3779B97F4A7C15 +
           static_cast<std::uint64_t>(stamp.version) * 0xBF58476D1CE4E5B9 +
           static_cast<std::uint64_t>(rank) * 0x94D049BB133111EB + index * 0xD6E8FEB86659FD93;
  }
};
