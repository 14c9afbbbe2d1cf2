#include "storage/remote/checked.hpp"

#include <algorithm>
#include <cstring>

#include "base/log.hpp"

namespace perdure::remote {
namespace {

constexpr std::uint64_t least_sent_bytes = 256 * kib;
constexpr std::uint64_t checked_round = mib;

std::uint64_t listed_blocks(std::uint64_t size) {
  return size <= checked_block ? 0 : round_up(size, checked_block) / checked_block;
}

void sum_blocks(ByteView bytes, std::vector<std::uint64_t>& sums) {
  for (std::size_t at = 0; at < bytes.size(); at += checked_block) {
    sums.push_back(hash_bytes(bytes.subspan(at, std::min(checked_block, bytes.size() - at))).low);
  }
}

Hash hash_of_sums(const std::vector<std::uint64_t>& sums) {
  return hash_bytes(std::as_bytes(std::span(sums)));
}

/// Moves as many of `bytes` to `held` as bring that to a multiple of `unit`. Says whether they did.
bool top_up(Bytes& held, ByteView& bytes, std::uint64_t unit) {
  const ByteView taken =
      bytes.first(std::min<std::size_t>(bytes.size(), round_up(held.size(), unit) - held.size()));
  held.insert(held.end(), taken.begin(), taken.end());
  bytes = bytes.subspan(taken.size());
  return held.size() % unit == 0;
}

/// Leaves the end of `bytes` that is no whole unit in `held`, and gives the rest.
ByteView hold_remainder(Bytes& held, ByteView bytes, std::uint64_t unit) {
  const ByteView rest = bytes.last(bytes.size() % unit);
  held.assign(rest.begin(), rest.end());
  return bytes.first(bytes.size() - rest.size());
}

}  // namespace

std::uint64_t stored_size(const Piece& piece) {
  return Striping::of_objects(piece.data)
      .piece_size(piece.size + listed_blocks(piece.size) * sizeof(std::uint64_t));
}

void PieceWriter::add_to_sums(ByteView bytes) {
  if (!top_up(unsummed_, bytes, checked_block)) return;
  sum_blocks(unsummed_, sums_);
  sum_blocks(hold_remainder(unsummed_, bytes, checked_block), sums_);
}

Status PieceWriter::send(ByteView bytes) {
  if (bytes.empty()) return {};
  PERDURE_TRY(write_stripes(striping_, parts_, std::exchange(sent_, sent_ + bytes.size()), bytes));
  return check_usable(parts_, least_);
}

Status PieceWriter::queue(ByteView bytes) {
  if (unsent_.size() + bytes.size() < least_sent_bytes) {
    unsent_.insert(unsent_.end(), bytes.begin(), bytes.end());
    return {};
  }
  if (!top_up(unsent_, bytes, striping_.unit)) return {};
  PERDURE_TRY(send(unsent_));
  return send(hold_remainder(unsent_, bytes, striping_.unit));
}

Status PieceWriter::append(ByteView bytes) {
  size_ += bytes.size();
  add_to_sums(bytes);
  return queue(bytes);
}

Result<Piece> PieceWriter::seal() {
  sum_blocks(unsummed_, sums_);
  PERDURE_TRY(queue(std::as_bytes(std::span(sums_).first(listed_blocks(size_)))));
  return Piece{.data = striping_.data,
               .total = static_cast<std::uint32_t>(parts_.size()),
               .size = size_,
               .hash = hash_of_sums(sums_)};
}

Result<Piece> PieceWriter::finish() {
  PERDURE_ASSIGN(const Piece piece, seal());
  PERDURE_TRY(send(unsent_));
  return piece;
}

Result<PieceWriter::Rest> PieceWriter::finish_alone(ByteView last) {
  if (size_ == 0 && last.size() <= most_data_bytes) {
    size_ = last.size();
    add_to_sums(last);
    PERDURE_ASSIGN(const Piece piece, seal());
    return Rest{piece, 0, last, unsent_};
  }
  PERDURE_TRY(append(last));
  PERDURE_ASSIGN(const Piece piece, seal());
  return Rest{piece, sent_, unsent_};
}

Status PieceReader::fetch(std::uint64_t offset, MutableBytes into,
                          const std::function<bool()>& is_sound) {
  const Striping striping = Striping::of_objects(piece_.data);
  PERDURE_TRY(read_stripes(striping, parts_, offset, into));
  if (is_sound()) return {};
  PERDURE_ASSIGN(const std::size_t culprit,
                 read_around_damage(striping, parts_, offset, into, is_sound));
  if (!has_warned_.exchange(true)) {
    warn(fmt::format("pool {} has given damaged bytes for {}, which were read from the others",
                     parts_[culprit]->session()->address(), name_));
  }
  return {};
}

Status PieceReader::load_sums() {
  const std::lock_guard lock(mutex_);
  if (!sums_.empty()) return {};
  std::vector<std::uint64_t> sums(listed_blocks(piece_.size));
  PERDURE_TRY(fetch(piece_.size, std::as_writable_bytes(std::span(sums)),
                    [&] { return hash_of_sums(sums) == piece_.hash; }));
  sums_ = std::move(sums);
  return {};
}

Status PieceReader::read_blocks(std::uint64_t offset, MutableBytes into) {
  const bool is_all = into.size() == piece_.size;
  if (!is_all) PERDURE_TRY(load_sums());
  return fetch(offset, into, [&] {
    std::vector<std::uint64_t> sums;
    sum_blocks(into, sums);
    if (is_all) return hash_of_sums(sums) == piece_.hash;
    return std::ranges::equal(sums, std::span(sums_).subspan(offset / checked_block, sums.size()));
  });
}

Status PieceReader::read(std::uint64_t offset, MutableBytes into) {
  if (offset > piece_.size || into.size() > piece_.size - offset) {
    return make_error(ErrorKind::damaged, "it has {} bytes, and {} at {} are asked for",
                      piece_.size, into.size(), offset);
  }
  // In rounds, each of which is still in the cache when it is checked.
  while (!into.empty()) {
    const std::uint64_t start = round_down(offset, checked_block);
    const std::uint64_t size = std::min<std::uint64_t>(into.size(), start + checked_round - offset);
    const std::uint64_t covered =
        std::min(round_up(offset + size, checked_block), piece_.size) - start;
    if (covered == size) {
      PERDURE_TRY(read_blocks(start, into.first(size)));
    } else {
      const auto blocks = std::make_unique_for_overwrite<std::byte[]>(covered);
      PERDURE_TRY(read_blocks(start, {blocks.get(), covered}));
      std::memcpy(into.data(), &blocks[offset - start], size);
    }
    offset += size;
    into = into.subspan(size);
  }
  return {};
}

}  // namespace perdure::remote
