#pragma once

// The store that `copy` and `import` write to, and the options that they share.

#include <optional>

#include "storage/store/intake.hpp"
#include "store_arguments.hpp"

namespace perdure::cli {

inline constexpr Parameter quick_flag{"--quick", Arity::flag,
                                      "Don't read versions again that are already there"};
inline constexpr Parameter part_size_option{
    "--part-size", Arity::optional,
    "The most of a shard that an interruption loses (default: 256MiB)", "SIZE"};
inline constexpr std::string_view supersede_name = "--supersede";

Result<IntakeOptions> intake_options(const Arguments& arguments);

/// The settings of the store that `arguments` name. Prints their warnings.
Result<Settings> receiving_settings(const Arguments& arguments);

/// Creates the store if need be, except in a dry run, which then gets none.
Result<std::optional<Store>> open_receiving_store(const Settings& settings, bool dry_run);

}  // namespace perdure::cli
