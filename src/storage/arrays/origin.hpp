#pragma once

// A note beside an exported array that has another name or type than its region, from which a
// reader gets the region back. Other programs see it as a comment, an attribute or metadata.

#include <optional>
#include <string>

#include "storage/arrays/array_file.hpp"

namespace perdure::arrays {

/// What the note is called in a file, and among the attributes of an array that was just read.
inline constexpr std::string_view origin_key = "perdure.origin";
/// The attributes behind exported_from.
inline constexpr std::string_view origin_region_key = "perdure.origin.region";
inline constexpr std::string_view origin_rank_key = "perdure.origin.rank";

/// Printable ASCII.
std::string origin_note(const RegionInfo& region, std::optional<std::uint32_t> rank);

/// The attributes of an array that has this note, which may be empty or someone else's.
Attributes with_origin(std::string note);

/// Makes regions again of the arrays whose notes fit them, and give them a name of their own.
void restore_origins(ArrayFile& file);

}  // namespace perdure::arrays
