#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure {

enum class Reduce : std::uint8_t { minimum, bitwise_and };

/// A reduction in progress. Destroying one that hasn't finished must not block.
class Reduction {
 public:
  virtual ~Reduction() = default;
  /// Whether it has finished. With `block`, it has on return.
  virtual Result<bool> poll(bool block) = 0;
  /// Valid once it has finished.
  virtual std::span<const std::uint64_t> values() const = 0;
};

struct Neighbours {
  std::uint32_t rank = 0;  ///< Among the neighbours.
  std::uint32_t size = 1;
};

/// The application's ranks. Every rank makes the same calls in the same order, always from a
/// thread of the application.
class Group {
 public:
  virtual ~Group() = default;

  virtual std::uint32_t rank() const = 0;
  virtual std::uint32_t size() const = 0;
  /// Starts reducing `values`, which it copies, element by element over all ranks.
  virtual Result<std::unique_ptr<Reduction>> start_reduce(std::span<const std::uint64_t> values,
                                                          Reduce operation) = 0;
  virtual Status broadcast(MutableBytes bytes, std::uint32_t root) = 0;
  /// The ranks on this rank's host that pass the same `key`.
  virtual Result<Neighbours> neighbours(std::uint64_t key) = 0;

  /// Rank 0 gets each rank's bytes in `all`, one after another. It alone passes that and `sizes`.
  virtual Status gather_sized(ByteView mine, MutableBytes all,
                              std::span<const std::size_t> sizes) = 0;
  /// The reverse.
  virtual Status scatter_sized(MutableBytes mine, ByteView all,
                               std::span<const std::size_t> sizes) = 0;

  /// On rank 0, each rank's bytes; on the others, nothing. They may total up to 2 GiB.
  Result<std::vector<Bytes>> gather(ByteView mine);
  /// Each rank gets its part of rank 0's `parts`. The others' aren't looked at.
  Result<Bytes> scatter(const std::vector<Bytes>& parts);
  /// A blocking reduction, in place.
  Status reduce(std::span<std::uint64_t> values, Reduce operation);
  /// Broadcasts bytes whose length only `root` knows.
  Status share(Bytes& bytes, std::uint32_t root);
  /// Success if all ranks pass success; else, on every rank, the error of the lowest that didn't.
  Status agree(const Status& mine);
};

/// A group of one process.
std::unique_ptr<Group> make_solo_group();

}  // namespace perdure
