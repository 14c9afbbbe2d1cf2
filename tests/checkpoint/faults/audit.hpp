#pragma once

// The guarantees, as expectations about a site.

#include "site.hpp"

namespace perdure {

/// Each version on the lowest tier is whole, and each that was promised to be there still is,
/// unless retention allows otherwise. Changes nothing.
void expect_promises_kept(Site& site);

/// The job restored the newest promised write or a later one, or else said why not. `promised` is
/// the history from before the job.
void expect_right_restore(const JobReport& report, const std::vector<Written>& promised);

/// The job's errors name the tier, path and cause, and it was told of a shard or commit record
/// that couldn't be written.
void expect_failure_reported(const JobReport& report, const FileCall& call, int error);

/// An undisturbed job restores, checkpoints without a complaint, and leaves nothing behind but
/// what retention keeps.
void expect_full_recovery(Site& site);

}  // namespace perdure
