// The part of Tracker that predicts when flushes end.

#include <algorithm>

#include "checkpoint/client/calibrator.hpp"
#include "checkpoint/client/tracker.hpp"

namespace perdure {

std::uint64_t Tracker::backlog() {
  const std::lock_guard lock(mutex_);
  const Role target = store_.flush_targets().front();
  const std::optional<double> speed = pace_.speed(flush_speed(store_, target));
  const std::vector<const WriteEntry*> entries = ledger_.on_the_way_to(target);
  std::uint64_t bytes = 0;
  for (const WriteEntry* entry : entries) {
    bytes += entry == entries.front() && speed
                 ? std::min(entry->unflushed, pace_.bytes_left(entry->unflushed, entry->submitted,
                                                               store_.clock().now(), *speed))
                 : entry->unflushed;
  }
  return bytes;
}

std::optional<Duration> Tracker::until_next_flush() {
  const std::lock_guard lock(mutex_);
  if (store_.flush_targets().empty()) return std::nullopt;
  const Role target = store_.flush_targets().front();
  const std::optional<double> speed = pace_.speed(flush_speed(store_, target));
  if (!speed || *speed <= 0) return std::nullopt;
  // Those before the oldest that has a whole slot free nothing, but take their time.
  double bytes = 0;
  const std::vector<const WriteEntry*> entries = ledger_.on_the_way_to(target);
  for (const WriteEntry* entry : entries) {
    bytes += static_cast<double>(
        entry == entries.front()
            ? pace_.bytes_left(entry->unflushed, entry->submitted, store_.clock().now(), *speed)
            : entry->unflushed);
    if (!pool_.is_bare(entry->shard.write.sequence)) break;
  }
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(std::min(bytes / *speed, 1e9)));
}

}  // namespace perdure
