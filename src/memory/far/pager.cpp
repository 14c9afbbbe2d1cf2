// The part of Pager that its own threads start from.

#include "memory/far/pager.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/log.hpp"

namespace perdure::far {
namespace {

/// So that one is on the link while another is checked and mapped.
constexpr int most_running_errands = 2;
constexpr std::size_t most_errands = 4096;

}  // namespace

Pager::Pager(std::string name, const Geometry& geometry, std::unique_ptr<Space> space,
             std::unique_ptr<Backing> backing, Mapping table, FailureHandler on_failure)
    : name_(std::move(name)),
      geometry_(geometry),
      space_(std::move(space)),
      backing_(std::move(backing)),
      on_failure_(std::move(on_failure)),
      cache_(geometry, std::move(table)),
      read_ahead_(geometry) {}

Result<std::unique_ptr<Pager>> Pager::start(std::string name, const Geometry& geometry,
                                            std::unique_ptr<remote::Memory> memory,
                                            FailureHandler on_failure, Abilities wanted) {
  PERDURE_ASSIGN(auto space, Space::open(geometry, wanted));
  PERDURE_ASSIGN(auto backing, Backing::create(std::move(memory), geometry));
  PERDURE_ASSIGN(Mapping table, Mapping::ordinary(geometry.pages * sizeof(Page)));
  std::unique_ptr<Pager> pager(new Pager(std::move(name), geometry, std::move(space),
                                         std::move(backing), std::move(table),
                                         std::move(on_failure)));
  Pager* const self = pager.get();
  PERDURE_TRY(self->crew_.start(self->space_->descriptor(), [self] { self->work(); }));
  return pager;
}

Pager::~Pager() {
  {
    const Lock lock(mutex_);
    is_closing_ = true;
  }
  crew_.stop();
}

void Pager::work() {
  const Status outcome = without_exceptions([&]() -> Status {
    std::vector<Fault> fresh;
    space_->take_faults(fresh);
    Lock lock(mutex_);
    for (const Fault& fault : fresh) {
      cache_.grace().note_fault(fault.thread,
                                static_cast<PageNumber>(fault.offset / geometry_.page_size),
                                faults_.size() + waiting_.size());
      faults_.push_back(fault);
    }
    while (!is_closing_ && do_next(lock)) {
    }
    return {};
  });
  if (outcome.ok()) return;
  // Some pages may now stay busy for good, and nothing must wait for them.
  Lock lock(mutex_);
  fail(outcome.error());
  call_handler_once(lock);
  settled_.wait(lock, [&] { return handler_thread_ == 0; });
  space_->forbid({0, geometry_.pages});
}

bool Pager::has_work() const {
  return !faults_.empty() || (!errands_.empty() && running_errands_ < most_running_errands);
}

/// Tidying comes last and wakes nobody, so it falls to a thread that has just let the program go
/// on.
bool Pager::do_next(Lock& lock) {
  if (!faults_.empty()) {
    const Fault fault = faults_.front();
    faults_.pop_front();
    if (!faults_.empty()) crew_.nudge();
    serve(fault, lock);
  } else if (has_work()) {
    Errand& errand = errands_.front();
    const Errand piece{next_piece(errand.range), errand.purpose};
    errand.range.first = piece.range.end;
    if (errand.range.empty()) errands_.pop_front();
    ++running_errands_;
    if (has_work()) crew_.nudge();
    // A failure has been logged, and reaches the program when it wants a page.
    (void)fetch(piece.range, piece.purpose, lock);
    --running_errands_;
  } else {
    if (is_tidying_ || !health_.ok() || !cache_.wants_tidying()) return false;
    const std::optional<Chore> chore = cache_.next_chore(false);
    if (!chore) return false;
    is_tidying_ = true;
    do_chore(*chore, lock);
    is_tidying_ = false;
  }
  return true;
}

Range Pager::next_piece(Range range) const {
  const std::uint32_t crate = geometry_.crate_pages;
  return {range.first, std::min(range.end, range.first - range.first % crate + crate)};
}

void Pager::add_errand(Errand errand) {
  if (errand.range.empty() || !health_.ok()) return;
  if (errands_.size() == most_errands) errands_.pop_front();
  errands_.push_back(errand);
}

void Pager::serve(Fault fault, Lock& lock) {
  const auto page = static_cast<PageNumber>(fault.offset / geometry_.page_size);
  if (cache_.page(page).place == Place::busy) {
    fault.has_waited = true;
    waiting_.push_back(fault);
    return;
  }
  if (const Status served = make_accessible(fault, lock); !served.ok()) {
    fail(served.error());
    return refuse(page, fault.thread, lock);
  }
  counts_.stalled_seconds += to_seconds(std::chrono::steady_clock::now() - fault.since);
  // The thread that wakes may take this one's core, which must not hold the lock then.
  lock.unlock();
  space_->wake({page, page + 1});
  lock.lock();
}

Status Pager::make_accessible(const Fault& fault, Lock& lock) {
  const auto number = static_cast<PageNumber>(fault.offset / geometry_.page_size);
  const Page page = cache_.page(number);
  if (page.place == Place::lost) return health_;
  const bool is_away = page.place == Place::away;
  const bool is_ahead = page.place == Place::crated && cache_.crate(page.where).is_ahead;
  const bool was_parked = page.place == Place::crated && !is_ahead;
  Reading reading;
  if (is_away || is_ahead) {
    reading = read_ahead_.on_fault(number, page.pattern, cache_.pinned());
    add_errand({reading.later, Purpose::scan});
    if (is_away && has_work()) crew_.nudge();
  }
  const bool is_remote = page.is_stored && (is_away || (fault.has_waited && !was_parked));
  ++(is_remote ? counts_.remote_faults : counts_.local_faults);
  if (is_remote && reading.is_sequential) ++counts_.sequential_faults;

  if (is_away) return fetch(reading.now, Purpose::fault, lock);
  if (page.place == Place::crated) return map_from_crate(number);
  // Most likely, another thread's fault has had it mapped since.
  return space_->fill_hole(fault.offset);
}

/// Has the threads that wait for a page get SIGBUS, once the handler has returned. The handler's
/// own thread can't wait for that, and does fault if it calls exit and a destructor uses the
/// region.
void Pager::refuse(PageNumber page, std::uint32_t thread, Lock& lock) {
  cache_.lose(page);
  call_handler_once(lock);
  if (handler_thread_ == 0 || handler_thread_ == thread) space_->forbid({page, page + 1});
}

void Pager::call_handler_once(Lock& lock) {
  if (!on_failure_ || std::exchange(has_called_handler_, true)) return;
  handler_thread_ = static_cast<std::uint32_t>(::gettid());
  lock.unlock();
  on_failure_(health_.error());
  lock.lock();
  handler_thread_ = 0;
  settled_.notify_all();
  // Those that were refused meanwhile fault again.
  space_->wake({0, geometry_.pages});
}

bool Pager::is_in_handler() {
  const Lock lock(mutex_);
  return handler_thread_ == static_cast<std::uint32_t>(::gettid());
}

/// Returns whether any fault can now be served.
bool Pager::resume_waiting() {
  settled_.notify_all();
  return 0 < std::erase_if(waiting_, [&](const Fault& fault) {
           const auto page = static_cast<PageNumber>(fault.offset / geometry_.page_size);
           if (cache_.page(page).place == Place::busy) return false;
           faults_.push_back(fault);
           return true;
         });
}

void Pager::fail(const Error& cause) {
  if (!health_.ok()) return;
  health_ =
      cause.within(fmt::format("far region \"{}\" has lost the pages that aren't local", name_));
  errands_.clear();
  settled_.notify_all();
  if (!is_closing_) log_error(health_.error().message);
}

}  // namespace perdure::far
