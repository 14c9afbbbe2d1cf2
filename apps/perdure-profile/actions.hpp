#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb record_action();

}  // namespace perdure::cli
