#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "storage/format/parity.hpp"

namespace perdure {

/// The checked bytes of a shard's image, or of a piece of parity. For one thread at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  /// For parity, the size and a hash of what it is parity of.
  virtual const ImagePrint& print() const = 0;
  /// Starts on a range, which must lie inside it.
  virtual Status seek(std::uint64_t offset, std::uint64_t size) = 0;
  /// At least one more byte of that range, which must not have ended. Valid until the next call.
  virtual Result<ByteView> next() = 0;
};

/// A stream over chunks on this node.
class ChunkStream final : public Stream {
 public:
  /// Gives checked raw bytes, which may lie in the buffer.
  using ReadChunk = std::function<Result<ByteView>(std::size_t index, Bytes& buffer)>;

  /// `tail` follows the chunks.
  ChunkStream(std::span<const Chunk> chunks, ReadChunk read, Bytes tail, const Hash& identity);

  const ImagePrint& print() const override { return print_; }
  Status seek(std::uint64_t offset, std::uint64_t size) override;
  Result<ByteView> next() override;
  /// The hash of what next has just returned. That of a whole chunk is known already.
  Hash hash_of(ByteView last) const;

 private:
  std::vector<std::uint64_t> ends_;  ///< Of the chunks.
  std::vector<Hash> hashes_;
  ReadChunk read_;
  Bytes tail_;
  ImagePrint print_;
  std::uint64_t position_ = 0;
  std::uint64_t end_ = 0;
  std::size_t loaded_index_ = SIZE_MAX;
  ByteView loaded_;
  Bytes buffer_;
};

/// A weighted sum of ranges of streams, each padded with zeros.
class WeightedSum {
 public:
  /// The stream must outlive this.
  Status add(Stream& stream, std::uint8_t weight, std::uint64_t offset, std::uint64_t size);
  /// Fills `out` with the next bytes of the sum.
  Status read(MutableBytes out);
  /// After read has failed: which stream did, in the order added.
  std::size_t culprit() const { return culprit_; }

 private:
  struct Term {
    Stream* stream;
    std::uint8_t weight;
    std::uint64_t left;  ///< With what is in hand.
    ByteView in_hand;
  };

  std::vector<Term> terms_;
  std::size_t culprit_ = 0;
};

}  // namespace perdure
