#include "store_arguments.hpp"

#include <filesystem>

#include "base/log.hpp"
#include "base/text.hpp"
#include "output/phrases.hpp"

namespace perdure::cli {
namespace {

namespace fs = std::filesystem;

/// So that a folder called "none" or "~" is taken for a folder. The settings judge URLs.
std::string as_path(const std::string& text) {
  std::error_code error;
  return is_url(text) ? text : fs::absolute(text, error).string();
}

Status add_overrides(SettingsSources& sources, const Arguments& arguments) {
  for (const std::string& setting : arguments.all(set_option)) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos || equals == 0) {
      return make_error(ErrorKind::invalid_argument,
                        "--set takes KEY=VALUE, as in --set staging_dir=/dev/shm, not {}",
                        in_quotes(setting));
    }
    sources.overrides.emplace_back(setting.substr(0, equals), setting.substr(equals + 1));
  }
  if (arguments.has(scratch_option)) {
    sources.overrides.emplace_back("scratch", arguments.text(scratch_option));
  }
  return {};
}

/// Makes `folder` the persistent tier, unless the other settings already name it as the scratch.
void add_folder(SettingsSources& sources, const std::string& folder) {
  const auto others = load_settings(sources);
  std::error_code error;
  const bool is_scratch = others.ok() && fs::equivalent(others->settings.scratch, folder, error);
  sources.overrides.emplace_back("persistent", is_scratch ? "none" : as_path(folder));
}

/// A module's options may be secret.
std::string fit_to_show(const std::string& setting) {
  const std::string key = setting.substr(0, setting.find('='));
  const std::string name = lower_case(trimmed(key));
  return name.starts_with("module.") && !name.ends_with(".path") ? key + "=..." : setting;
}

std::string describe_arguments(const Arguments& arguments) {
  std::string words = shell_word(arguments.text(store_argument));
  for (const Parameter& option : {scratch_option, set_option}) {
    for (const std::string& value : arguments.all(option)) {
      words += fmt::format(" {} {}", option.name, shell_word(fit_to_show(value)));
    }
  }
  return words;
}

}  // namespace

/// Path libraries turn "s3://a" into "s3:/a".
bool is_url(const std::string& text) {
  const std::string lower = lower_case(text);
  return lower.find("://") != std::string::npos || lower.starts_with("s3:/") ||
         lower.starts_with("pool:/");
}

bool looks_like_settings(const std::string& path) {
  const std::string extension = lower_case(fs::path(path).extension().string());
  return extension == ".ini" || extension == ".cfg" || extension == ".conf";
}

std::vector<Parameter> with_store(std::initializer_list<Parameter> own) {
  std::vector<Parameter> all{store_argument};
  all.insert(all.end(), own);
  all.insert(all.end(), {json_flag, scratch_option, set_option});
  return all;
}

Result<SettingsSources> settings_sources(const Arguments& arguments) {
  SettingsSources sources{.overrides_origin = "the command line"};
  PERDURE_TRY(add_overrides(sources, arguments));
  if (!arguments.has(store_argument)) return sources;
  const std::string store = arguments.text(store_argument);
  std::error_code error;
  const fs::file_status status = fs::status(store, error);
  if (fs::exists(status) ? fs::is_directory(status)
                         : is_url(store) || !looks_like_settings(store)) {
    add_folder(sources, store);
  } else {
    sources.file = store;
  }
  return sources;
}

Role OpenedStore::lowest() const { return store.lowest(); }

std::string OpenedStore::root() const { return store.tier(store.roles().back()).locate(""); }

std::string_view OpenedStore::tier_name(Role role) const {
  return store.name_of(role == Role::staging && store.address().staging_is_kept ? Role::scratch
                                                                                : role);
}

std::string OpenedStore::suggest(std::string_view verb, std::string_view rest) const {
  return fmt::format("`perdure {} {}{}{}`", verb, arguments, rest.empty() ? "" : " ", rest);
}

Result<OpenedStore> open_store(const Arguments& arguments, const Environment& environment) {
  PERDURE_ASSIGN(const SettingsSources sources, settings_sources(arguments));
  PERDURE_ASSIGN(const LoadedSettings loaded, load_settings(sources));
  for (const std::string& warning : loaded.warnings) warn(warning);
  const Result<StoreAddress> address = locate_store(loaded.settings, {}, IfMissing::fail);
  if (address.is(ErrorKind::not_found)) {
    return make_error(
        ErrorKind::not_found, "{}; {}", address.error().message,
        sources.file.empty()
            ? "give the folder or URL that the job's `persistent` setting names, or its "
              "settings file"
            : "a job makes it when it first runs with these settings, whose "
              "relative paths start from the current folder");
  }
  PERDURE_TRY(address);
  return OpenedStore{loaded.settings, Store(*address, environment), describe_arguments(arguments)};
}

Result<OpenedStore> open_store(const std::string& store, const Arguments& arguments,
                               const Environment& environment) {
  Arguments::Values values{{std::string(store_argument.name), {store}}};
  for (const Parameter& option : {scratch_option, set_option}) {
    if (arguments.has(option)) values.emplace(option.name, arguments.all(option));
  }
  return open_store(Arguments(std::move(values)), environment);
}

}  // namespace perdure::cli
