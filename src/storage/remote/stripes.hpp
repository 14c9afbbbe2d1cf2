#pragma once

#include "storage/remote/part.hpp"

namespace perdure::remote {

/// How bytes are spread over pools. Each `unit` is cut into `data` slices, of which the last is
/// padded with zeros, and piece N holds slice N of every unit. The further pieces hold rows of
/// parity from kernels/erasure.hpp. With one data piece, all pieces are plain copies.
struct Striping {
  std::uint32_t data = 1;
  std::uint64_t unit = 1;

  static Striping of_objects(std::uint32_t data) { return {data, data == 1 ? 1 : data * 4 * kib}; }

  std::uint64_t slice() const { return (unit + data - 1) / data; }
  std::uint64_t piece_size(std::uint64_t size) const { return (size + unit - 1) / unit * slice(); }
};

/// By the number of their piece. One that is missing is null.
using Parts = std::vector<std::shared_ptr<Part>>;

/// Any range. It turns to parity for the parts that fail.
Status read_stripes(const Striping& striping, const Parts& parts, std::uint64_t offset,
                    MutableBytes into);

/// `offset` is at the start of a unit, and the last one is padded. A part that fails is left behind
/// with its session, which has then ended, so the caller counts what is left. A pool's refusal is
/// an error.
Status write_stripes(const Striping& striping, const Parts& parts, std::uint64_t offset,
                     ByteView bytes);

/// Works out a range of piece `index` from `parts`, and writes it to `target`.
Status rebuild_range(const Striping& striping, const Parts& parts, std::uint32_t index,
                     Part& target, std::uint64_t offset, std::uint64_t size);

/// Reads again without each part in turn, until `is_sound`. Gives the one that had to be left out.
Result<std::size_t> read_around_damage(const Striping& striping, const Parts& parts,
                                       std::uint64_t offset, MutableBytes into,
                                       const std::function<bool()>& is_sound);

std::size_t count_usable(const Parts& parts);
/// Fails, with the causes, unless `least` are usable.
Status check_usable(const Parts& parts, std::size_t least);

}  // namespace perdure::remote
