#include "memory/classes/heap.hpp"

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/units.hpp"

namespace perdure::classes {
namespace {

/// Every mapping starts at a multiple of this. So a block's address leads to its segment, and no
/// huge page lies in two heaps.
constexpr std::size_t segment_size = 4 * mib;
/// A segment is cut into runs of whole units, each for blocks of one size.
constexpr std::size_t unit_size = 16 * kib;
constexpr std::size_t smallest_block = 16;
constexpr std::size_t largest_block = std::size_t{1} << 62;

/// Sizes go in steps of 16 up to 128, and then in four steps to each doubling. So the block for a
/// multiple of some power of two is a multiple of it too.
constexpr std::size_t bin_of(std::size_t size) {
  if (size <= 128) return (size - 1) / smallest_block;
  const auto shift = static_cast<std::size_t>(std::bit_width(size - 1)) - 3;
  return 4 * (shift - 4) + ((size - 1) >> shift);
}

constexpr std::size_t block_size_of(std::size_t bin) {
  return bin < 8 ? (bin + 1) * smallest_block : (bin % 4 + 5) << (bin / 4 + 3);
}

std::size_t number_of_thread() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t number = threads++;
  return number;
}

std::size_t offset_in_segment(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % segment_size;
}

Result<MutableBytes> map_aligned(std::size_t size) {
  void* const mapped = ::mmap(nullptr, size + segment_size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return system_failure("allocate", format_size(size), errno);
  const std::size_t before = (segment_size - offset_in_segment(mapped)) % segment_size;
  std::byte* const start = static_cast<std::byte*>(mapped) + before;
  if (before > 0) ::munmap(mapped, before);
  ::munmap(start + size, segment_size - before);
  return MutableBytes(start, size);
}

}  // namespace

/// The start of each mapping.
struct Heap::Segment {
  static_assert(bin_of(largest_pooled) + 1 == block_sizes &&
                block_size_of(block_sizes - 1) == largest_pooled);

  Lane* lane = nullptr;  ///< Null if it has one large block.
  std::array<std::uint8_t, segment_size / unit_size> bin_of_unit{};

  static Segment* around(void* address) {
    return reinterpret_cast<Segment*>(static_cast<std::byte*>(address) -
                                      offset_in_segment(address));
  }
  std::byte* start() { return reinterpret_cast<std::byte*>(this); }
};

Result<std::unique_ptr<Heap>> Heap::create(std::string_view wanted, bool strict) {
  PERDURE_ASSIGN(const auto found, find_classes());
  PERDURE_ASSIGN(MemoryClass where, choose_class(found, wanted));
  auto heap = std::make_unique<Heap>(std::move(where), strict);
  // A kernel that refuses should say so now, and not as a failed allocation.
  PERDURE_ASSIGN(void* const trial, heap->allocate(2 * largest_pooled, 1));
  heap->free(trial);
  return heap;
}

Heap::Heap(MemoryClass where, bool strict, Pages& pages)
    : pages_(pages), strict_(strict), where_(std::move(where)) {}

Heap::~Heap() {
  for (const auto& [start, size] : mappings_) ::munmap(start, size);
}

Result<Heap::Segment*> Heap::map_segment(std::size_t size, Lane* lane) {
  PERDURE_ASSIGN(const MutableBytes range, map_aligned(size));
  // Otherwise a heap of a few bytes could take a huge page.
  if (lane != nullptr && lane->uncut.data() == nullptr) {
    ::madvise(range.data(), size, MADV_NOHUGEPAGE);
  }
  const std::lock_guard lock(mutex_);
  const Status placed = without_exceptions([&]() -> Status {
    PERDURE_TRY(pages_.place(range, where_.nodes, strict_));
    mappings_.emplace(range.data(), size);
    return {};
  });
  if (placed.ok()) return new (range.data()) Segment{lane};
  ::munmap(range.data(), size);
  return placed.error();
}

Status Heap::refill(Lane& lane, std::size_t bin) {
  const std::size_t block = block_size_of(bin);
  const std::size_t size = round_up(block < 4 * unit_size ? 8 * block : block, unit_size);
  if (lane.uncut.size() < size) {
    PERDURE_ASSIGN(Segment* const segment, map_segment(segment_size, &lane));
    lane.uncut = MutableBytes(segment->start(), segment_size).subspan(unit_size);
  }
  const MutableBytes run = lane.uncut.first(size);
  lane.uncut = lane.uncut.subspan(size);
  std::memset(&Segment::around(run.data())->bin_of_unit[offset_in_segment(run.data()) / unit_size],
              static_cast<int>(bin), size / unit_size);
  lane.bins[bin].fresh = run;
  return {};
}

Result<void*> Heap::allocate(std::size_t size, std::size_t alignment) {
  if (!std::has_single_bit(alignment) || alignment > largest_alignment) {
    return make_error(ErrorKind::invalid_argument,
                      "cannot align to {} bytes; give a power of two, up to {}", alignment,
                      format_size(largest_alignment));
  }
  if (size > largest_block) return system_failure("allocate", format_size(size), ENOMEM);
  size = (std::max(size, smallest_block) + alignment - 1) & ~(alignment - 1);
  if (size > largest_pooled || alignment > unit_size) {
    const std::size_t offset = std::max(alignment, system_page_size());
    PERDURE_ASSIGN(Segment* const segment,
                   map_segment(offset + round_up(size, system_page_size()), nullptr));
    return segment->start() + offset;
  }

  Lane& lane = lanes_[number_of_thread() % lanes_.size()];
  const std::size_t index = bin_of(size);
  const std::lock_guard lock(lane.mutex);
  Bin& bin = lane.bins[index];
  if (bin.freed != nullptr) return std::exchange(bin.freed, *static_cast<void**>(bin.freed));
  if (bin.fresh.size() < block_size_of(index)) PERDURE_TRY(refill(lane, index));
  return std::exchange(bin.fresh, bin.fresh.subspan(block_size_of(index))).data();
}

void Heap::free(void* block) noexcept {
  if (block == nullptr) return;
  Segment* const segment = Segment::around(block);
  if (segment->lane == nullptr) {
    const std::lock_guard lock(mutex_);
    const auto mapping = mappings_.extract(segment->start());
    if (mapping) ::munmap(mapping.key(), mapping.mapped());
    return;
  }
  // Back to the lane that it came from, or a thread that only frees would hoard blocks.
  const std::lock_guard lock(segment->lane->mutex);
  Bin& bin = segment->lane->bins[segment->bin_of_unit[offset_in_segment(block) / unit_size]];
  *static_cast<void**>(block) = std::exchange(bin.freed, block);
}

Status Heap::migrate(MemoryClass where) {
  const std::lock_guard lock(mutex_);
  for (const auto& [start, size] : mappings_) {
    Status placed = pages_.place({start, size}, where.nodes, strict_);
    if (placed.ok()) continue;
    for (auto moved = mappings_.begin(); moved->first != start; ++moved) {
      (void)pages_.place({moved->first, moved->second}, where_.nodes, strict_);
    }
    return placed;
  }
  where_ = std::move(where);
  PERDURE_ASSIGN(const Residence now, count_resident());
  if (now.placed_bytes == now.resident_bytes) return {};
  return make_error(ErrorKind::busy,
                    "{} of the heap's {} did not move to {} memory: that is full, or the pages are "
                    "pinned for a device or shared with a child process",
                    format_size(now.resident_bytes - now.placed_bytes),
                    format_size(now.resident_bytes), where_.name);
}

Status Heap::migrate(std::string_view wanted) {
  PERDURE_ASSIGN(const auto found, find_classes());
  PERDURE_ASSIGN(MemoryClass where, choose_class(found, wanted));
  return migrate(std::move(where));
}

const std::string& Heap::class_name() {
  const std::lock_guard lock(mutex_);
  return *names_.insert(where_.name).first;
}

Result<Residence> Heap::residence() {
  const std::lock_guard lock(mutex_);
  return count_resident();
}

Result<Residence> Heap::count_resident() {
  Residence all;
  for (const auto& [start, size] : mappings_) {
    PERDURE_ASSIGN(const Residence one, pages_.find({start, size}, where_.nodes));
    all.resident_bytes += one.resident_bytes;
    all.placed_bytes += one.placed_bytes;
  }
  return all;
}

}  // namespace perdure::classes
