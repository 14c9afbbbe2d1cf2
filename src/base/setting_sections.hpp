#pragma once

#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "base/setting_sources.hpp"
#include "base/settings.hpp"

// The settings that come in named groups: [tier.NAME] and [module.NAME].

namespace perdure {

std::string_view name_of(SectionKind kind);

Status check_section_name(SectionKind kind, std::string_view name, std::string_view origin);

/// "a.so, libb.so" gives the modules a and b.
Result<std::vector<ModuleSettings>> parse_module_list(std::string_view text, std::string_view home);

/// Adds the tiers and modules that `given` describes, in the order of their first mention, with
/// their origins and warnings. A section may add to a module that `loaded` already lists.
Status add_sections(LoadedSettings& loaded, const GivenSettings& given);

}  // namespace perdure
