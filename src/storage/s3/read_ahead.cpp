#include "storage/s3/read_ahead.hpp"

#include <algorithm>
#include <cstring>
#include <system_error>

#include "base/threads.hpp"

namespace perdure::s3 {
namespace {

constexpr std::size_t most_downloads = 6;
constexpr std::size_t most_extents = 256;
constexpr std::uint64_t most_extent_bytes = 4 * mib;
/// After this many reads that found nothing ready, what nobody has touched was a wrong guess.
constexpr std::uint64_t misses_until_stale = 16;

}  // namespace

ReadAhead::~ReadAhead() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void ReadAhead::expect(const Object& object, std::uint64_t offset, std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  for (const std::uint64_t end = offset + size; offset < end && extents_.size() < most_extents;) {
    const std::uint64_t stop = std::min(end, offset + most_extent_bytes);
    const std::shared_ptr<Extent> known = first_overlap(object, offset, stop);
    if (!known || known->offset > offset) queue(object, offset, known ? known->offset : stop);
    offset = known ? known->end : stop;
  }
  try {
    while (threads_.size() < std::min(most_downloads, extents_.size())) {
      threads_.push_back(start_thread("perdure-s3-get", [this] { fetch_until_stopped(); }));
    }
  } catch (const std::system_error&) {
    // Readers fetch for themselves what no thread has.
  }
  changed_.notify_all();
}

Status ReadAhead::read(const Object& object, std::uint64_t offset, MutableBytes into) {
  while (!into.empty()) {
    std::unique_lock lock(mutex_);
    const std::uint64_t end = offset + into.size();
    const std::shared_ptr<Extent> extent = first_overlap(object, offset, end);
    const bool covered = extent && extent->offset <= offset;
    const MutableBytes piece = into.first(std::min(end, covered  ? extent->end
                                                        : extent ? extent->offset
                                                                 : end) -
                                          offset);
    // Small reads share one request. Others are better off not waiting for memory.
    if (covered && extent->state == State::queued && extent == next_to_fetch())
      fetch(*extent, lock);
    if (covered) changed_.wait(lock, [&] { return extent->state != State::fetching; });
    const bool ready = covered && extent->state == State::fetched;
    if (covered) {
      extent->misses_at_use = misses_;
      extent->unread -= std::min<std::uint64_t>(extent->unread, piece.size());
      if (extent->unread == 0 || !ready) extents_.remove(extent);
    }
    if (!ready) note_miss();
    drop_passed(object, offset);
    changed_.notify_all();
    lock.unlock();

    if (ready) {
      std::memcpy(piece.data(), extent->bytes.get() + (offset - extent->offset), piece.size());
    } else {
      PERDURE_TRY(read_object(*client_, object, offset, piece));
    }
    offset += piece.size();
    into = into.subspan(piece.size());
  }
  return {};
}

void ReadAhead::forget(const Object& object) {
  std::unique_lock lock(mutex_);
  for (const auto& extent : extents_) {
    if (extent->object == &object) extent->cancelled = true;
  }
  changed_.wait(lock, [&] {
    return std::ranges::none_of(extents_, [&](const auto& extent) {
      return extent->object == &object && extent->state == State::fetching;
    });
  });
  extents_.remove_if([&](const auto& extent) { return extent->object == &object; });
  changed_.notify_all();
}

void ReadAhead::fetch_until_stopped() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (const std::shared_ptr<Extent> extent = next_to_fetch()) {
      fetch(*extent, lock);
    } else {
      changed_.wait(lock);
    }
  }
}

void ReadAhead::queue(const Object& object, std::uint64_t offset, std::uint64_t end) {
  const Extent* last = extents_.empty() ? nullptr : extents_.back().get();
  if (last == nullptr || last->object != &object || last->state != State::queued ||
      last->end != offset || end - last->offset > most_extent_bytes) {
    extents_.push_back(std::make_shared<Extent>());
    extents_.back()->object = &object;
    extents_.back()->offset = offset;
  }
  Extent& extent = *extents_.back();
  extent.end = end;
  extent.unread = end - extent.offset;
  extent.misses_at_use = misses_;
}

std::shared_ptr<ReadAhead::Extent> ReadAhead::first_overlap(const Object& object,
                                                            std::uint64_t offset,
                                                            std::uint64_t end) const {
  std::shared_ptr<Extent> first;
  for (const auto& extent : extents_) {
    if (extent->object != &object || extent->end <= offset || extent->offset >= end) continue;
    if (!first || extent->offset < first->offset) first = extent;
  }
  return first;
}

std::shared_ptr<ReadAhead::Extent> ReadAhead::next_to_fetch() const {
  std::shared_ptr<Extent> next;
  std::uint64_t bytes = 0;
  for (const auto& extent : extents_) {
    const bool queued = extent->state == State::queued;
    if (queued && !next && !extent->cancelled) next = extent;
    if (!queued || extent == next) bytes += extent->end - extent->offset;
  }
  return bytes <= most_bytes ? next : nullptr;
}

void ReadAhead::fetch(Extent& extent, std::unique_lock<std::mutex>& lock) {
  extent.state = State::fetching;
  lock.unlock();
  const Status outcome = without_exceptions([&] {
    const std::size_t size = extent.end - extent.offset;
    extent.bytes = std::make_unique_for_overwrite<std::byte[]>(size);
    return read_object(*client_, *extent.object, extent.offset, {extent.bytes.get(), size},
                       &extent.cancelled);
  });
  lock.lock();
  extent.state = outcome.ok() ? State::fetched : State::failed;
  extent.misses_at_use = misses_;
  changed_.notify_all();
}

void ReadAhead::note_miss() {
  ++misses_;
  extents_.remove_if([&](const auto& extent) {
    return extent->state != State::fetching && misses_ > extent->misses_at_use + misses_until_stale;
  });
}

void ReadAhead::drop_passed(const Object& object, std::uint64_t offset) {
  extents_.remove_if([&](const auto& extent) {
    return extent->object == &object && extent->unread < extent->end - extent->offset &&
           extent->end + most_bytes / 2 < offset;
  });
}

}  // namespace perdure::s3
