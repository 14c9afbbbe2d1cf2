#pragma once

// Rows of integers, packed by how they differ from the row before. SQLite takes about a
// microsecond to insert a row, so what there may be millions of is kept in blocks of these.

#include <array>
#include <bit>
#include <cstdint>

#include "base/bytes.hpp"

namespace perdure {

template <std::size_t Columns>
using PackedRow = std::array<std::int64_t, Columns>;

template <std::size_t Columns>
class RowPacker {
 public:
  static_assert(Columns <= 16);

  void add(const PackedRow<Columns>& row) {
    constexpr std::size_t longest = 2 + 10 * Columns;
    if (buffer_.size() < size_ + longest) buffer_.resize(2 * (size_ + longest));
    std::byte* const mask_at = buffer_.data() + size_;
    std::byte* out = mask_at + 2;
    unsigned mask = 0;
    for (std::size_t column = 0; column < Columns; ++column) {
      const std::uint64_t change =
          static_cast<std::uint64_t>(row[column]) - static_cast<std::uint64_t>(previous_[column]);
      if (change == 0) continue;
      mask |= 1U << column;
      std::uint64_t zigzag = (change << 1U) ^ (0 - (change >> 63U));
      for (; zigzag >= 0x80; zigzag >>= 7U) *out++ = static_cast<std::byte>(zigzag | 0x80U);
      *out++ = static_cast<std::byte>(zigzag);
    }
    mask_at[0] = static_cast<std::byte>(mask);
    mask_at[1] = static_cast<std::byte>(mask >> 8U);
    size_ = static_cast<std::size_t>(out - buffer_.data());
    previous_ = row;
    ++rows_;
  }

  std::size_t rows() const { return rows_; }
  ByteView bytes() const { return {buffer_.data(), size_}; }
  void clear() {
    previous_ = {};
    size_ = rows_ = 0;
  }

 private:
  Bytes buffer_;
  std::size_t size_ = 0;
  std::size_t rows_ = 0;
  PackedRow<Columns> previous_{};
};

/// Any bytes are safe to read, though only a checksum can tell whether they are right.
template <std::size_t Columns>
class RowUnpacker {
 public:
  RowUnpacker() = default;
  explicit RowUnpacker(ByteView bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  /// Whether there is another row.
  bool next() {
    if (end_ - at_ < 2) return false;
    unsigned mask = std::to_integer<unsigned>(at_[0]) | std::to_integer<unsigned>(at_[1]) << 8U;
    const std::byte* in = at_ + 2;
    for (mask &= (1U << Columns) - 1; mask != 0; mask &= mask - 1) {
      std::uint64_t zigzag = 0;
      for (unsigned shift = 0; in != end_ && shift < 64; shift += 7) {
        const auto part = std::to_integer<std::uint64_t>(*in++);
        zigzag |= (part & 0x7fU) << shift;
        if (part < 0x80) break;
      }
      std::int64_t& value = row_[std::countr_zero(mask)];
      value = static_cast<std::int64_t>(static_cast<std::uint64_t>(value) +
                                        ((zigzag >> 1U) ^ (0 - (zigzag & 1U))));
    }
    at_ = in;
    return true;
  }

  const PackedRow<Columns>& row() const { return row_; }

 private:
  const std::byte* at_ = nullptr;
  const std::byte* end_ = nullptr;
  PackedRow<Columns> row_{};
};

}  // namespace perdure
