#include "checkpoint/client/write_tracking.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "device/scan.hpp"

namespace perdure {
namespace {

/// The chunks at a region's ends are nearly always copied, so a smaller one would gain nothing.
constexpr std::uint64_t least_tracked = 4 * std::uint64_t{default_chunk_size};
/// One is forgiven, since a program may fill its arrays after a first checkpoint.
constexpr int most_losses_in_a_row = 1;
/// Buffers that are swapped at each step miss every other checkpoint.
constexpr int most_checkpoints_missed = 1;

// Measured costs for each byte, as multiples of that of copying it.
constexpr double fault_cost = 7;
constexpr double scan_cost = 0.05;

std::uint64_t address_of(ByteView memory) {
  return reinterpret_cast<std::uintptr_t>(memory.data());
}

std::uint64_t percent(std::uint64_t part, std::uint64_t whole) { return 100 * part / whole; }

}  // namespace

bool tracking_pays(const WrittenShare& share) {
  const auto tracked = static_cast<double>(share.tracked_bytes);
  return fault_cost * static_cast<double>(share.page_bytes) + scan_cost * tracked +
             static_cast<double>(share.chunk_bytes) <=
         tracked;
}

WriteTracking::WriteTracking(bool wanted, bool warns) : warns_(warns) {
  if (!wanted) return;
  Result<PageGuard> guard = PageGuard::open();
  if (guard.ok()) {
    guard_.emplace(*std::move(guard));
  } else if (warns_) {
    warn(fmt::format("write tracking is off, and checkpoints copy everything: {}",
                     guard.error().message));
  }
}

template <class Predicate>
void WriteTracking::drop_if(const Predicate& unwanted) {
  if (!is_on()) return;
  watches_.remove_if([&](const Watch& watch) {
    if (!unwanted(watch)) return false;
    if (!watch.refused) guard_->release(watch.pages);
    return true;
  });
}

void WriteTracking::begin_checkpoint(const std::string& series) {
  if (!is_on()) return;
  series_ = series;
  share_ = {};
  for (Watch& watch : watches_) watch.in_this_checkpoint = false;
}

void WriteTracking::stamp(std::span<RegionData> regions) {
  if (!is_on()) return;
  const device::Scan scan;
  for (RegionData& region : regions) {
    const RegionInfo& info = *region.info;
    if (region.stamps || info.kind != RegionKind::array || info.size_bytes() < least_tracked ||
        scan.may_be_on_device(region.view())) {
      continue;
    }
    Watch* const watch = watch_for(region);
    if (watch == nullptr) continue;
    watch->series = series_;
    watch->region = info.name;
    watch->checkpoints_missed = 0;
    watch->in_this_checkpoint = true;
    if (!watch->refused) refresh(*watch);
    if (!watch->refused) region.stamps = std::make_shared<const Stamps>(watch->stamps);
  }
}

/// Null if it overlaps another region of this checkpoint. A page's writes are reported only once.
WriteTracking::Watch* WriteTracking::watch_for(const RegionData& region) {
  const ByteView memory(region.bytes, region.info->size_bytes());
  const std::uint64_t page = PageGuard::page_size();
  const PageRange pages{round_up(address_of(memory), page),
                        round_down(address_of(memory) + memory.size(), page)};
  const auto overlaps = [&](const Watch& watch) {
    return watch.pages.start < pages.end && pages.start < watch.pages.end;
  };
  bool has_moved = false;
  for (Watch& watch : watches_) {
    if (watch.memory.data() == memory.data() && watch.memory.size() == memory.size()) return &watch;
    if (watch.in_this_checkpoint && overlaps(watch)) return nullptr;
    has_moved |= !watch.refused && (overlaps(watch) ||
                                    (watch.series == series_ && watch.region == region.info->name));
  }
  if (has_moved) {
    share_.tracked_bytes += memory.size();
    share_.chunk_bytes += memory.size();
  }
  drop_if(overlaps);
  return &watches_.emplace_back(Watch{memory, pages});
}

void WriteTracking::refresh(Watch& watch) {
  const std::uint64_t size = watch.memory.size();
  const std::uint64_t stamp = new_stamp();
  // Should anything throw once the kernel has forgotten the writes, the watch starts afresh.
  Stamps stamps = std::exchange(watch.stamps, {});
  Result<std::vector<PageRange>> written = Error{ErrorKind::not_found};
  if (!stamps.empty()) {
    written = guard_->take_written(watch.pages);
    share_.tracked_bytes += size;
    if (!written.ok()) share_.chunk_bytes += size;
  }
  if (!written.ok()) {
    watch.refused = !guard_->watch(watch.pages).ok();
    if (watch.refused) guard_->release(watch.pages);
    watch.stamps.assign(round_up(size, default_chunk_size) / default_chunk_size, stamp);
    return;
  }

  const std::uint64_t start = address_of(watch.memory);
  const auto restamp = [&](std::uint64_t from, std::uint64_t to) {
    if (from == to) return;
    const std::size_t last = (to - 1 - start) / default_chunk_size;
    for (std::size_t chunk = (from - start) / default_chunk_size; chunk <= last; ++chunk) {
      if (std::exchange(stamps[chunk], stamp) == stamp) continue;
      share_.chunk_bytes +=
          std::min<std::uint64_t>(default_chunk_size, size - chunk * default_chunk_size);
    }
  };
  // The pages at the ends hold other things too, and aren't watched.
  restamp(start, watch.pages.start);
  restamp(watch.pages.end, start + size);
  for (const PageRange& pages : *written) {
    restamp(pages.start, pages.end);
    share_.page_bytes += pages.size();
  }
  watch.stamps = std::move(stamps);
}

void WriteTracking::end_checkpoint() {
  if (!is_on()) return;
  for (Watch& watch : watches_) {
    if (!watch.in_this_checkpoint && watch.series == series_) ++watch.checkpoints_missed;
  }
  drop_if([](const Watch& watch) { return watch.checkpoints_missed > most_checkpoints_missed; });

  const WrittenShare share = std::exchange(share_, {});
  if (share.tracked_bytes == 0) return;
  losses_in_a_row_ = tracking_pays(share) ? 0 : losses_in_a_row_ + 1;
  if (losses_in_a_row_ <= most_losses_in_a_row) return;
  stop();
  if (!warns_) return;
  warn(
      fmt::format("write tracking is now off, as it costs more than a full copy: {}% of the pages "
                  "and {}% of the chunks changed between checkpoints",
                  percent(share.page_bytes, share.tracked_bytes),
                  percent(share.chunk_bytes, share.tracked_bytes)));
}

void WriteTracking::forget(std::string_view region_name) {
  drop_if([&](const Watch& watch) { return watch.region == region_name; });
}

void WriteTracking::forget_all() {
  drop_if([](const Watch& /*watch*/) { return true; });
}

void WriteTracking::stop() {
  // Closing the descriptor isn't enough while a forked child has it too.
  forget_all();
  guard_.reset();
}

}  // namespace perdure
