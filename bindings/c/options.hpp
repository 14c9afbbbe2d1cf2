#pragma once

#include <cstdint>
#include <optional>

#include "base/settings.hpp"

struct perdure_options {
  perdure::SettingsSources sources;
  std::optional<std::uint32_t> owner;
};
