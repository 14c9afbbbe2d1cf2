#include "base/settings.hpp"

#include <algorithm>
#include <filesystem>

#include "base/location.hpp"
#include "base/setting_keys.hpp"
#include "base/setting_sections.hpp"
#include "base/setting_sources.hpp"
#include "base/setting_values.hpp"

namespace perdure {
namespace {

SettingOrigin choose_value(const SettingKey& key, const GivenSettings& given, bool veloc_defaults) {
  const std::string fallback(veloc_defaults && key.name == "persistent" ? "none"
                                                                        : key.default_value);
  const auto found = given.values.find(key.name);
  if (found == given.values.end()) return {std::string(key.name), fallback, "default"};
  SettingOrigin chosen = found->second;
  if (key.path != nullptr && is_word(chosen.value, {"auto"})) chosen.value = fallback;
  return chosen;
}

SettingOrigin& origin_of(LoadedSettings& loaded, std::string_view key) {
  return *std::ranges::find(loaded.origins, key, &SettingOrigin::key);
}

/// Follows symbolic links as far as the path exists.
std::string resolved(const std::string& path) {
  if (is_tier_url(path)) return std::string(without_options(path));
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

Status check_folders_differ(LoadedSettings& loaded) {
  const Settings& settings = loaded.settings;
  std::vector<std::pair<std::string, std::string>> paths = {{"scratch", settings.scratch}};
  for (const TierSettings& tier : settings.tiers) {
    paths.emplace_back(fmt::format("tier.{}.path", tier.name), tier.path);
  }
  paths.emplace_back("persistent", settings.persistent);
  std::map<std::string, std::string_view> keys;
  for (const auto& [key, path] : paths) {
    if (path.empty()) continue;
    if (const auto [first, is_new] = keys.emplace(resolved(path), key); !is_new) {
      return make_error(ErrorKind::invalid_argument,
                        "{} ({}) and {} ({}) are both {}; give each its own directory",
                        first->second, origin_of(loaded, first->second).origin, key,
                        origin_of(loaded, key).origin, path);
    }
  }
  return {};
}

Status check_levels(LoadedSettings& loaded) {
  const Settings& settings = loaded.settings;
  const auto origin = [&](std::string_view key) { return origin_of(loaded, key).origin; };
  if (settings.scratch.empty() && settings.persistent.empty()) {
    return make_error(ErrorKind::invalid_argument,
                      "there is nowhere to keep checkpoints: persistent is off ({}) and there is "
                      "no scratch; set one of them to a directory",
                      origin("persistent"));
  }
  if (settings.scratch.empty() && settings.tiers.empty() &&
      settings.persistent_interval < Duration::zero()) {
    return make_error(ErrorKind::invalid_argument,
                      "there is nowhere to keep checkpoints: persistent_interval ({}) turns "
                      "writing to persistent off and there is no scratch; set scratch to a "
                      "directory, or persistent_interval to 0",
                      origin("persistent_interval"));
  }
  return check_folders_differ(loaded);
}

Result<LoadedSettings> load(const SettingsSources& sources) {
  PERDURE_ASSIGN(const GivenSettings given, gather_settings(sources));
  LoadedSettings loaded{.warnings = given.warnings};
  SettingsDraft draft{.home = given.home};

  for (const SettingKey& key : setting_keys()) {
    SettingOrigin chosen = choose_value(key, given, sources.veloc_defaults);
    const Status applied = key.apply(draft, chosen.value);
    if (!applied.ok()) {
      return applied.error().within(fmt::format("{}: bad value for {}", chosen.origin, key.name));
    }
    if (const std::string remark = std::exchange(draft.remark, ""); !remark.empty()) {
      loaded.warnings.push_back(fmt::format("{}: {} {}", chosen.origin, key.name, remark));
    }
    if (key.path != nullptr && !(draft.settings.*key.path).empty()) {
      chosen.value = draft.settings.*key.path;
    }
    loaded.origins.push_back(std::move(chosen));
  }

  if (draft.threaded && draft.settings.mode == Mode::async) {
    draft.settings.mode = Mode::thread;
    origin_of(loaded, "mode") = {"mode", "thread", origin_of(loaded, "threaded").origin};
  }
  loaded.settings = std::move(draft.settings);
  if (loaded.settings.aggregated.value_or(false) && loaded.settings.mode != Mode::async) {
    loaded.warnings.push_back(
        fmt::format("{}: aggregated has no effect, since it needs the daemon; set mode = async",
                    origin_of(loaded, "aggregated").origin));
  }

  if (loaded.settings.redundancy.value_or(Scheme{}).parity > 0 &&
      loaded.settings.ec_interval < Duration::zero()) {
    loaded.warnings.push_back(fmt::format(
        "{}: redundancy has no effect, since ec_interval ({}) turns it off; set ec_interval = 0",
        origin_of(loaded, "redundancy").origin, origin_of(loaded, "ec_interval").origin));
  }

  Status checked = add_sections(loaded, given);
  if (checked.ok()) checked = check_levels(loaded);
  if (checked.ok()) return loaded;
  // A misspelt key is the likely cause, and the caller gets no warnings along with an error.
  Error error = checked.error();
  const auto misspelt = std::ranges::find_if(loaded.warnings, [](const std::string& warning) {
    return warning.find("unknown") != std::string::npos;
  });
  if (misspelt != loaded.warnings.end()) error.message += fmt::format(" ({})", *misspelt);
  return error;
}

}  // namespace

Result<LoadedSettings> load_settings(const SettingsSources& sources) {
  return without_exceptions([&] { return load(sources); });
}

}  // namespace perdure
