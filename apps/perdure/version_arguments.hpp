#pragma once

// From NAME[@VERSION] to writes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "output/json.hpp"
#include "storage/store/catalogue.hpp"
#include "store_arguments.hpp"

namespace perdure::cli {

inline constexpr Parameter series_filter{"NAME", Arity::optional, "Only this series"};
inline constexpr Parameter version_argument{
    "NAME[@VERSION]", Arity::required, "A version, such as heat@40; without a number, the newest"};

struct VersionName {
  Series series;
  std::optional<std::uint64_t> version;
};

Result<VersionName> parse_version_name(std::string_view text);
/// Refuses a version.
Result<Series> parse_series_alone(std::string_view text);

/// "heat@40"
std::string label(const Series& series, const WriteId& write);
std::string_view state_name(WriteState state);

/// The fields that name a write in JSON output, followed by `more`.
Json::Object write_fields(const Series& series, const WriteId& write, Json::Object more = {});

/// The series that `series_filter` names, which must exist, or else all of them.
Result<std::vector<Series>> chosen_series(const OpenedStore& opened, const Arguments& arguments);

/// Whether a verb needs every shard, or can do with a write that is partly on other nodes.
enum class Reach : std::uint8_t { all_shards, some_shards };

/// The last complete write that `name` fits. The error says what there is instead.
Result<CatalogueEntry> find_complete(const OpenedStore& opened, const VersionName& name,
                                     Reach reach = Reach::all_shards);

/// Says that the store lacks that series or version, and what it has.
[[nodiscard]] Error no_such_version(const OpenedStore& opened, const VersionName& name);

}  // namespace perdure::cli
