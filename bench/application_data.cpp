#include "application_data.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes.hpp"

namespace perdure::bench {
namespace {

constexpr std::uint64_t run_words = mib / 8;
constexpr std::uint64_t row_words = 4096;

std::uint64_t mix(std::uint64_t value) {
  value *= 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
  return value ^ (value >> 32);
}

}  // namespace

std::vector<Run> ApplicationData::changes_of(std::uint64_t version, int percent) const {
  if (version == 1 || percent >= 100) return {{0, words_.size() * 8}};
  std::uint64_t left = words_.size() * static_cast<std::uint64_t>(percent) / 100;
  const std::uint64_t count = round_up(left, run_words) / run_words;
  std::vector<Run> runs;
  // Each falls anywhere in a stripe of its own.
  for (std::uint64_t index = 0; index < count; ++index) {
    const std::uint64_t stripe = words_.size() / count;
    const std::uint64_t size = std::min({left, run_words, stripe});
    const std::uint64_t place = (mix((version << 32) + index) >> 16) % (stripe - size + 1);
    runs.push_back({(index * stripe + place) * 8, size * 8});
    left -= size;
  }
  return runs;
}

void ApplicationData::write(std::uint64_t version, const Run& run) {
  const std::uint64_t seed = (version << 40) + (rank_ << 54);
  const std::uint64_t first = run.offset / 8;
  const std::uint64_t end = first + run.size / 8;
  if (kind_ == DataKind::random) {
    for (std::uint64_t at = first; at < end; ++at) words_[at] = mix(seed + at);
  } else if (kind_ == DataKind::sparse) {
    for (std::uint64_t at = first; at < end; ++at) {
      const double count = at % 16 == 0 ? static_cast<double>(1 + (mix(seed + at) >> 56)) : 0;
      words_[at] = std::bit_cast<std::uint64_t>(count);
    }
  } else {
    const auto phase = static_cast<double>(version + 1000 * rank_);
    std::vector<double> wave(row_words);
    for (std::uint64_t column = 0; column < row_words; ++column) {
      wave[column] = std::sin(phase + 0.003 * static_cast<double>(column));
    }
    double height = 0;
    for (std::uint64_t at = first; at < end; ++at) {
      const std::uint64_t row = at / row_words;
      if (at == first || at % row_words == 0) height = std::cos(0.002 * static_cast<double>(row));
      words_[at] = std::bit_cast<std::uint64_t>(300 + 50 * height * wave[at % row_words]);
    }
  }
}

}  // namespace perdure::bench
