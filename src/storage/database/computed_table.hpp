#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perdure {

/// A read-only table of integers whose rows come from code, as SQL asks for them.
struct ComputedTable {
  /// A query wants no row whose value in a column is outside this, both ends included.
  struct Range {
    std::int64_t least = std::numeric_limits<std::int64_t>::min();
    std::int64_t most = std::numeric_limits<std::int64_t>::max();
  };

  class Rows {
   public:
    virtual ~Rows() = default;
    /// A value for each column, valid until the next call. Null after the last row.
    virtual Result<const std::int64_t*> next() = 0;
  };

  std::string name;
  std::vector<std::string> columns;
  /// Gets a range for each column, and may give rows outside them too.
  std::function<Result<std::unique_ptr<Rows>>(std::span<const Range>)> scan;
};

}  // namespace perdure
