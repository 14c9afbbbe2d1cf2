#pragma once

// What a traced call does, judging by its name.

#include <optional>
#include <string_view>

#include "analysis/events/event.hpp"

namespace perdure {

/// `category` is a layer's name in any case. Failing that, only MPI's calls are recognised.
Layer layer_of_call(std::string_view category, std::string_view name);

Effect effect_of_call(Layer layer, std::string_view name);

/// The inverse of name_of.
std::optional<Effect> effect_named(std::string_view name);

}  // namespace perdure
