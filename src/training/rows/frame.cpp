#include "training/rows/frame.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "base/allocation.hpp"
#include "kernels/hash.hpp"

namespace perdure::tables {
namespace {

constexpr std::array frame_magic{'P', 'D', 'T', 'B'};
constexpr std::uint32_t frame_format = 1;
constexpr std::size_t most_spare_buffers = 12;

struct FrameHead {
  std::array<char, 4> magic = frame_magic;
  std::uint32_t format = frame_format;
  Hash hash;  ///< Of the size and the payload.
  std::uint64_t payload_bytes = 0;
};
static_assert(sizeof(FrameHead) == Frame::head_bytes);

Hash salted_hash(ByteView frame, std::uint64_t salt) {
  const Hash hash = hash_bytes(frame.subspan(offsetof(FrameHead, payload_bytes)));
  return {hash.low ^ salt, hash.high ^ frame_format};
}

std::shared_ptr<std::byte> allocate_blocks(std::size_t size) {
  if (size >= 2 * mib) return allocate_array(size);
  void* const memory = std::aligned_alloc(direct_alignment, round_up(size, direct_alignment));
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace

struct Buffers::Spares {
  struct Spare {
    std::shared_ptr<std::byte> memory;
    std::size_t size = 0;
  };

  std::mutex mutex;
  std::array<Spare, most_spare_buffers> all;
};

Buffers::Buffers() : spares_(std::make_shared<Spares>()) {}

std::shared_ptr<std::byte> Buffers::take(std::size_t size) const {
  Spares::Spare taken;
  {
    const std::lock_guard lock(spares_->mutex);
    const auto fit = std::ranges::find_if(spares_->all, [&](const Spares::Spare& spare) {
      return spare.size >= size && spare.size / 4 <= size;
    });
    if (fit != spares_->all.end()) taken = std::exchange(*fit, {});
  }
  if (!taken.memory) taken = {allocate_blocks(size + size / 8), size + size / 8};
  return {taken.memory.get(), [spares = spares_, taken](std::byte*) {
            const std::lock_guard lock(spares->mutex);
            *std::ranges::min_element(spares->all, {}, &Spares::Spare::size) = taken;
          }};
}

Frame::Frame(std::size_t payload_bytes, const Buffers& buffers)
    : memory_(buffers.take(round_up(head_bytes + payload_bytes, direct_alignment))),
      payload_bytes_(payload_bytes) {}

Frame Frame::of(ByteView payload, std::uint64_t salt) {
  Frame frame(payload.size(), {});
  std::ranges::copy(payload, frame.payload().begin());
  frame.seal(salt);
  return frame;
}

void Frame::seal(std::uint64_t salt) const {
  std::fill(memory_.get() + unpadded().size(), memory_.get() + blocks().size(), std::byte{0});
  FrameHead head{.payload_bytes = payload_bytes_};
  std::memcpy(memory_.get(), &head, sizeof head);
  head.hash = salted_hash(unpadded(), salt);
  std::memcpy(memory_.get(), &head, sizeof head);
}

Result<Frame> Frame::read(const ReadAt& read_at, std::uint64_t offset, std::uint64_t end,
                          std::uint64_t salt, const Buffers& buffers) {
  const Error unsound = make_error(ErrorKind::damaged, "it fails its check at byte {}", offset);
  if (end < offset + head_bytes) {
    return make_error(ErrorKind::damaged, "it ends too soon, at byte {}", end);
  }
  FrameHead head;
  PERDURE_TRY(read_at(offset, std::as_writable_bytes(std::span(&head, 1))));
  if (head.magic != frame_magic) return unsound;
  if (head.payload_bytes <= end - offset - head_bytes) {
    Frame frame(head.payload_bytes, buffers);
    std::memcpy(frame.memory_.get(), &head, sizeof head);
    PERDURE_TRY(read_at(offset + head_bytes, frame.payload()));
    if (salted_hash(frame.unpadded(), salt) == head.hash) {
      if (head.format != frame_format) return unsound;
      return frame;
    }
  }
  if (head.format <= frame_format) return unsound;
  return make_error(ErrorKind::unsupported, "it has format {}, which takes a newer Perdure than {}",
                    head.format, PERDURE_VERSION_TEXT);
}

Result<Frame> Frame::read(File& file, std::uint64_t offset, std::uint64_t end, std::uint64_t salt,
                          const Buffers& buffers) {
  const auto read_at = [&](std::uint64_t at, MutableBytes into) -> Status {
    PERDURE_ASSIGN(const std::size_t count, file.read_at(at, into));
    if (count == into.size()) return {};
    return make_error(ErrorKind::damaged, "it ends too soon, at byte {}", at + count);
  };
  return read(read_at, offset, end, salt, buffers);
}

}  // namespace perdure::tables
