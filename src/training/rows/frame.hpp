#pragma once

// All that tables store is in frames: a checked head, a payload, and zeros up to a whole block.

#include <functional>
#include <memory>

#include "base/file_system.hpp"

namespace perdure::tables {

/// Memory that is fit for direct I/O, and is used again, since fresh pages cost more than the rows
/// in them. Copies share it. Thread-safe.
class Buffers {
 public:
  Buffers();
  std::shared_ptr<std::byte> take(std::size_t size) const;

 private:
  struct Spares;
  std::shared_ptr<Spares> spares_;
};

class Frame {
 public:
  static constexpr std::size_t head_bytes = 32;

  Frame(std::size_t payload_bytes, const Buffers& buffers);
  /// A sealed one.
  static Frame of(ByteView payload, std::uint64_t salt);

  /// Fills all of `into`, or fails.
  using ReadAt = std::function<Status(std::uint64_t offset, MutableBytes into)>;
  /// `damaged` unless one with that salt lies whole between `offset` and `end`; `unsupported` if
  /// what lies there says that it has a newer format.
  static Result<Frame> read(const ReadAt& read_at, std::uint64_t offset, std::uint64_t end,
                            std::uint64_t salt, const Buffers& buffers = {});
  static Result<Frame> read(File& file, std::uint64_t offset, std::uint64_t end, std::uint64_t salt,
                            const Buffers& buffers = {});

  MutableBytes payload() const { return {memory_.get() + head_bytes, payload_bytes_}; }
  ByteView unpadded() const { return {memory_.get(), head_bytes + payload_bytes_}; }
  ByteView blocks() const { return {memory_.get(), round_up(unpadded().size(), direct_alignment)}; }

  /// `salt` stands for its place, so that it is sound nowhere else.
  void seal(std::uint64_t salt) const;

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t payload_bytes_;
};

}  // namespace perdure::tables
