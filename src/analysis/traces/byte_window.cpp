#include "analysis/traces/byte_window.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace perdure {
namespace {

constexpr std::size_t first_window_size = 256 * kib;
constexpr std::size_t deflated_piece_size = 128 * kib;
/// ISA-L wants a stream's header, which may hold a file name, in one piece.
constexpr std::size_t stream_header_room = 8 * kib;

}  // namespace

ByteWindow::ByteWindow(File& file, FileRange range, Deflation deflation)
    : file_(file),
      offset_(range.offset),
      limit_(range.offset + range.size),
      deflation_(deflation),
      buffer_(first_window_size + padding) {
  if (deflation != Deflation::none) inflater_ = std::make_unique<inflate_state>();
}

ByteWindow::~ByteWindow() = default;

Result<bool> ByteWindow::extend() {
  std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  before_buffer_ += start_;
  end_ -= std::exchange(start_, 0);
  if (end_ + padding == buffer_.size()) {
    if (end_ >= largest) {
      return make_error(ErrorKind::damaged, "the entry at byte {} is longer than {} MiB",
                        position(), largest / mib);
    }
    buffer_.resize(2 * end_ + padding);
  }
  const std::span room(buffer_.data() + end_, buffer_.size() - padding - end_);
  PERDURE_ASSIGN(const std::size_t count, inflater_ ? inflate(room) : read_range(room));
  end_ += count;
  std::memset(buffer_.data() + end_, 0, padding);
  return count > 0;
}

Result<bool> ByteWindow::reach(std::size_t count) {
  while (rest().size() < count) {
    PERDURE_ASSIGN(const bool extended, extend());
    if (!extended) return false;
  }
  return true;
}

Result<std::size_t> ByteWindow::read_range(std::span<char> into) {
  into = into.first(std::min<std::uint64_t>(into.size(), limit_ - offset_));
  PERDURE_ASSIGN(const std::size_t count, file_.read_at(offset_, std::as_writable_bytes(into)));
  offset_ += count;
  if (count < into.size()) cut_off_ = true;
  return count;
}

/// Points the inflater at the bytes from `offset_` on: at least `wanted`, if there are that many.
Status ByteWindow::load_input(std::size_t wanted) {
  if (offset_ < input_offset_ ||
      std::min(offset_ + wanted, limit_) > input_offset_ + input_.size()) {
    input_.resize(std::min<std::uint64_t>(deflated_piece_size, limit_ - offset_));
    PERDURE_ASSIGN(const std::size_t count,
                   file_.read_at(offset_, std::as_writable_bytes(std::span(input_))));
    if (count < input_.size()) {
      cut_off_ = true;
      limit_ = offset_ + count;
    }
    input_.resize(count);
    input_offset_ = offset_;
  }
  const std::size_t used = std::min<std::uint64_t>(offset_ - input_offset_, input_.size());
  inflater_->next_in = input_.data() + used;
  inflater_->avail_in = static_cast<std::uint32_t>(input_.size() - used);
  return {};
}

Result<bool> ByteWindow::start_stream() {
  isal_inflate_init(inflater_.get());
  inflater_->crc_flag = deflation_ == Deflation::gzip ? ISAL_GZIP : ISAL_ZLIB;
  PERDURE_TRY(load_input(stream_header_room));
  if (inflater_->avail_in == 0) return false;
  // A node that crashed may leave zeros where the rest of the file was to go.
  if (*inflater_->next_in == 0) {
    cut_off_ = true;
    return false;
  }
  in_stream_ = true;
  return true;
}

Result<std::size_t> ByteWindow::inflate(std::span<char> into) {
  std::size_t count = 0;
  while (count < into.size()) {
    if (!in_stream_) {
      PERDURE_ASSIGN(const bool started, start_stream());
      if (!started) break;
    }
    PERDURE_TRY(load_input(1));
    inflate_state& state = *inflater_;
    const std::uint32_t offered = state.avail_in;
    state.next_out = reinterpret_cast<std::uint8_t*>(into.data() + count);
    state.avail_out = static_cast<std::uint32_t>(into.size() - count);
    if (isal_inflate(&state) != ISAL_DECOMP_OK) {
      return make_error(ErrorKind::damaged, "its compressed data is damaged after byte {}",
                        offset_);
    }
    const std::size_t before = std::exchange(count, into.size() - state.avail_out);
    offset_ += offered - state.avail_in;
    if (state.block_state == ISAL_BLOCK_FINISH) {
      in_stream_ = false;
      // What it has read ahead belongs to the next stream.
      offset_ -= static_cast<std::uint64_t>(state.read_in_length / 8);
    } else if (count == before && offered == state.avail_in) {
      cut_off_ = true;
      break;
    }
  }
  return count;
}

}  // namespace perdure
