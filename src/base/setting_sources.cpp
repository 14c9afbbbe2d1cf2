#include "base/setting_sources.hpp"

#include <algorithm>
#include <set>

#include "base/environment.hpp"
#include "base/ini.hpp"
#include "base/setting_keys.hpp"
#include "base/setting_sections.hpp"
#include "base/setting_values.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

using Environment = std::map<std::string, std::string>;

constexpr std::string_view own_prefix = "PERDURE_";
constexpr std::string_view veloc_prefix = "VELOC_";

/// Job scripts with CRLF line ends, and containers' variable files, leave these in values.
std::string_view without_blanks_and_quotes(std::string_view value) {
  value = trimmed(value);
  const bool quoted = value.size() >= 2 && value.front() == value.back() &&
                      (value.front() == '"' || value.front() == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

Environment environment_of(const SettingsSources& sources) {
  Environment variables;
  for (const std::string_view entry : sources.environment.value_or(environment_with({}))) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos) continue;
    variables.emplace(entry.substr(0, equals), without_blanks_and_quotes(entry.substr(equals + 1)));
  }
  return variables;
}

std::string value_of(const Environment& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

std::string key_name(std::string_view written) {
  std::string name = lower_case(trimmed(written));
  std::ranges::replace(name, '-', '_');
  std::ranges::replace(name, ' ', '_');
  return name;
}

std::string_view nearest_key_or_section(std::string_view name) {
  if (name.starts_with("tier")) return "tier.NAME.path";
  return name.starts_with("module.") ? "module.NAME.path" : nearest_setting_key(name);
}

/// What follows "tier" or "module" and one of the `separators` in `text`.
std::optional<std::pair<SectionKind, std::string_view>> after_section_kind(
    std::string_view text, std::string_view separators) {
  const std::size_t end = text.find_first_of(separators);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view word = text.substr(0, end);
  if (!is_word(word, {"tier", "module"})) return std::nullopt;
  return std::pair(is_word(word, {"tier"}) ? SectionKind::tier : SectionKind::module,
                   without_blanks_and_quotes(text.substr(end + 1)));
}

/// For a key written as "tier.flash.path".
std::optional<SectionEntry> as_section_entry(const SettingOrigin& entry) {
  const auto found = after_section_kind(entry.key, ".");
  if (!found) return std::nullopt;
  const auto [kind, rest] = *found;
  const std::size_t dot = rest.find('.');
  if (dot == std::string_view::npos || dot == 0) return std::nullopt;
  return SectionEntry{kind, key_name(rest.substr(0, dot)), key_name(rest.substr(dot + 1)),
                      entry.value, entry.origin};
}

/// Adds the entries of one source, over those of weaker ones.
void add_entries(GivenSettings& given, const std::vector<SettingOrigin>& entries) {
  std::map<std::string, std::string_view> first_origins;
  for (const SettingOrigin& entry : entries) {
    const auto& [written, value, origin] = entry;
    const std::string name = key_name(written);
    if (const SettingKey* key = find_setting_key(name)) {
      given.values[key->name] = {name, value, origin};
    } else if (std::optional<SectionEntry> of_section = as_section_entry(entry)) {
      given.sections.push_back(*std::move(of_section));
    } else {
      given.warnings.push_back(
          fmt::format("{}: unknown setting {} is ignored; the nearest known one is {}", origin,
                      in_quotes(written), nearest_key_or_section(name)));
      continue;
    }
    // Neither value is quoted, since either may be secret.
    if (const auto [first, is_new] = first_origins.emplace(name, origin); !is_new) {
      given.warnings.push_back(fmt::format("{}: {} is set again, and replaces the value from {}",
                                           origin, name, std::exchange(first->second, origin)));
    }
  }
}

Status add_file(GivenSettings& given, const std::string& path) {
  PERDURE_ASSIGN(const std::vector<IniEntry> lines, read_ini(path));
  std::vector<SettingOrigin> entries;
  std::set<std::string_view> unknown_sections;
  for (const IniEntry& entry : lines) {
    const std::string origin = fmt::format("{}:{}", path, entry.line);
    const auto section = after_section_kind(entry.section, ".: \t");
    if (is_word(entry.section, {"", "perdure", "veloc"})) {
      entries.push_back({entry.key, entry.value, origin});
    } else if (section && !section->second.empty()) {
      PERDURE_TRY(check_section_name(section->first, key_name(section->second), origin));
      entries.push_back(
          {fmt::format("{}.{}.{}", name_of(section->first), section->second, entry.key),
           entry.value, origin});
    } else if (unknown_sections.insert(entry.section).second) {
      given.warnings.push_back(
          fmt::format("{}: the keys of the unknown section [{}] are ignored; the sections are "
                      "[perdure], [tier.NAME] and [module.NAME]",
                      origin, entry.section));
    }
  }
  add_entries(given, entries);
  return {};
}

bool has_another_use(std::string_view variable) {
  return variable == "PERDURE_CONFIG" || variable == "PERDURE_JOB_ID" ||
         variable == "PERDURE_JOBS_DIR" || variable == "PERDURE_SUPERVISOR" ||
         variable.starts_with("PERDURE_FABRIC_") || variable.starts_with("PERDURE_PROFILE_") ||
         variable == "PERDURE_POOL" || variable == "PERDURE_POOL_TOKEN" ||
         variable == "PERDURE_FAR_LOCAL" || variable == "PERDURE_FAR_REPORT" ||
         variable == "PERDURE_XGBOOST" || variable.starts_with("PERDURE_TEST_");
}

void add_variables(GivenSettings& given, const Environment& variables, std::string_view prefix) {
  for (const auto& [variable, value] : variables) {
    if (!variable.starts_with(prefix) || has_another_use(variable)) continue;
    const std::string name = key_name(variable.substr(prefix.size()));
    if (const SettingKey* key = find_setting_key(name)) {
      // An empty variable is the shell's way to say "not set", but an empty path means "none".
      if (!value.empty() || key->path != nullptr) given.values[key->name] = {name, value, variable};
    } else if (const auto section = after_section_kind(name, "_")) {
      if (value.empty() && !name.ends_with("_path")) continue;
      given.sections.push_back({section->first, "", std::string(section->second), value, variable});
    } else if (prefix == own_prefix) {  // Sites set VELOC_ROOT and the like for their own ends.
      given.warnings.push_back(
          fmt::format("unknown variable {} is ignored; the nearest known one is {}{}", variable,
                      prefix, upper_case(nearest_setting_key(name))));
    }
  }
}

}  // namespace

Result<GivenSettings> gather_settings(const SettingsSources& sources) {
  const Environment variables = environment_of(sources);
  GivenSettings given{.home = value_of(variables, "HOME")};

  if (!sources.file.empty()) {
    PERDURE_TRY(add_file(given, sources.file));
  } else if (const std::string file = value_of(variables, "PERDURE_CONFIG"); !file.empty()) {
    const Status status = add_file(given, file);
    if (!status.ok()) return status.error().within("PERDURE_CONFIG");
  }
  add_variables(given, variables, veloc_prefix);
  add_variables(given, variables, own_prefix);

  std::vector<SettingOrigin> overrides;
  overrides.reserve(sources.overrides.size());
  for (const auto& [key, value] : sources.overrides) {
    overrides.push_back({key, value, sources.overrides_origin});
  }
  add_entries(given, overrides);
  return given;
}

}  // namespace perdure
