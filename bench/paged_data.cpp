#include "paged_data.hpp"

#include <numeric>
#include <random>

#include "base/clock.hpp"
#include "memory/far/mapping.hpp"

namespace perdure::bench {

void number_words(std::span<std::uint64_t> words, std::uint64_t first) {
  std::iota(words.begin(), words.end(), first);
}

Result<double> scan_rate(const PagedData& data) {
  const std::uint64_t before = data.bytes_fetched();
  const Instant start = real_clock().now();
  const std::uint64_t sum = std::accumulate(data.words.begin(), data.words.end(), std::uint64_t{0});
  const double seconds = to_seconds(real_clock().now() - start);
  if (sum != data.words.size() / 2 * (data.words.size() - 1)) {
    return Error{ErrorKind::damaged, "a scan read wrong data"};
  }
  return static_cast<double>(data.bytes_fetched() - before) / seconds;
}

Result<double> time_per_miss(const PagedData& data, std::uint64_t count, bool writes) {
  const std::uint64_t page = far::system_page_size();
  const std::uint64_t page_words = page / sizeof(std::uint64_t);
  std::mt19937_64 random(std::random_device{}());
  const std::uint64_t before = data.bytes_fetched();
  const Instant start = real_clock().now();
  for (std::uint64_t turn = 0; turn < count; ++turn) {
    const std::uint64_t index = random() % (data.words.size() / page_words) * page_words;
    if (data.words[index] != index) return Error{ErrorKind::damaged, "a fault gave wrong data"};
    if (!writes) continue;
    ++data.words[index + 1];
    --data.words[index + 2];
  }
  const double seconds = to_seconds(real_clock().now() - start);
  const std::uint64_t misses = (data.bytes_fetched() - before) / page;
  if (misses == 0) return Error{ErrorKind::internal, "no access missed the cache"};
  return seconds / static_cast<double>(misses);
}

}  // namespace perdure::bench
