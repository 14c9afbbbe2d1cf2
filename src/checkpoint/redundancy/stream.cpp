#include "checkpoint/redundancy/stream.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/erasure.hpp"

namespace perdure {

ChunkStream::ChunkStream(std::span<const Chunk> chunks, ReadChunk read, Bytes tail,
                         const Hash& identity)
    : read_(std::move(read)), tail_(std::move(tail)) {
  std::uint64_t size = 0;
  for (const Chunk& chunk : chunks) {
    ends_.push_back(size += chunk.raw_size);
    hashes_.push_back(chunk.raw_hash);
  }
  print_ = {size + tail_.size(), tail_.size(), identity};
}

Status ChunkStream::seek(std::uint64_t offset, std::uint64_t size) {
  if (offset > print_.size || size > print_.size - offset) {
    return Error{ErrorKind::invalid_argument, "a range was asked for that lies past the end"};
  }
  position_ = offset;
  end_ = offset + size;
  return {};
}

Result<ByteView> ChunkStream::next() {
  const auto index =
      static_cast<std::size_t>(std::ranges::upper_bound(ends_, position_) - ends_.begin());
  if (index != loaded_index_) {
    loaded_index_ = SIZE_MAX;
    PERDURE_ASSIGN(loaded_, index < ends_.size() ? read_(index, buffer_) : ByteView(tail_));
    loaded_index_ = index;
  }
  const ByteView rest = loaded_.subspan(position_ - (index == 0 ? 0 : ends_[index - 1]));
  const std::uint64_t size =
      std::min<std::uint64_t>({rest.size(), end_ - position_, default_chunk_size});
  position_ += size;
  return rest.first(size);
}

Hash ChunkStream::hash_of(ByteView last) const {
  const bool is_whole = loaded_index_ < hashes_.size() && last.size() == loaded_.size();
  return is_whole ? hashes_[loaded_index_] : hash_bytes(last);
}

Status WeightedSum::add(Stream& stream, std::uint8_t weight, std::uint64_t offset,
                        std::uint64_t size) {
  culprit_ = terms_.size();
  terms_.push_back({&stream, weight, size});
  return size == 0 ? Status{} : stream.seek(offset, size);
}

Status WeightedSum::read(MutableBytes out) {
  std::vector<std::uint8_t> weights;
  std::vector<const std::byte*> pieces;
  while (!out.empty()) {
    weights.clear();
    pieces.clear();
    std::size_t size = out.size();
    for (culprit_ = 0; culprit_ < terms_.size(); ++culprit_) {
      Term& term = terms_[culprit_];
      if (term.left == 0) continue;
      if (term.in_hand.empty()) {
        PERDURE_ASSIGN(term.in_hand, term.stream->next());
      }
      size = std::min(size, term.in_hand.size());
      weights.push_back(term.weight);
      pieces.push_back(term.in_hand.data());
    }
    if (pieces.empty()) {
      std::memset(out.data(), 0, size);
    } else {
      weighted_sum(weights, pieces, size, out.data());
    }
    for (Term& term : terms_) {
      if (term.left == 0) continue;
      term.left -= size;
      term.in_hand = term.in_hand.subspan(size);
    }
    out = out.subspan(size);
  }
  return {};
}

}  // namespace perdure
