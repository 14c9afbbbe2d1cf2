#pragma once

// From STORE, --scratch and --set to a store.

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.hpp"
#include "storage/store/store.hpp"
#include "verb.hpp"

namespace perdure::cli {

inline constexpr Parameter store_argument{
    "STORE", Arity::required,
    "The store's folder, s3:// or pool:// URL, or the job's settings file"};
inline constexpr Parameter scratch_option{"--scratch", Arity::optional,
                                          "The job's node-local scratch folder", "DIR"};
inline constexpr Parameter set_option{"--set", Arity::repeated,
                                      "Override a setting; may be repeated", "KEY=VALUE"};

bool is_url(const std::string& text);
/// By its extension.
bool looks_like_settings(const std::string& path);

/// STORE, the verb's `own` parameters, and the options of every verb that takes a store.
std::vector<Parameter> with_store(std::initializer_list<Parameter> own);

/// A STORE that is absent leaves the choice to the environment.
Result<SettingsSources> settings_sources(const Arguments& arguments);

struct OpenedStore {
  Settings settings;
  Store store;
  std::string arguments;  ///< What named it, as words for a shell.

  /// The slowest tier that jobs with these settings write to.
  Role lowest() const;
  /// The folder that identifies the store.
  std::string root() const;
  /// As the user knows it: a scratch in RAM is "scratch", though it serves as staging.
  std::string_view tier_name(Role role) const;
  /// "`perdure verb STORE rest`", for a message that says what to do.
  std::string suggest(std::string_view verb, std::string_view rest = "") const;
};

/// Prints the settings' warnings. Never creates a store.
Result<OpenedStore> open_store(const Arguments& arguments, const Environment& environment = {});
/// The same for a store that another parameter than STORE names.
Result<OpenedStore> open_store(const std::string& store, const Arguments& arguments,
                               const Environment& environment = {});

}  // namespace perdure::cli
