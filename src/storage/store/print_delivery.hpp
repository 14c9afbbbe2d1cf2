#pragma once

#include "storage/store/intake.hpp"
#include "storage/store/prints.hpp"

namespace perdure {

/// Copies a write's fingerprints to another store, where its attempt has that generation, unless
/// that has sound ones. They are checked before and after. An error is the destination's, which may
/// be null in a dry run.
Result<Arrival> deliver_prints(const Store& source, const Series& series,
                               const PrintedWrite& printed, const Store* destination,
                               std::uint64_t generation, const IntakeOptions& options);

}  // namespace perdure
