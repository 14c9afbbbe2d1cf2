#pragma once

#include <span>
#include <string>

#include "analysis/profile/profile.hpp"

namespace perdure {

struct NamedProfile {
  std::string name;
  Profile profile;
};

/// The files that more than one of the jobs read or wrote, by path, the most read first.
Result<Answer> find_shared_files(std::span<NamedProfile> jobs, std::size_t most_rows);

}  // namespace perdure
