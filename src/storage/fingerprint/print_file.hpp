#pragma once

// A file of fingerprints: those of a pack's shards in a store, or all that `perdure fingerprint -o`
// took. Writing and reading take memory that doesn't grow with a region's size.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "storage/fingerprint/piece_print.hpp"
#include "storage/format/names.hpp"
#include "storage/tiers/tier.hpp"

namespace perdure {

inline constexpr std::string_view print_magic = "PRDRFING";

namespace print_attribute {
/// The names of a file's arrays that couldn't be fingerprinted, one a line.
inline constexpr std::string_view foreign = "foreign";
}  // namespace print_attribute

/// The fingerprints of one shard. Every byte that it hands out is checked. Thread-safe.
class ShardPrints {
 public:
  virtual ~ShardPrints() = default;

  virtual const Tolerance& tolerance() const = 0;  ///< That the grid was fitted to.
  virtual const Grid& grid() const = 0;
  /// With the types that they were given for this.
  virtual const std::vector<RegionInfo>& regions() const = 0;
  /// Cheap for pieces near those just asked for.
  virtual Result<PiecePrint> print(std::size_t region, std::uint64_t piece) = 0;
  /// They lie in `buffer`.
  virtual Result<ByteView> residues(std::size_t region, std::uint64_t piece, Bytes& buffer) = 0;
};

class PrintFile {
 public:
  /// Reads the list of shards. `path` is for messages.
  static Result<std::unique_ptr<PrintFile>> open(std::shared_ptr<ObjectReader> file,
                                                 std::string path);
  virtual ~PrintFile() = default;

  virtual const Tolerance& tolerance() const = 0;
  virtual const Attributes& attributes() const = 0;
  /// Those of a file of arrays are one shard, of a series with no name.
  virtual const std::vector<ShardId>& shards() const = 0;
  /// It keeps the file open. Thread-safe.
  virtual Result<std::unique_ptr<ShardPrints>> open_shard(std::size_t index) const = 0;
};

/// Reads and checks all of it.
Status check_prints(const PrintFile& file);

/// Writes and commits the same fingerprints, as those of a write whose attempt has another
/// generation. It checks only the index, so check the copy.
Status copy_prints(ObjectReader& from, std::string_view path, std::uint64_t generation,
                   ObjectWriter& to);

/// A shard that is to be fingerprinted.
struct PrintSource {
  struct Piece {
    ByteView bytes;
    std::optional<Hash> hash;  ///< If it is known.
  };

  ShardId shard;
  std::vector<RegionInfo> regions;
  /// Called from several threads, roughly in order. The bytes lie in `buffer` or stay where they
  /// are.
  std::function<Result<Piece>(std::size_t region, std::uint64_t piece, Bytes& buffer)> read;
};

class PrintWriter {
 public:
  static std::unique_ptr<PrintWriter> begin(std::unique_ptr<ObjectWriter> file,
                                            const Tolerance& tolerance, std::size_t threads);
  virtual ~PrintWriter() = default;

  /// `on_progress` gets the bytes read since its last call, in the caller's thread.
  virtual Status add(const PrintSource& source,
                     const std::function<void(std::uint64_t)>& on_progress = {}) = 0;
  /// Commits the file, and returns its size.
  virtual Result<std::uint64_t> finish(const Attributes& attributes = {}) = 0;
};

}  // namespace perdure
