#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure {

enum class SectionKind : std::uint8_t { tier, module };

/// A key of a tier or module. Its name and key are in lower case, with "_" for "-".
struct SectionEntry {
  SectionKind kind = SectionKind::tier;
  /// Empty for a variable, in which nothing marks the name's end: `key` then starts with it.
  std::string name;
  std::string key;
  std::string value;
  std::string origin;
};

/// What the user wrote, before any value is interpreted.
struct GivenSettings {
  /// From the strongest source of each known key. The map's keys view the table of keys.
  std::map<std::string_view, SettingOrigin> values;
  std::vector<SectionEntry> sections;  ///< From the weakest source to the strongest.
  std::vector<std::string> warnings;
  std::string home;
};

Result<GivenSettings> gather_settings(const SettingsSources& sources);

}  // namespace perdure
