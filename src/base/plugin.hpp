#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure {

/// The folder of the library or program that holds this code, or "" if that can't be told.
std::string own_folder();

/// The path of a plug-in such as "perdure/libperdure-s3.so", among the libraries of the
/// installation or build that this code runs from.
std::optional<std::string> find_plugin(std::string_view name);

/// One that shares C++ objects with its loader, so that both must come from one release.
struct Plugin {
  /// As in libperdure-NAME.so, which exports `const char* perdure_NAME_release()`.
  std::string_view name;
  std::string_view release;  ///< What that must return.
  const char* entry;
  // For messages.
  std::string_view title;
  std::string_view needed_to_build;
  std::string_view needed_to_run;
};

/// The address of its entry. It is never unloaded, since libraries leave callbacks behind. The
/// error says what to install.
Result<void*> load_plugin_entry(const Plugin& plugin);

template <class Entry>
Result<Entry*> load_plugin(const Plugin& plugin) {
  PERDURE_ASSIGN(void* const entry, load_plugin_entry(plugin));
  return reinterpret_cast<Entry*>(entry);
}

}  // namespace perdure
