#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb record_action();
Verb show_action();
Verb query_action();

}  // namespace perdure::cli
