// The part of Pager that the program calls. The work is done on the caller's thread.

#include <algorithm>
#include <cstring>

#include "memory/far/pager.hpp"

namespace perdure::far {

Status Pager::pin(Range range, bool is_brief) {
  Lock lock(mutex_);
  PERDURE_TRY(health_);
  PERDURE_TRY(cache_.pin(range, is_brief));
  for (Range rest = range; !rest.empty() && health_.ok();) {
    const Place place = cache_.page(rest.first).place;
    if (place == Place::mapped) {
      ++rest.first;
    } else if (place == Place::busy) {
      settled_.wait(lock);
    } else {
      // A failure of either is in health_.
      (void)(place == Place::crated ? map_from_crate(rest.first)
                                    : fetch(next_piece(rest), Purpose::pin, lock));
    }
  }
  if (!health_.ok()) (void)cache_.unpin(range);
  return health_;
}

Status Pager::unpin(Range range) {
  const Lock lock(mutex_);
  settled_.notify_all();
  return cache_.unpin(range);
}

void Pager::set_pattern(Range range, Pattern pattern) {
  const Lock lock(mutex_);
  cache_.set_pattern(range, pattern);
}

Status Pager::prefetch(Range range) {
  const Lock lock(mutex_);
  add_errand(
      {{range.first, std::min(range.end, range.first + cache_.room() / 2)}, Purpose::advice});
  if (has_work()) crew_.nudge();
  return health_;
}

Status Pager::page_out(Range range) {
  Lock lock(mutex_);
  // A page that is mapped again after it was parked is in use, and is left alone.
  PageNumber parked_until = range.first;
  while (!range.empty() && health_.ok()) {
    const Page& page = cache_.page(range.first);
    const bool is_mapped = page.place == Place::mapped;
    if (page.place == Place::away || page.pins > 0 || (is_mapped && range.first < parked_until)) {
      ++range.first;
      continue;
    }
    const std::optional<Chore> chore =
        page.place == Place::busy ? std::nullopt : cache_.chore_to_evict(range);
    if (!chore) {
      settled_.wait(lock);
      continue;
    }
    if (is_mapped && page.place == Place::busy) {
      parked_until = cache_.crate(chore->crate).pages.back() + 1;
    }
    do_chore(*chore, lock);
    if (const std::optional<Chore> drop = cache_.chore_to_drop()) do_chore(*drop, lock);
  }
  while (const std::optional<Chore> drop = cache_.chore_to_drop()) do_chore(*drop, lock);
  return health_;
}

Status Pager::discard(Range range) {
  std::vector<PageNumber> pinned;
  Status outcome;
  Lock lock(mutex_);
  while (!range.empty() && health_.ok() && outcome.ok()) {
    const Range piece = next_piece(range);
    bool is_busy = false;
    for (PageNumber page = piece.first; page < piece.end; ++page) {
      is_busy |= cache_.page(page).place == Place::busy;
    }
    if (is_busy) {
      settled_.wait(lock);
      continue;
    }
    outcome = discard_settled(piece, pinned);
    range.first = piece.end;
  }
  if (!outcome.ok() && !outcome.is(ErrorKind::busy)) fail(outcome.error());
  outcome.also(health_);
  settled_.notify_all();
  lock.unlock();
  for (const PageNumber page : pinned) {
    std::memset(data() + geometry_.bytes_in(page), 0, geometry_.page_size);
    outcome.also(unpin({page, page + 1}));
  }
  return outcome;
}

/// Pinned pages must stay mapped. They get a further pin, and are left to the caller.
Status Pager::discard_settled(Range range, std::vector<PageNumber>& pinned) {
  std::vector<PageNumber> mapped;
  for (PageNumber number = range.first; number < range.end; ++number) {
    const Page& page = cache_.page(number);
    if (page.place == Place::mapped && page.pins > 0) {
      PERDURE_TRY(cache_.pin({number, number + 1}, true));
      pinned.push_back(number);
      continue;
    }
    if (page.place == Place::mapped) mapped.push_back(number);
    if (page.place == Place::crated) {
      PERDURE_TRY(Space::drop(space_->slots(page.where, cache_.slot_of(number), 1)));
    }
    cache_.discard(number);
    backing_->make_zeros(number);
  }
  for (const Run& run : runs_of(mapped)) {
    PERDURE_TRY(
        Space::drop({data() + geometry_.bytes_in(run.first), geometry_.bytes_in(run.count)}));
  }
  return {};
}

Status Pager::check() {
  const Lock lock(mutex_);
  return health_;
}

Statistics Pager::statistics() {
  const Lock lock(mutex_);
  Statistics now{counts_, cache_.refaults()};
  now.counts.resident_bytes = geometry_.bytes_in(cache_.used());
  now.counts.pinned_bytes = geometry_.bytes_in(cache_.pinned());
  now.counts.pages_touched = cache_.touched();
  return now;
}

}  // namespace perdure::far
