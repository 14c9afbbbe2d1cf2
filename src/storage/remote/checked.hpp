#pragma once

// What is striped for an object is its bytes and then, if it has several blocks, 8 bytes of the
// hash of each. Its Piece has the hash of that list. So any range can be checked, and all of it
// without fetching the list.

#include "storage/remote/stripes.hpp"

namespace perdure::remote {

inline constexpr std::uint64_t checked_block = 16 * kib;

/// The bytes that each pool holds of an object.
std::uint64_t stored_size(const Piece& piece);

/// Sends an object's bytes to the parts that aren't null.
class PieceWriter {
 public:
  /// It fails once fewer than `least` parts are left.
  PieceWriter(std::uint32_t data, Parts parts, std::size_t least)
      : striping_(Striping::of_objects(data)), parts_(std::move(parts)), least_(least) {}

  Status append(ByteView bytes);
  /// Gives all that it knows of the pieces: their numbers, the size and the hash.
  Result<Piece> finish();

  /// What a pool that holds the whole object still lacks. It lasts as long as the writer and
  /// `last`.
  struct Rest {
    Piece piece;
    std::uint64_t offset = 0;
    ByteView data;
    ByteView trailer;
  };
  /// Appends `last` and finishes, but leaves as much unsent as can go along with a commit.
  Result<Rest> finish_alone(ByteView last);

  const Parts& parts() const { return parts_; }

 private:
  void add_to_sums(ByteView bytes);
  Result<Piece> seal();
  Status queue(ByteView bytes);
  Status send(ByteView bytes);

  const Striping striping_;
  const Parts parts_;
  const std::size_t least_;
  std::uint64_t size_ = 0;
  std::vector<std::uint64_t> sums_;
  Bytes unsummed_;
  Bytes unsent_;  ///< Too little to be worth a round trip yet.
  std::uint64_t sent_ = 0;
};

/// Thread-safe.
class PieceReader {
 public:
  /// `name` is for the warning that a pool has given damaged bytes.
  PieceReader(const Piece& piece, Parts parts, std::string name)
      : piece_(piece), parts_(std::move(parts)), name_(std::move(name)) {}

  /// A range past the end is `damaged`, as is one of which no pool has sound bytes.
  Status read(std::uint64_t offset, MutableBytes into);

 private:
  Status load_sums();
  Status read_blocks(std::uint64_t offset, MutableBytes into);
  Status fetch(std::uint64_t offset, MutableBytes into, const std::function<bool()>& is_sound);

  const Piece piece_;
  const Parts parts_;
  const std::string name_;
  std::atomic<bool> has_warned_ = false;
  std::mutex mutex_;
  std::vector<std::uint64_t> sums_;  ///< Unchanged once it isn't empty.
};

}  // namespace perdure::remote
