#pragma once

// From an argument to one run's history: a store, a file of fingerprints or a file of arrays.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "analysis/compare/compare.hpp"
#include "compare/value_options.hpp"
#include "storage/arrays/array_file.hpp"
#include "store_arguments.hpp"

namespace perdure::cli {

/// Attributes of a file of fingerprints. Where its data is: a URL, or a path from its own folder.
inline constexpr std::string_view source_attribute = "source";
/// The type of that data, if it is a raw file: see GivenTypes::raw_type_text.
inline constexpr std::string_view dtype_attribute = "dtype";

inline constexpr Parameter versions_argument{"NAME[@VERSIONS]", Arity::optional,
                                             "Only these, as in heat, heat@40, heat@10-50 or @10-"};

struct Side {
  std::string argument;  ///< As the user gave it.
  /// Exactly one of these three is set.
  std::shared_ptr<const OpenedStore> opened;
  std::optional<ArrayFile> arrays;
  std::shared_ptr<const PrintFile> prints;

  GivenTypes types;  ///< What --dtype says, on top of a store's setting `dtype`.
  std::unique_ptr<analysis::History> history;
  analysis::VersionChoice choice;  ///< All, until `choose`.

  /// False for a file of arrays, and for its fingerprints.
  bool has_versions() const;
  /// Sets `choice` from NAME[@VERSIONS]. An error if there is no such series.
  Status choose(std::string_view text);
};

/// Takes --dtype, --scratch and --set from `arguments`. All that is read, now or later, counts
/// towards `meter`, which may be null.
Result<Side> open_side(const std::string& argument, const Arguments& arguments,
                       const ReadMeter& meter);

}  // namespace perdure::cli
