#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb serve_action();
std::vector<Verb> stack_actions();
std::vector<Verb> operator_actions();
std::vector<Verb> state_actions();
Verb simulate_action();
Verb attend_action();

}  // namespace perdure::cli
