#pragma once

#include "storage/store/verify.hpp"

namespace perdure {

struct ParityVerdict {
  std::uint64_t files = 0;
  std::uint64_t bytes_read = 0;
  std::vector<Finding> findings;  ///< `rank` is the one that holds the file.
};

/// Checks, as it is stored, the parity that this node sees of a write. Changes nothing, and fails
/// only if a tier can't be searched.
Result<ParityVerdict> verify_parity(const Store& store, const Series& series, const WriteId& write);

}  // namespace perdure
