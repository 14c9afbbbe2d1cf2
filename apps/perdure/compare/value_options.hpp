#pragma once

// From --atol, --rtol and --dtype to what values mean.

#include <string>
#include <string_view>

#include "storage/fingerprint/grid.hpp"
#include "storage/format/typing.hpp"
#include "verb.hpp"

namespace perdure::cli {

inline constexpr Parameter atol_option{"--atol", Arity::optional,
                                       "Absolute tolerance for floats (default: 0)", "X"};
inline constexpr Parameter rtol_option{"--rtol", Arity::optional,
                                       "Tolerance relative to the larger value (default: 0)", "X"};
inline constexpr Parameter dtype_option{
    "--dtype", Arity::repeated,
    "The type of raw files and untyped regions: float64, float64be or REGION=int32", "TYPE"};

/// Each part is finite and not negative, and 0 unless it was given.
Result<Tolerance> parse_tolerance(const Arguments& arguments);

/// What --dtype says.
struct GivenTypes {
  Typing typing;                   ///< A raw file's type is `typing.usual`.
  bool raw_is_big_endian = false;  ///< That type was spelled as in "float64be".

  /// Adds a list such as "float64be, 3=int32".
  Status add(std::string_view text);
  /// A raw file's type as `add` takes it, or "".
  std::string raw_type_text() const;
};

Result<GivenTypes> parse_types(const Arguments& arguments);

}  // namespace perdure::cli
