#include "memory/far/read_ahead.hpp"

#include <algorithm>

namespace perdure::far {
namespace {

constexpr std::uint32_t window_growth = 4;
/// For so many faults of others, a scan still counts as going on.
constexpr std::uint64_t scan_lifetime = 64;

}  // namespace

ReadAhead::Scan* ReadAhead::scan_at(PageNumber page) {
  for (Scan& scan : scans_) {
    // Pages that are mapped already let a scan run on unseen.
    const std::uint32_t leeway = scan.window > 1 ? scan.window : 0;
    if (scan.seen_at != 0 && page > scan.last && page <= scan.asked_until + leeway) return &scan;
  }
  return nullptr;
}

ReadAhead::Scan& ReadAhead::least_promising() {
  const auto promise = [](const Scan& scan) {
    return scan.seen_at + (scan.window > 1 ? 16 * scan_lifetime : 0);
  };
  return *std::min_element(scans_.begin(), scans_.end(), [&](const Scan& one, const Scan& other) {
    return promise(one) < promise(other);
  });
}

/// All scans together get an eighth of what isn't pinned of the cache.
std::uint32_t ReadAhead::widest_window(std::uint32_t pinned) const {
  const auto going = std::count_if(scans_.begin(), scans_.end(), [&](const Scan& scan) {
    return scan.window > 0 && scan.seen_at + scan_lifetime > faults_;
  });
  const std::uint32_t room = geometry_.cache_pages - std::min(pinned, geometry_.cache_pages);
  const std::uint32_t share = room / 8 / static_cast<std::uint32_t>(going);
  return std::max(std::min(geometry_.ahead_pages, share), 1U);
}

Reading ReadAhead::on_fault(PageNumber page, Pattern pattern, std::uint32_t pinned) {
  Reading reading{.now = {page, page + 1}};
  if (pattern == Pattern::random) return reading;
  Scan* scan = scan_at(page);
  reading.is_sequential = scan != nullptr;
  if (scan == nullptr) scan = &(least_promising() = Scan{.asked_until = page + 1});
  scan->last = page;
  scan->seen_at = ++faults_;
  if (!reading.is_sequential && pattern == Pattern::normal) return reading;

  // Two pages in a row may be one record, so it takes a third.
  const bool is_sure = scan->window > 0 || pattern == Pattern::sequential;
  scan->window =
      pattern == Pattern::sequential ? geometry_.ahead_pages : scan->window * window_growth;
  scan->window = std::max(scan->window, 1U);
  scan->window = std::min(scan->window, widest_window(pinned));

  const std::uint32_t crate = geometry_.crate_pages;
  const PageNumber crate_end = page - page % crate + crate;
  reading.now.end = std::min({page + scan->window, crate_end, geometry_.pages});
  scan->asked_until = std::max(scan->asked_until, reading.now.end);
  if (is_sure && std::min(scan->window, geometry_.ahead_pages) >= crate) {
    const PageNumber until = std::min(crate_end + scan->window / crate * crate, geometry_.pages);
    reading.later = {scan->asked_until, std::max(scan->asked_until, until)};
    scan->asked_until = reading.later.end;
  }
  return reading;
}

}  // namespace perdure::far
