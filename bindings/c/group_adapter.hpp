#pragma once

#include <perdure/group.h>

#include <memory>

#include "checkpoint/client/group.hpp"

namespace perdure {

/// Takes over `callbacks`, all of whose required members are set. Their `release` runs when the
/// group and all its reductions have been destroyed.
std::unique_ptr<Group> adapt_group(const perdure_group& callbacks);

}  // namespace perdure
