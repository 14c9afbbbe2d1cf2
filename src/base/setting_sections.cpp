#include "base/setting_sections.hpp"

#include <algorithm>
#include <array>

#include "base/location.hpp"
#include "base/setting_keys.hpp"
#include "base/setting_values.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

constexpr std::size_t longest_name = 64;
constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyz0123456789_";

/// The path comes first, since the default of `shared` depends on it.
constexpr std::array<std::string_view, 5> tier_keys = {"path", "capacity", "bandwidth", "shared",
                                                       "keep"};

struct Section {
  std::string name;
  std::string origin;
  std::vector<SettingOrigin> values;  ///< From the strongest source of each key.
};

/// A variable such as PERDURE_MODULE_A_KEY_PATH is the option key_path of a, if there is such a
/// module, and otherwise the path of a_key. So `names` grows by the shortest paths first.
void add_names_of_variables(std::vector<std::string>& names,
                            const std::vector<SectionEntry>& entries) {
  std::vector<std::string> candidates;
  for (const SectionEntry& entry : entries) {
    if (!entry.name.empty()) {
      names.push_back(entry.name);
    } else if (entry.key.ends_with("_path")) {
      candidates.push_back(entry.key.substr(0, entry.key.rfind('_')));
    }
  }
  std::ranges::sort(candidates);
  for (const std::string& candidate : candidates) {
    const auto owns = [&](const std::string& name) { return candidate.starts_with(name + '_'); };
    if (std::ranges::none_of(names, owns)) names.push_back(candidate);
  }
}

/// Where the name ends in a variable's "name_key".
std::size_t end_of_name(const SectionEntry& entry, const std::vector<std::string>& names) {
  std::size_t longest = 0;
  for (const std::string& name : names) {
    if (entry.key.starts_with(name + '_')) longest = std::max(longest, name.size());
  }
  // No key of a tier has "_" in it.
  return entry.kind == SectionKind::module && longest > 0 ? longest : entry.key.rfind('_');
}

Result<std::vector<Section>> collect(SectionKind kind, const GivenSettings& given,
                                     LoadedSettings& loaded) {
  std::vector<SectionEntry> entries = given.sections;
  std::erase_if(entries, [&](const SectionEntry& entry) { return entry.kind != kind; });
  std::vector<std::string> names;
  for (const ModuleSettings& module : loaded.settings.modules) names.push_back(module.name);
  add_names_of_variables(names, entries);

  std::vector<Section> sections;
  for (SectionEntry& entry : entries) {
    if (entry.name.empty()) {
      const std::size_t end = end_of_name(entry, names);
      if (end == std::string::npos) {
        loaded.warnings.push_back(fmt::format(
            "unknown variable {} is ignored; the nearest known one is PERDURE_{}_NAME_PATH",
            entry.origin, upper_case(name_of(kind))));
        continue;
      }
      entry.name = entry.key.substr(0, end);
      entry.key.erase(0, end + 1);
    }
    PERDURE_TRY(check_section_name(kind, entry.name, entry.origin));
    auto section = std::ranges::find(sections, entry.name, &Section::name);
    if (section == sections.end()) section = sections.insert(section, {entry.name, entry.origin});
    std::erase_if(section->values, [&](const auto& weaker) { return weaker.key == entry.key; });
    section->values.push_back({entry.key, entry.value, entry.origin});
  }
  return sections;
}

const SettingOrigin* find_value(const Section& section, std::string_view key) {
  const auto found = std::ranges::find(section.values, key, &SettingOrigin::key);
  return found == section.values.end() ? nullptr : &*found;
}

bool is_off(const SettingOrigin& path) { return is_word(path.value, {"", "none", "off"}); }

Error lacks_path(SectionKind kind, const Section& section) {
  return make_error(ErrorKind::invalid_argument,
                    "{0}: the {1} {2} has no path; set path in [{1}.{2}], or PERDURE_{3}_{4}_PATH",
                    section.origin, name_of(kind), section.name, upper_case(name_of(kind)),
                    upper_case(section.name));
}

/// Gives what the user should know about the value; usually nothing.
Result<std::string> set_tier_key(TierSettings& tier, SettingOrigin& chosen, std::string_view home) {
  if (chosen.key == "path") {
    PERDURE_ASSIGN(tier.path, parse_location(chosen.value, home));
    return remark_on_path(std::exchange(chosen.value, tier.path), tier.path);
  }
  if (chosen.key == "capacity") {
    PERDURE_ASSIGN(tier.capacity, parse_size_limit(chosen.value));
  } else if (chosen.key == "bandwidth") {
    PERDURE_ASSIGN(tier.bandwidth, parse_rate_limit(chosen.value));
  } else if (chosen.key == "shared") {
    PERDURE_ASSIGN(tier.shared, parse_switch(chosen.value));
    if (is_tier_url(tier.path) && !std::exchange(tier.shared, true)) {
      chosen.value = "true";
      return "is taken as true, since all nodes see a bucket or a pool";
    }
  } else if (!is_word(chosen.value, {"none", "off"})) {
    PERDURE_ASSIGN(tier.keep, parse_version_count(chosen.value));
    if (is_word(chosen.value, {"0"})) return "= 0 keeps all versions; write all, or none";
  }
  return "";
}

void warn_of_unknown_tier_keys(LoadedSettings& loaded, const Section& section) {
  for (const auto& [key, value, origin] : section.values) {
    if (std::ranges::count(tier_keys, key) != 0) continue;
    loaded.warnings.push_back(fmt::format(
        "{}: unknown setting {} of the tier {} is ignored; {}", origin, in_quotes(key),
        section.name,
        find_setting_key(key) != nullptr
            ? "it goes before any section, or in [perdure]"
            : fmt::format("the nearest known one is {}", nearest_word(key, tier_keys))));
  }
}

Status add_tier(LoadedSettings& loaded, const Section& section, std::string_view home) {
  warn_of_unknown_tier_keys(loaded, section);
  const SettingOrigin* path = find_value(section, "path");
  if (path == nullptr) return lacks_path(SectionKind::tier, section);
  if (is_off(*path)) return {};
  if (loaded.settings.tiers.size() == most_named_tiers) {
    return make_error(ErrorKind::invalid_argument, "{}: there are more than {} named tiers",
                      section.origin, most_named_tiers);
  }
  TierSettings tier{.name = section.name};
  for (const std::string_view key : tier_keys) {
    const char* const shared = is_tier_url(tier.path) ? "true" : "false";
    SettingOrigin chosen{std::string(key), key == "shared" ? shared : "none", "default"};
    if (const SettingOrigin* found = find_value(section, key)) chosen = *found;
    const Result<std::string> remark = set_tier_key(tier, chosen, home);
    chosen.key = fmt::format("tier.{}.{}", tier.name, key);
    if (!remark.ok()) {
      return remark.error().within(fmt::format("{}: bad value for {}", chosen.origin, chosen.key));
    }
    if (!remark->empty()) {
      loaded.warnings.push_back(fmt::format("{}: {} {}", chosen.origin, chosen.key, *remark));
    }
    loaded.origins.push_back(std::move(chosen));
  }
  loaded.settings.tiers.push_back(std::move(tier));
  return {};
}

Status add_module(LoadedSettings& loaded, const Section& section, std::string_view home) {
  auto& modules = loaded.settings.modules;
  auto module = std::ranges::find(modules, section.name, &ModuleSettings::name);
  const SettingOrigin* path = find_value(section, "path");
  if (path == nullptr && module == modules.end()) return lacks_path(SectionKind::module, section);
  if (path != nullptr && is_off(*path)) {
    if (module != modules.end()) modules.erase(module);
    return {};
  }
  if (module == modules.end()) module = modules.insert(module, {.name = section.name});
  for (const auto& [key, value, origin] : section.values) {
    const std::string full_key = fmt::format("module.{}.{}", section.name, key);
    if (key == "path") {
      const Result<std::string> parsed = parse_path(value, home);
      if (!parsed.ok()) {
        return parsed.error().within(fmt::format("{}: bad value for {}", origin, full_key));
      }
      module->path = *parsed;
    } else {
      module->options.emplace_back(key, value);
    }
    loaded.origins.push_back({full_key, key == "path" ? module->path : "(not shown)", origin});
    // A line added at the end of a file falls into the last section. Modules may well have options
    // with the plainer of these names.
    if (find_setting_key(key) != nullptr && !is_word(key, {"mode", "interval", "timeout"})) {
      loaded.warnings.push_back(fmt::format(
          "{}: {} is taken as an option of the module {}; as a setting, it goes before any "
          "section, or in [perdure]",
          origin, key, section.name));
    }
  }
  return {};
}

std::string module_name_in(std::string_view path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  name = name.substr(0, name.find('.'));
  if (name.starts_with("lib") && name.size() > 3) name.erase(0, 3);
  std::ranges::replace_if(
      name, [](char c) { return name_letters.find(c) == std::string_view::npos; }, '_');
  return name;
}

}  // namespace

std::string_view name_of(SectionKind kind) { return kind == SectionKind::tier ? "tier" : "module"; }

Status check_section_name(SectionKind kind, std::string_view name, std::string_view origin) {
  if (name.empty() || name.size() > longest_name ||
      name.find_first_not_of(name_letters) != std::string_view::npos) {
    return make_error(ErrorKind::invalid_argument,
                      R"({}: a {} can't be named {}; use up to {} letters, digits, "_" and "-")",
                      origin, name_of(kind), in_quotes(name), longest_name);
  }
  if (kind == SectionKind::tier && is_word(name, {"staging", "scratch", "persistent"})) {
    return make_error(ErrorKind::invalid_argument,
                      "{}: a tier can't be named {}, which is built in; choose another name, or "
                      "use the setting {}",
                      origin, name, name == "staging" ? "staging_dir" : name);
  }
  return {};
}

Result<std::vector<ModuleSettings>> parse_module_list(std::string_view text,
                                                      std::string_view home) {
  std::vector<ModuleSettings> modules;
  if (is_word(text, {"none", "off"})) return modules;
  for (const std::string_view item : split(text, ',')) {
    if (trimmed(item).empty()) continue;
    PERDURE_ASSIGN(std::string path, parse_path(trimmed(item), home));
    std::string name = module_name_in(path);
    if (std::ranges::count(modules, name, &ModuleSettings::name) != 0) {
      return make_error(ErrorKind::invalid_argument,
                        "it lists two modules named {}; give each a [module.NAME] section", name);
    }
    modules.push_back({std::move(name), std::move(path)});
  }
  return modules;
}

Status add_sections(LoadedSettings& loaded, const GivenSettings& given) {
  PERDURE_ASSIGN(const auto tiers, collect(SectionKind::tier, given, loaded));
  for (const Section& section : tiers) PERDURE_TRY(add_tier(loaded, section, given.home));
  PERDURE_ASSIGN(const auto modules, collect(SectionKind::module, given, loaded));
  for (const Section& section : modules) PERDURE_TRY(add_module(loaded, section, given.home));
  return {};
}

}  // namespace perdure
