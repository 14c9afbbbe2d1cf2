#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/settings.hpp"
#include "sample_files.hpp"

namespace perdure {

/// Loads settings from a file named run.ini, with an environment of the test's own.
class SettingsTest : public testing::Test {
 protected:
  Result<LoadedSettings> try_load(std::string_view text) {
    sources.file = files.write("run.ini", text);
    sources.environment = environment;
    return load_settings(sources);
  }

  LoadedSettings load(std::string_view text) {
    const Result<LoadedSettings> loaded = try_load(text);
    EXPECT_TRUE(loaded.ok()) << message_of(loaded);
    return loaded.value_or({});
  }

  std::string error_from(std::string_view text) { return message_of(try_load(text)); }

  /// "value (origin)"
  static std::string shown(const LoadedSettings& loaded, std::string_view key) {
    const auto found = std::ranges::find(loaded.origins, key, &SettingOrigin::key);
    return found == loaded.origins.end() ? "" : fmt::format("{} ({})", found->value, found->origin);
  }

  SampleFiles files;
  SettingsSources sources;
  std::vector<std::string> environment;
};

}  // namespace perdure
