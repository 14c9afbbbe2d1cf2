#pragma once

#include <memory>
#include <string>

#include "base/result.hpp"

namespace perdure::tables {

/// Locks a file, which it makes if `creates`, while the result lives. `busy` if another has. The
/// child of a fork doesn't hold it, so a data loader's workers don't keep a restarted job out.
Result<std::shared_ptr<void>> lock_for_writing(const std::string& path, bool creates);

}  // namespace perdure::tables
