#include "checkpoint/client/marks.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "storage/format/chunk.hpp"

namespace perdure {
namespace {

/// Spans the process, since two checkpointers may protect the same memory.
struct AllMarks {
  std::mutex mutex;
  std::vector<Marks*> each;
  std::atomic<std::uint64_t> restores = 0;
};

/// Never destroyed, since a checkpointer may be closed while the process exits.
AllMarks& all_marks() {
  static auto* const all = new AllMarks;
  return *all;
}

bool overlap(ByteView one, ByteView other) {
  const auto first = reinterpret_cast<std::uintptr_t>(one.data());
  const auto second = reinterpret_cast<std::uintptr_t>(other.data());
  return std::max(first, second) < std::min(first + one.size(), second + other.size());
}

std::size_t chunks_in(ByteView memory) {
  return round_up(memory.size(), default_chunk_size) / default_chunk_size;
}

}  // namespace

Marks::Marks(ByteView memory) : marked_(chunks_in(memory)) {
  const std::lock_guard lock(all_marks().mutex);
  all_marks().each.push_back(this);
  move_to(memory);
}

Marks::~Marks() {
  const std::lock_guard lock(all_marks().mutex);
  move_to({});
  std::erase(all_marks().each, this);
}

/// Requires the lock.
void Marks::move_to(ByteView memory) {
  for (Marks* const other : all_marks().each) {
    const bool before = overlap(other->memory_, memory_);
    const bool after = overlap(other->memory_, memory);
    if (other == this || before == after) continue;
    // A change to the bytes that they shared may have been marked on this one alone.
    other->all_marked_ = true;
    other->overlaps_ += after ? 1 : -1;
    overlaps_ += after ? 1 : -1;
  }
  memory_ = memory;
  all_marked_ = true;
}

void Marks::mark(std::uint64_t offset, std::uint64_t size) {
  if (size == 0) return;
  if (offset > memory_.size() || size > memory_.size() - offset) {
    all_marked_ = true;
    return;
  }
  const std::size_t last = (offset + size - 1) / default_chunk_size;
  for (std::size_t chunk = offset / default_chunk_size; chunk <= last; ++chunk) {
    // Looking first keeps threads from taking the cache line from each other.
    if (!marked_[chunk].load(std::memory_order_relaxed)) {
      marked_[chunk].store(true, std::memory_order_relaxed);
    }
  }
}

std::shared_ptr<const Stamps> Marks::collect(ByteView memory) {
  if (memory.data() != memory_.data() || memory.size() != memory_.size()) {
    marked_ = std::vector<std::atomic<bool>>(chunks_in(memory));
    const std::lock_guard lock(all_marks().mutex);
    move_to(memory);
  }
  stamps_.resize(marked_.size());
  const std::uint64_t restores = all_marks().restores;
  const bool restored = std::exchange(restores_seen_, restores) != restores;
  const bool overlaps = overlaps_ > 0;
  const bool all = all_marked_.exchange(false) || overlaps || restored;
  const std::uint64_t stamp = new_stamp();
  for (std::size_t chunk = 0; chunk < stamps_.size(); ++chunk) {
    if (marked_[chunk].exchange(false, std::memory_order_relaxed) || all) stamps_[chunk] = stamp;
  }
  return std::make_shared<const Stamps>(stamps_);
}

void Marks::note_restore() { ++all_marks().restores; }

}  // namespace perdure
