#pragma once

#include <string>
#include <string_view>

#include "output/markup.hpp"

namespace perdure::cli {

/// A page that loads nothing and runs nothing, in the look that all reports share. `style` is
/// further CSS, and `content` starts with the title.
std::string report_page(std::string_view style, const Markup& content);

}  // namespace perdure::cli
