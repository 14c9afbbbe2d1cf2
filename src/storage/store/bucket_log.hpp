#pragma once

// The event log in a bucket, where nothing can be appended to. Each process has objects of its own,
// which it reads and writes anew with one more line.

#include <string>
#include <string_view>

#include "storage/tiers/tier.hpp"

namespace perdure {

/// Adds to this process's part of the log `name`, in the tier's events_folder. Thread-safe.
Status append_to_bucket_log(Tier& tier, const std::string& name, std::string_view line);

/// The name of the log that a file or object is part of.
std::string_view log_name_of(std::string_view entry);

}  // namespace perdure
