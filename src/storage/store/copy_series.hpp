#pragma once

#include <optional>

#include "storage/store/intake.hpp"

namespace perdure {

struct CopyRequest {
  Series series;
  std::optional<std::uint64_t> version;  ///< Unset: all of them.
  bool only_newest = false;
  IntakeOptions options;
};

/// Copies versions to another store, oldest first, holding them against pruning meanwhile. What is
/// wrong with one version goes to `observer`, and the rest are still copied. A series that the
/// destination refuses whole is `exists`. In a dry run, `destination` may be null.
Status copy_series(const Store& source, const Store* destination, const CopyRequest& request,
                   const IntakeObserver& observer);

}  // namespace perdure
