#include "memory/far/backing.hpp"

#include <cstring>

namespace perdure::far {

Backing::Backing(std::unique_ptr<remote::Memory> memory, const Geometry& geometry, Mapping marks)
    : memory_(std::move(memory)),
      geometry_(geometry),
      marks_(std::move(marks)),
      hash_of_zeros_(hash_bytes(Bytes(geometry.page_size))) {}

Result<std::unique_ptr<Backing>> Backing::create(std::unique_ptr<remote::Memory> memory,
                                                 const Geometry& geometry) {
  PERDURE_ASSIGN(Mapping marks, Mapping::ordinary(geometry.pages * sizeof(Hash)));
  return std::unique_ptr<Backing>(new Backing(std::move(memory), geometry, std::move(marks)));
}

Hash Backing::mark_of(ByteView page) const {
  const Hash hash = hash_bytes(page);
  return {hash.low ^ hash_of_zeros_.low, hash.high ^ hash_of_zeros_.high};
}

Status Backing::fetch(PageNumber first, MutableBytes into, Traffic& traffic) {
  const auto end = static_cast<PageNumber>(first + into.size() / geometry_.page_size);
  const auto part = [&](PageNumber page, std::uint32_t count) {
    return into.subspan(geometry_.bytes_in(page - first), geometry_.bytes_in(count));
  };
  // Zeros in the middle are read too, which costs less than another round trip.
  Range stored{first, end};
  while (!stored.empty() && is_zeros(stored.first)) ++stored.first;
  while (!stored.empty() && is_zeros(stored.end - 1)) --stored.end;
  if (!stored.empty()) {
    const MutableBytes bytes = part(stored.first, stored.end - stored.first);
    PERDURE_TRY(memory_->read(geometry_.bytes_in(stored.first), bytes));
    ++traffic.round_trips;
    traffic.bytes += bytes.size();
  }
  for (PageNumber page = first; page < end; ++page) {
    const MutableBytes bytes = part(page, 1);
    const auto is_sound = [&] { return mark_of(bytes) == marks()[page]; };
    if (is_zeros(page)) {
      std::memset(bytes.data(), 0, bytes.size());
    } else if (!is_sound()) {
      PERDURE_TRY(memory_->reread(geometry_.bytes_in(page), bytes, is_sound));
    }
  }
  return {};
}

Status Backing::store(PageNumber first, ByteView bytes, Traffic& traffic) {
  const auto count = static_cast<std::uint32_t>(bytes.size() / geometry_.page_size);
  std::vector<PageNumber> changed(count, none);
  for (std::uint32_t slot = 0; slot < count; ++slot) {
    const Hash mark = mark_of(bytes.subspan(geometry_.bytes_in(slot), geometry_.page_size));
    if (mark == marks()[first + slot]) continue;
    marks()[first + slot] = mark;
    if (!is_zeros(first + slot)) changed[slot] = first + slot;
  }
  for (const Run& run : runs_of(changed)) {
    const ByteView part =
        bytes.subspan(geometry_.bytes_in(run.slot), geometry_.bytes_in(run.count));
    PERDURE_TRY(memory_->write(geometry_.bytes_in(run.first), part));
    ++traffic.round_trips;
    traffic.bytes += part.size();
  }
  return {};
}

}  // namespace perdure::far
