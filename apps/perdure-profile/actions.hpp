#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb record_action();
Verb show_action();
Verb query_action();
Verb compare_action();
Verb export_action();

std::vector<Verb> stagger_actions();

}  // namespace perdure::cli
