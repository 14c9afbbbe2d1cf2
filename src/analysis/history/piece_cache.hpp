#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure::analysis {

/// One user's view of the pieces that the process has read lately. All views share one bound on
/// memory, which is freed with the last of them. Thread-safe.
class PieceCache {
 public:
  using Load = std::function<Status(Bytes& into)>;

  PieceCache();

  /// Calls `load` unless the piece is there, or another thread is loading it.
  Result<std::shared_ptr<const Bytes>> get(std::size_t part, std::uint64_t piece, const Load& load);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::uint64_t user_;
};

}  // namespace perdure::analysis
