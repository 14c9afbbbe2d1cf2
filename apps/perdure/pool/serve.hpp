#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb serve_pool_action();

}  // namespace perdure::cli
