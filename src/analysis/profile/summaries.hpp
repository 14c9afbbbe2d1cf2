#pragma once

#include "storage/database/database.hpp"

namespace perdure {

/// Stores the answers to the usual questions, each in the order in which it is shown, so that
/// asking reads only the rows that are wanted. All other tables must be complete.
Status write_summaries(Database& index);

}  // namespace perdure
