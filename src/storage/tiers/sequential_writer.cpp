#include "storage/tiers/sequential_writer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

namespace perdure {
namespace {

/// Below this, a copy costs less than a write of its own.
constexpr std::size_t least_borrowed = 256 * kib;
constexpr std::uint64_t first_allocation = 64 * mib;

}  // namespace

void SequentialWriter::FreeBuffer::operator()(std::byte* buffer) const {
  ::munmap(buffer, buffer_size);
}

Status SequentialWriter::append(ByteView bytes) {
  PERDURE_TRY(end_borrowing());
  return copy_in(bytes);
}

Status SequentialWriter::append_stable(ByteView bytes) {
  if (borrowed_.data() != nullptr && borrowed_.data() + borrowed_.size() == bytes.data()) {
    borrowed_ = {borrowed_.data(), borrowed_.size() + bytes.size()};
  } else {
    PERDURE_TRY(end_borrowing());
    const std::size_t into_page = reinterpret_cast<std::uintptr_t>(bytes.data()) % direct_alignment;
    if (bytes.size() < least_borrowed || into_page != buffered_ % direct_alignment) {
      return copy_in(bytes);
    }
    const std::size_t head = round_up(into_page, direct_alignment) - into_page;
    PERDURE_TRY(copy_in(bytes.first(head)));
    PERDURE_TRY(write_buffer());
    borrowed_ = bytes.subspan(head);
  }
  for (; borrowed_.size() >= buffer_size; borrowed_ = borrowed_.subspan(buffer_size)) {
    PERDURE_TRY(start_write(borrowed_.first(buffer_size)));
  }
  return {};
}

Status SequentialWriter::finish() {
  PERDURE_TRY(end_borrowing());
  ByteView rest(buffers_[current_].get(), buffered_);
  if (started_) {
    const std::size_t aligned = round_down(rest.size(), direct_alignment);
    PERDURE_TRY(start_write(rest.first(aligned)));
    rest = rest.subspan(aligned);
    PERDURE_TRY(file_.await_writes(0));
    file_.set_direct(false);
  }
  if (!rest.empty()) PERDURE_TRY(file_.write_at(written_, rest));
  const std::uint64_t size = written_ + rest.size();
  return size < allocated_ ? file_.truncate(size) : Status{};
}

Status SequentialWriter::copy_in(ByteView bytes) {
  while (!bytes.empty()) {
    auto& buffer = buffers_[current_];
    if (!buffer) {
      // Mapped directly, so that untouched pages cost nothing and all go back to the system.
      void* memory =
          ::mmap(nullptr, buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == MAP_FAILED) return Error{ErrorKind::no_space, "out of memory"};
      buffer.reset(static_cast<std::byte*>(memory));
      if (started_) ::madvise(memory, buffer_size, MADV_HUGEPAGE);
    }
    const std::size_t count = std::min(bytes.size(), buffer_size - buffered_);
    std::memcpy(buffer.get() + buffered_, bytes.data(), count);
    buffered_ += count;
    bytes = bytes.subspan(count);
    if (buffered_ == buffer_size) PERDURE_TRY(write_buffer());
  }
  return {};
}

Status SequentialWriter::write_buffer() {
  if (buffered_ == 0) return {};
  const ByteView full(buffers_[current_].get(), std::exchange(buffered_, 0));
  current_ = (current_ + 1) % buffers_.size();
  return start_write(full);
}

Status SequentialWriter::end_borrowing() {
  const ByteView rest = std::exchange(borrowed_, {});
  const std::size_t aligned = round_down(rest.size(), direct_alignment);
  PERDURE_TRY(start_write(rest.first(aligned)));
  return copy_in(rest.subspan(aligned));
}

/// Direct writes that extend a file wait for each other. Space is taken in growing steps, since an
/// incremental pack may need little of what was expected.
Status SequentialWriter::allocate_for(std::uint64_t end) {
  if (end <= allocated_ || allocated_ >= expected_size_) return {};
  allocated_ = std::min(expected_size_, std::max(4 * end, first_allocation));
  Status allocated = file_.allocate(allocated_);
  // What is really written may still fit, and the index must.
  if (!allocated.is(ErrorKind::no_space)) return allocated;
  expected_size_ = 0;
  return file_.truncate(written_);
}

Status SequentialWriter::start_write(ByteView bytes) {
  if (bytes.empty()) return {};
  PERDURE_TRY(allocate_for(written_ + bytes.size()));
  if (!std::exchange(started_, true)) file_.set_direct(true);
  PERDURE_TRY(file_.start_write(written_, bytes));
  written_ += bytes.size();
  return file_.await_writes(depth);
}

}  // namespace perdure
