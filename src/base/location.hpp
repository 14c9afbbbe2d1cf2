#pragma once

// A tier's path is a folder, a bucket or a name in pools. Only a pool's has options, after a "?".

#include <string>
#include <string_view>

#include "base/settings.hpp"

namespace perdure {

/// As "pool://a:7500,b:7500/name?parity=1".
inline bool is_pool_url(std::string_view path) { return path.starts_with("pool://"); }

/// Whether it is anything but a folder.
inline bool is_tier_url(std::string_view path) { return is_s3_url(path) || is_pool_url(path); }

/// What tells it from other tiers.
inline std::string_view without_options(std::string_view path) {
  return is_pool_url(path) ? path.substr(0, path.find('?')) : path;
}

/// The last option of a pool's URL, which only path_within adds.
inline constexpr std::string_view folder_option = "folder=";

/// The path of a tier in a folder of another. A longer name in a pool would escape its quota.
inline std::string path_within(const std::string& path, const std::string& folder) {
  if (!is_pool_url(path)) return path + '/' + folder;
  return path + (without_options(path) == path ? '?' : '&') + std::string(folder_option) + folder;
}

}  // namespace perdure
