#include "memory/far/cache.hpp"

#include <algorithm>
#include <limits>

#include "base/units.hpp"

namespace perdure::far {

Cache::Cache(const Geometry& geometry, Mapping table)
    : geometry_(geometry),
      table_(std::move(table)),
      pages_(reinterpret_cast<Page*>(table_.data())),
      crates_(geometry.crates),
      probation_(pages_),
      hot_(pages_),
      parked_(crates_.data()),
      ahead_(crates_.data()),
      ghosts_(std::max(std::min(geometry.pages / 64, geometry.cache_pages / 8), 1U)) {
  for (std::uint32_t crate = geometry.crates; crate-- > 0;) empty_.push_back(crate);
}

std::uint32_t Cache::slot_of(PageNumber number) const {
  const std::vector<PageNumber>& slots = crates_[pages_[number].where].pages;
  return static_cast<std::uint32_t>(std::find(slots.begin(), slots.end(), number) - slots.begin());
}

std::vector<PageNumber> Cache::claim_absent(Range range) {
  std::vector<PageNumber> claimed;
  claimed.reserve(range.end - range.first);
  for (PageNumber number = range.first; number < range.end; ++number) {
    if (pages_[number].place != Place::away) continue;
    pages_[number].place = Place::busy;
    claimed.push_back(number);
  }
  return claimed;
}

void Cache::trim_claim(std::vector<PageNumber>& pages) {
  const std::uint32_t most_unpinned = std::max(room() / 2, 1U);
  std::size_t kept = 0;
  for (std::uint32_t unpinned = 0; kept < pages.size(); ++kept) {
    if (pages_[pages[kept]].pins == 0 && ++unpinned > most_unpinned) break;
  }
  abandon(std::span(pages).subspan(kept));
  pages.resize(kept);
}

bool Cache::take_room(std::uint32_t count) {
  if (used_ + count > geometry_.cache_pages) {
    // If devices hold all of the cache, the choice is between more memory and no progress.
    if (refusals_ <= used_) return false;
    refusals_ = 1;
  }
  used_ += count;
  return true;
}

std::uint32_t Cache::take_empty_crate() {
  const std::uint32_t crate = empty_.back();
  empty_.pop_back();
  crates_[crate].pages.clear();
  return crate;
}

std::optional<std::uint32_t> Cache::take_crate(std::uint32_t count) {
  if (count == geometry_.crate_pages && !spare_.empty()) {
    const std::uint32_t crate = spare_.back();
    spare_.pop_back();
    return crate;
  }
  if (empty_.empty() || !take_room(count)) return std::nullopt;
  return take_empty_crate();
}

std::uint32_t Cache::arrived(std::vector<PageNumber> pages, std::uint32_t crate) {
  const auto count = static_cast<std::uint32_t>(pages.size());
  arrivals_ += count;
  parking_credit_ = std::min(parking_credit_ + 2 * count, 4 * geometry_.crate_pages);
  std::uint32_t stored = 0;
  for (const PageNumber number : pages) {
    Page& page = pages_[number];
    page.is_hot = false;
    if (!page.is_stored) continue;
    ++stored;
    const std::uint64_t distance = ghosts_.remove(page.where);
    ++refaults_[std::min(distance * refaults_.size() / geometry_.pages, refaults_.size() - 1)];
    // It would have stayed had the hot pages made way, so it may compete with them.
    page.is_hot = distance < hot_.size();
  }
  if (crate == none) {
    enter_view(pages.front());
  } else {
    crates_[crate].pages = std::move(pages);
    shelve(crate, true);
  }
  return stored;
}

void Cache::abandon(std::span<const PageNumber> pages) {
  for (const PageNumber number : pages) pages_[number].place = Place::away;
}

void Cache::shelve(std::uint32_t number, bool is_ahead) {
  Crate& crate = crates_[number];
  crate.is_ahead = is_ahead;
  crate.filled_at = arrivals_;
  crate.count = 0;
  for (const PageNumber page : crate.pages) {
    if (page == none) continue;
    pages_[page].place = Place::crated;
    pages_[page].where = number;
    ++crate.count;
  }
  if (crate.count == 0) return empty_.push_back(number);
  (is_ahead ? ahead_ : parked_).push(number);
  if (!is_ahead) parked_pages_ += crate.count;
}

void Cache::enter_view(PageNumber number) {
  Page& page = pages_[number];
  page.place = Place::mapped;
  if (!page.was_mapped) ++touched_;
  page.was_mapped = true;
  if (page.pins == 0) queue_of(page).push(number);
}

void Cache::leave_crate(std::uint32_t number, std::uint32_t slot) {
  Crate& crate = crates_[number];
  crate.pages[slot] = none;
  if (!crate.is_ahead) --parked_pages_;
  if (--crate.count > 0) return;
  (crate.is_ahead ? ahead_ : parked_).remove(number);
  empty_.push_back(number);
}

void Cache::mapped(std::uint32_t crate, Run run) {
  for (std::uint32_t index = 0; index < run.count; ++index) {
    if (!crates_[crate].is_ahead) pages_[run.first + index].is_hot = true;
    leave_crate(crate, run.slot + index);
    enter_view(run.first + index);
  }
}

Status Cache::pin(Range range, bool is_brief) {
  std::uint32_t further = 0;
  for (PageNumber number = range.first; number < range.end; ++number) {
    if (pages_[number].pins == 0) ++further;
    if (pages_[number].pins == std::numeric_limits<std::uint16_t>::max()) {
      return make_error(ErrorKind::busy, "a page is pinned {} times already", pages_[number].pins);
    }
  }
  if (!is_brief && further > 0 && further + least_cache_pages > room()) {
    return make_error(ErrorKind::no_space,
                      "{} would be pinned, of a cache of {} in which {} pages must stay free",
                      format_size(geometry_.bytes_in(pinned_ + further)),
                      format_size(geometry_.bytes_in(geometry_.cache_pages)), least_cache_pages);
  }
  pinned_ += further;
  for (PageNumber number = range.first; number < range.end; ++number) {
    Page& page = pages_[number];
    if (page.pins++ == 0 && page.place == Place::mapped) queue_of(page).remove(number);
  }
  return {};
}

Status Cache::unpin(Range range) {
  for (PageNumber number = range.first; number < range.end; ++number) {
    if (pages_[number].pins > 0) continue;
    return make_error(ErrorKind::wrong_state, "the page at byte {} isn't pinned",
                      geometry_.bytes_in(number));
  }
  for (PageNumber number = range.first; number < range.end; ++number) {
    Page& page = pages_[number];
    if (--page.pins > 0) continue;
    --pinned_;
    if (page.place == Place::mapped) queue_of(page).push(number);
  }
  return {};
}

void Cache::set_pattern(Range range, Pattern pattern) {
  for (PageNumber number = range.first; number < range.end; ++number) {
    if (pages_[number].pattern != pattern) pages_[number].pattern = pattern;
  }
}

void Cache::discard(PageNumber number) {
  Page& page = pages_[number];
  if (page.place == Place::away) {
    if (!page.is_stored) return;
    ghosts_.remove(page.where);
  } else if (page.place == Place::mapped) {
    if (page.pins == 0) queue_of(page).remove(number);
    --used_;
  } else if (page.place == Place::crated) {
    leave_crate(page.where, slot_of(number));
    --used_;
  }
  page.place = Place::away;
  page.is_stored = false;
}

void Cache::lose(PageNumber number) {
  discard(number);
  pages_[number].place = Place::lost;
}

}  // namespace perdure::far
