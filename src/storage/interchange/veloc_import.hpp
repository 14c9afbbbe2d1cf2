#pragma once

#include "storage/interchange/veloc_folder.hpp"
#include "storage/store/intake.hpp"

namespace perdure {

struct ImportRequest {
  std::string name;                      ///< What the series is to be called in the store.
  std::optional<std::uint64_t> version;  ///< Unset: all of them.
  std::optional<std::uint32_t> ranks;    ///< Unset: as many as any version shows.
  bool is_independent = false;           ///< The ids are those of VELOC_Init_single.
  IntakeOptions options;
};

/// Takes VeloC's versions into a store, in the order of their numbers and before all that jobs have
/// written there. What is wrong with one version goes to `observer`, and the rest are still taken.
/// A series whose ids could mean several things is `invalid_argument`. In a dry run, the files are
/// still checked, and `store` may be null.
Status import_series(const VelocFolder& folder, const VelocSeries& series, const Store* store,
                     const ImportRequest& request, const IntakeObserver& observer);

}  // namespace perdure
