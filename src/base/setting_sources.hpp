#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure {

/// What the user wrote, before any value is interpreted.
struct GivenSettings {
  /// From the strongest source of each known key. The map's keys view the table of keys.
  std::map<std::string_view, SettingOrigin> values;
  std::vector<std::string> warnings;
  std::string home;
};

Result<GivenSettings> gather_settings(const SettingsSources& sources);

}  // namespace perdure
