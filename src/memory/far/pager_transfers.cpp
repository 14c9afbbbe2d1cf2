// The part of Pager that brings pages in and takes them out.

#include "memory/far/pager.hpp"

namespace perdure::far {
namespace {

/// A copy of so little costs less than a move, which has to interrupt the other cores.
constexpr std::size_t largest_copied = 4 * kib;

template <class Body>
Status while_unlocked(std::unique_lock<std::mutex>& lock, const Body& body) {
  lock.unlock();
  Status outcome = without_exceptions(body);
  lock.lock();
  return outcome;
}

}  // namespace

/// `range` fits a crate. Those of its pages that aren't away are left as they are.
Status Pager::fetch(Range range, Purpose purpose, Lock& lock) {
  PERDURE_TRY(health_);
  std::vector<PageNumber> pages = cache_.claim_absent(range);
  if (pages.empty()) return {};
  Status outcome = fetch_claimed(pages, purpose, lock);
  if (!outcome.ok()) {
    cache_.abandon(pages);
  } else if (purpose != Purpose::scan && cache_.page(pages.front()).place == Place::crated) {
    outcome = map_from_crate(pages.front());
  }
  if (!outcome.ok()) fail(outcome.error());
  // A thread of the crew is about to look for work itself.
  if (resume_waiting() && purpose == Purpose::pin) crew_.nudge();
  return outcome.ok() ? outcome : health_;
}

/// It may shorten `pages`, but keeps the first.
Status Pager::fetch_claimed(std::vector<PageNumber>& pages, Purpose purpose, Lock& lock) {
  const bool is_copied =
      purpose != Purpose::scan && geometry_.bytes_in(pages.size()) <= largest_copied;
  std::uint32_t crate = none;
  const auto take = [&] {
    if (is_copied) return cache_.take_room(1);
    // At each try, since more may have been pinned during the wait.
    cache_.trim_claim(pages);
    crate = cache_.take_crate(static_cast<std::uint32_t>(pages.size())).value_or(none);
    return crate != none;
  };
  if (!take()) PERDURE_TRY(make_room(take, lock));

  Traffic traffic;
  const Status outcome = while_unlocked(lock, [&]() -> Status {
    if (is_copied) {
      alignas(64) std::array<std::byte, largest_copied> buffer;
      PERDURE_TRY(backing_->fetch(pages.front(), buffer, traffic));
      return space_->copy_in(pages.front(), buffer);
    }
    for (const Run& run : runs_of(pages)) {
      PERDURE_TRY(backing_->fetch(run.first, space_->slots(crate, run.slot, run.count), traffic));
    }
    return {};
  });
  PERDURE_TRY(outcome);
  const std::uint32_t waited_for =
      purpose == Purpose::fault && cache_.page(pages.front()).is_stored ? 1 : 0;
  const std::uint32_t fetched = cache_.arrived(pages, crate);
  counts_.pages_fetched += fetched;
  if (purpose != Purpose::pin) counts_.pages_prefetched += fetched - waited_for;
  counts_.reads += traffic.round_trips;
  counts_.bytes_read += traffic.bytes;
  return {};
}

/// A parked page comes back alone, and one that was read ahead with all of its crate.
Status Pager::map_from_crate(PageNumber page) {
  const std::uint32_t number = cache_.page(page).where;
  const Crate& crate = cache_.crate(number);
  const std::vector<Run> runs =
      crate.is_ahead ? runs_of(crate.pages) : std::vector{Run{cache_.slot_of(page), page, 1}};
  for (const Run& run : runs) {
    if (const Status moved = space_->move_in(run.first, space_->slots(number, run.slot, run.count));
        !moved.ok()) {
      // Some of them have left their slots, which would read as zeros.
      fail(moved.error());
      for (PageNumber each = run.first; each < run.first + run.count; ++each) cache_.lose(each);
      return health_;
    }
    cache_.mapped(number, run);
  }
  settled_.notify_all();
  return {};
}

/// Whoever waits here holds no room, and so waits only for transfers, which have deadlines.
Status Pager::make_room(const std::function<bool()>& take, Lock& lock) {
  do {
    PERDURE_TRY(health_);
    if (const std::optional<Chore> chore = cache_.next_chore(true)) {
      do_chore(*chore, lock);
    } else {
      settled_.wait(lock);
    }
  } while (!take());
  return {};
}

void Pager::do_chore(Chore chore, Lock& lock) {
  if (chore.kind == Chore::Kind::park) {
    park(chore.crate, lock);
  } else if (chore.kind == Chore::Kind::retire) {
    retire(chore.crate, lock);
  } else {
    const Status dropped = while_unlocked(
        lock, [&] { return Space::drop(space_->slots(chore.crate, 0, geometry_.crate_pages)); });
    if (!dropped.ok()) fail(dropped.error());
    cache_.dropped(chore.crate);
  }
  if (resume_waiting()) crew_.nudge();
}

void Pager::park(std::uint32_t crate, Lock& lock) {
  const std::vector<PageNumber> pages = cache_.crate(crate).pages;
  const std::vector<Run> runs = runs_of(pages);
  std::vector<std::uint32_t> stayed;
  stayed.reserve(pages.size());
  const Status outcome = while_unlocked(lock, [&]() -> Status {
    for (const Run& run : runs) {
      for (std::uint32_t done = 0; done < run.count; ++done) {
        const MutableBytes slots = space_->slots(crate, run.slot + done, run.count - done);
        PERDURE_ASSIGN(const std::uint32_t moved, space_->move_out(run.first + done, slots));
        done += moved;
        if (done < run.count) stayed.push_back(run.slot + done);
      }
    }
    return {};
  });
  cache_.parked(crate, stayed);
  if (outcome.ok()) return;
  fail(outcome.error());
  for (const PageNumber page : pages) cache_.lose(page);
}

void Pager::retire(std::uint32_t number, Lock& lock) {
  const Crate& crate = cache_.crate(number);
  std::vector<bool> is_stored(crate.pages.size());
  Traffic traffic;
  const Status stored = while_unlocked(lock, [&]() -> Status {
    for (const Run& run : runs_of(crate.pages)) {
      PERDURE_TRY(backing_->store(run.first, space_->slots(number, run.slot, run.count), traffic));
      for (std::uint32_t index = 0; index < run.count; ++index) {
        is_stored[run.slot + index] = !backing_->is_zeros(run.first + index);
      }
    }
    if (crate.count == geometry_.crate_pages) return {};
    return Space::drop(space_->slots(number, 0, geometry_.crate_pages));
  });
  counts_.writes += traffic.round_trips;
  counts_.bytes_written += traffic.bytes;
  if (!stored.ok()) {
    fail(stored.error());
    return cache_.keep(number);
  }
  counts_.pages_evicted += crate.count;
  counts_.pages_written += traffic.bytes / geometry_.page_size;
  cache_.retired(number, is_stored);
}

}  // namespace perdure::far
