#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure {

/// Settings while they are being read.
struct SettingsDraft {
  Settings settings;
  std::string home;  ///< What "~" stands for.
  bool threaded = false;
  /// What the user should know about the value just applied; it follows the key's name.
  std::string remark;
};

struct SettingKey {
  std::string_view name;
  std::string_view default_value;
  /// An error says what is wrong with the value; the caller adds the key and origin.
  Status (*apply)(SettingsDraft& draft, std::string_view value);
  /// For a path, where `apply` puts it.
  std::string Settings::*path = nullptr;
};

std::span<const SettingKey> setting_keys();

/// Null if there is no such key.
const SettingKey* find_setting_key(std::string_view name);

std::string_view nearest_setting_key(std::string_view name);

}  // namespace perdure
