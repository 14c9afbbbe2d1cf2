// The part of Cache that chooses what leaves.

#include <algorithm>

#include "memory/far/cache.hpp"

namespace perdure::far {
namespace {

/// Each run takes a system call to park and a round trip to write, during which faults may wait.
constexpr std::uint32_t most_runs_in_crate = 32;
/// The parked pages get this part of the cache, and those on probation at least as much.
constexpr std::uint32_t trial_part = 8;
constexpr std::uint32_t crates_kept_free = 2;

}  // namespace

std::uint32_t Cache::spare_room() const {
  return geometry_.cache_pages - std::min(used_, geometry_.cache_pages) +
         static_cast<std::uint32_t>(spare_.size()) * geometry_.crate_pages;
}

bool Cache::wants_parking() const {
  const std::uint32_t target = room() / trial_part;
  return parking_credit_ >= std::min(geometry_.crate_pages, most_runs_in_crate) &&
         parked_pages_ < target &&
         spare_room() + parked_pages_ < target + crates_kept_free * geometry_.crate_pages;
}

bool Cache::wants_tidying() const {
  const bool can_park =
      refusals_ == 0 && !empty_.empty() && probation_.size() + hot_.size() > least_cache_pages / 2;
  const bool is_short =
      spare_room() < std::min(crates_kept_free * geometry_.crate_pages, room() / trial_part);
  return (can_park && (is_short || wants_parking())) || (is_short && !parked_.empty());
}

PageNumber Cache::next_victim() {
  const bool spares_hot = probation_.size() > room() / trial_part;
  for (const Queue<Page>* queue :
       {spares_hot ? &probation_ : &hot_, spares_hot ? &hot_ : &probation_}) {
    for (PageNumber number = queue->front(); number != none; number = pages_[number].next) {
      if (!grace_.covers(number)) return number;
    }
  }
  return none;
}

std::optional<Chore> Cache::chore_to_park() {
  if (empty_.empty() || next_victim() == none) return std::nullopt;
  const std::uint32_t crate = take_empty_crate();
  std::vector<PageNumber>& victims = crates_[crate].pages;
  victims.reserve(geometry_.crate_pages);
  for (std::uint32_t runs = 0; victims.size() < geometry_.crate_pages;) {
    const PageNumber number = next_victim();
    if (number == none) break;
    if ((victims.empty() || victims.back() + 1 != number) && ++runs > most_runs_in_crate) break;
    queue_of(pages_[number]).remove(number);
    pages_[number].place = Place::busy;
    victims.push_back(number);
  }
  std::sort(victims.begin(), victims.end());
  parking_credit_ -= std::min(parking_credit_, static_cast<std::uint32_t>(victims.size()));
  return Chore{Chore::Kind::park, crate};
}

Chore Cache::chore_to_retire(std::uint32_t number) {
  const Crate& crate = crates_[number];
  (crate.is_ahead ? ahead_ : parked_).remove(number);
  if (!crate.is_ahead) parked_pages_ -= crate.count;
  for (const PageNumber page : crate.pages) {
    if (page != none) pages_[page].place = Place::busy;
  }
  return {Chore::Kind::retire, number};
}

std::optional<Chore> Cache::chore_to_drop() {
  if (spare_.empty()) return std::nullopt;
  const std::uint32_t crate = spare_.back();
  spare_.pop_back();
  return Chore{Chore::Kind::drop, crate};
}

std::optional<Chore> Cache::next_chore(bool is_urgent) {
  if (is_urgent && !spare_.empty()) return chore_to_drop();
  if (!ahead_.empty() && arrivals_ - crates_[ahead_.front()].filled_at > room() / 2) {
    return chore_to_retire(ahead_.front());
  }
  if (parked_.empty() || wants_parking()) {
    if (const std::optional<Chore> chore = chore_to_park()) return chore;
  }
  if (!parked_.empty()) return chore_to_retire(parked_.front());
  if (is_urgent && !ahead_.empty()) return chore_to_retire(ahead_.front());
  return std::nullopt;
}

std::optional<Chore> Cache::chore_to_evict(Range range) {
  if (pages_[range.first].place == Place::crated) return chore_to_retire(pages_[range.first].where);
  if (empty_.empty()) return next_chore(true);
  const std::uint32_t crate = take_empty_crate();
  const PageNumber end = std::min(range.end, range.first + geometry_.crate_pages);
  for (PageNumber number = range.first; number < end; ++number) {
    Page& page = pages_[number];
    if (page.place != Place::mapped || page.pins > 0) continue;
    queue_of(page).remove(number);
    page.place = Place::busy;
    crates_[crate].pages.push_back(number);
  }
  return Chore{Chore::Kind::park, crate};
}

void Cache::parked(std::uint32_t crate, std::span<const std::uint32_t> stayed) {
  std::vector<PageNumber>& slots = crates_[crate].pages;
  for (const std::uint32_t slot : stayed) {
    pages_[slots[slot]].is_hot = true;
    enter_view(std::exchange(slots[slot], none));
  }
  refusals_ =
      stayed.size() < slots.size() ? 0 : refusals_ + static_cast<std::uint32_t>(stayed.size());
  shelve(crate, false);
}

void Cache::retired(std::uint32_t number, const std::vector<bool>& is_stored) {
  const Crate& crate = crates_[number];
  for (std::size_t slot = 0; slot < crate.pages.size(); ++slot) {
    if (crate.pages[slot] == none) continue;
    Page& page = pages_[crate.pages[slot]];
    page.place = Place::away;
    page.is_stored = is_stored[slot];
    if (page.is_stored) page.where = ghosts_.add();
  }
  if (crate.count == geometry_.crate_pages) return spare_.push_back(number);
  used_ -= crate.count;
  empty_.push_back(number);
}

void Cache::keep(std::uint32_t crate) { shelve(crate, false); }

void Cache::dropped(std::uint32_t crate) {
  used_ -= geometry_.crate_pages;
  empty_.push_back(crate);
}

}  // namespace perdure::far
