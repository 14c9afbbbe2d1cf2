#include "storage/remote/stripes.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/erasure.hpp"

namespace perdure::remote {
namespace {

/// Of each piece in one round, where it passes through a buffer: about what the cache holds.
constexpr std::uint64_t round_bytes = 512 * kib;

bool is_usable_part(const std::shared_ptr<Part>& part) { return part && part->is_usable(); }

/// The same range of several pieces.
class PieceBuffers {
 public:
  PieceBuffers(std::size_t count, std::uint64_t size)
      : size_(size), bytes_(new std::byte[count * size]) {}
  MutableBytes operator[](std::size_t index) const { return {bytes_.get() + index * size_, size_}; }

  /// Works out piece `wanted` from those that are `known`.
  void derive(const std::vector<std::uint32_t>& known, std::uint32_t wanted) const {
    if (std::ranges::find(known, wanted) != known.end()) return;
    std::vector<const std::byte*> sources;
    for (const std::uint32_t index : known) sources.push_back((*this)[index].data());
    const auto weights = erasure_weights(static_cast<std::uint32_t>(known.size()), known, wanted);
    weighted_sum(weights, sources, size_, (*this)[wanted].data());
  }

 private:
  std::uint64_t size_;
  std::unique_ptr<std::byte[]> bytes_;
};

/// Does transfers of any size, in as many steps as the protocol needs.
Status transfer_whole(std::vector<Transfer>& whole) {
  const std::uint64_t size = whole.empty() ? 0 : whole[0].data.size() + whole[0].into.size();
  for (std::uint64_t done = 0; done < size; done += most_data_bytes) {
    const std::uint64_t step = std::min(most_data_bytes, size - done);
    std::vector<Transfer> steps = whole;
    for (Transfer& one : steps) {
      one.offset += done;
      if (!one.data.empty()) one.data = one.data.subspan(done, step);
      if (!one.into.empty()) one.into = one.into.subspan(done, step);
    }
    transfer(steps);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      // A refusal, after which the session goes on.
      if (steps[index].part->is_usable()) PERDURE_TRY(steps[index].outcome);
      whole[index].outcome.also(steps[index].outcome);
    }
  }
  return {};
}

/// Reads a range of `count` pieces, data before parity, and says which.
template <class BufferOf>
Result<std::vector<std::uint32_t>> read_any(std::uint32_t count, const Parts& parts,
                                            std::uint64_t offset, const BufferOf& buffer_of) {
  std::vector<std::uint32_t> known;
  for (std::uint32_t next = 0; known.size() < count;) {
    std::vector<std::uint32_t> asked;
    std::vector<Transfer> reads;
    for (; next < parts.size() && known.size() + asked.size() < count; ++next) {
      if (!is_usable_part(parts[next])) continue;
      asked.push_back(next);
      reads.push_back({parts[next].get(), offset, {}, buffer_of(next)});
    }
    if (known.size() + asked.size() < count) return check_usable(parts, parts.size() + 1).error();
    PERDURE_TRY(transfer_whole(reads));
    for (std::size_t index = 0; index < reads.size(); ++index) {
      if (reads[index].outcome.ok()) known.push_back(asked[index]);
    }
  }
  return known;
}

template <class BytesOf>
Status write_all(const Parts& parts, std::uint64_t offset, const BytesOf& bytes_of_piece) {
  std::vector<Transfer> writes;
  for (std::uint32_t index = 0; index < parts.size(); ++index) {
    if (is_usable_part(parts[index])) {
      writes.push_back({parts[index].get(), offset, bytes_of_piece(index)});
    }
  }
  return transfer_whole(writes);
}

/// Calls `copy(piece, offset in it, offset from start, size)` for each run of a range, whose first
/// unit is at the start of the pieces.
template <class Copy>
void for_each_slice(const Striping& striping, std::uint64_t start, std::uint64_t size,
                    const Copy& copy) {
  const std::uint64_t slice = striping.slice();
  for (std::uint64_t done = 0; done < size;) {
    const std::uint64_t at = start % striping.unit + done;
    const std::uint64_t in_unit = at % striping.unit;
    const std::uint64_t run =
        std::min({slice - in_unit % slice, striping.unit - in_unit, size - done});
    copy(in_unit / slice, at / striping.unit * slice + in_unit % slice, done, run);
    done += run;
  }
}

std::uint64_t round_size(const Striping& striping) {
  return std::max<std::uint64_t>(1, round_bytes / striping.slice()) * striping.unit;
}

}  // namespace

std::size_t count_usable(const Parts& parts) {
  return static_cast<std::size_t>(std::ranges::count_if(parts, is_usable_part));
}

Status check_usable(const Parts& parts, std::size_t least) {
  if (count_usable(parts) >= least) return {};
  Error all{ErrorKind::io};
  for (const auto& part : parts) {
    if (!part || part->is_usable()) continue;
    const Error cause = part->session()->cause();
    if (all.kind != ErrorKind::timeout) all.kind = cause.kind;
    all.message += (all.message.empty() ? "" : "; ") + cause.message;
  }
  if (parts.size() == 1 && !all.message.empty()) return all;
  const std::string count =
      fmt::format("only {} of its {} pools are left", count_usable(parts), parts.size());
  return all.message.empty() ? Error{ErrorKind::io, count} : all.within(count);
}

Status read_stripes(const Striping& striping, const Parts& parts, std::uint64_t offset,
                    MutableBytes into) {
  if (into.empty()) return {};
  if (striping.data == 1) {
    return status_of(read_any(1, parts, offset, [&](std::uint32_t) { return into; }));
  }
  while (!into.empty()) {
    const std::uint64_t lead = offset % striping.unit;
    const std::uint64_t size = std::min<std::uint64_t>(into.size(), round_size(striping) - lead);
    const PieceBuffers pieces(parts.size(), striping.piece_size(lead + size));
    PERDURE_ASSIGN(const auto known,
                   read_any(striping.data, parts, striping.piece_size(offset - lead),
                            [&](std::uint32_t index) { return pieces[index]; }));
    for (std::uint32_t index = 0; index < striping.data; ++index) pieces.derive(known, index);
    for_each_slice(striping, offset, size, [&](auto piece, auto at, auto done, auto run) {
      std::memcpy(&into[done], &pieces[piece][at], run);
    });
    offset += size;
    into = into.subspan(size);
  }
  return {};
}

Status write_stripes(const Striping& striping, const Parts& parts, std::uint64_t offset,
                     ByteView bytes) {
  if (striping.data == 1) return write_all(parts, offset, [&](std::uint32_t) { return bytes; });
  std::vector<std::uint32_t> data(striping.data);
  std::iota(data.begin(), data.end(), 0);
  while (!bytes.empty()) {
    const std::uint64_t size = std::min<std::uint64_t>(bytes.size(), round_size(striping));
    const PieceBuffers pieces(parts.size(), striping.piece_size(size));
    if (size % striping.unit != 0 || striping.unit % striping.data != 0) {
      for (const std::uint32_t index : data) std::memset(pieces[index].data(), 0, pieces[0].size());
    }
    for_each_slice(striping, offset, size, [&](auto piece, auto at, auto done, auto run) {
      std::memcpy(&pieces[piece][at], &bytes[done], run);
    });
    const auto piece_bytes = [&](std::uint32_t index) {
      pieces.derive(data, index);
      return pieces[index];
    };
    PERDURE_TRY(write_all(parts, striping.piece_size(offset), piece_bytes));
    offset += size;
    bytes = bytes.subspan(size);
  }
  return {};
}

Status rebuild_range(const Striping& striping, const Parts& parts, std::uint32_t index,
                     Part& target, std::uint64_t offset, std::uint64_t size) {
  const bool is_copy = striping.data == 1;
  const PieceBuffers pieces(parts.size(), size);
  PERDURE_ASSIGN(const auto known, read_any(striping.data, parts, offset, [&](std::uint32_t at) {
                   return pieces[is_copy ? index : at];
                 }));
  if (!is_copy) pieces.derive(known, index);
  std::vector<Transfer> write{{&target, offset, pieces[index]}};
  PERDURE_TRY(transfer_whole(write));
  return write[0].outcome;
}

Result<std::size_t> read_around_damage(const Striping& striping, const Parts& parts,
                                       std::uint64_t offset, MutableBytes into,
                                       const std::function<bool()>& is_sound) {
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (!is_usable_part(parts[index])) continue;
    Parts others = parts;
    others[index].reset();
    if (read_stripes(striping, others, offset, into).ok() && is_sound()) return index;
  }
  return Error{ErrorKind::damaged, "the bytes fail their checksum, and no pool has sound ones"};
}

}  // namespace perdure::remote
