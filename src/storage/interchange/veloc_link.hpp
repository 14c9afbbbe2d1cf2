#pragma once

// In file mode, VeloC keeps only a symbolic link to the application's own file.

#include "storage/interchange/veloc_layout.hpp"

namespace perdure {

/// The application's file that one of VeloC's names stands for, if it is such a link. A link to a
/// file of the same name, as `cp -s` makes, is not.
std::optional<std::string> routed_original(const VelocFolder& folder, const VelocName& name);

/// `damaged` if there are signs that `original` no longer holds that version. It is for a file
/// without a checksum.
Status check_not_overwritten(const VelocFolder& folder, const VelocLayout& layout, std::uint32_t id,
                             const std::string& original);

}  // namespace perdure
