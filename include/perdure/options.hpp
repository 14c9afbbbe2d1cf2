#pragma once

#include <perdure/perdure.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <perdure/error.hpp>
#include <string>
#include <utility>
#include <vector>

namespace perdure {
inline namespace v1 {

/// What to open with, beyond the environment: `Options().file("run.ini").set("mode", "thread")`.
/// Values are checked by the open.
class Options {
 public:
  /// A setting, as the file would give it. It overrides the environment and the file.
  Options& set(std::string key, std::string value) {
    settings_.emplace_back(std::move(key), std::move(value));
    return *this;
  }

  /// The settings file, in place of the one that PERDURE_CONFIG names.
  Options& file(std::string path) {
    file_ = std::move(path);
    return *this;
  }

  /// Independent processes that use one name in one store each give an id of their own.
  Options& owner(std::uint32_t id) {
    owner_ = id;
    return *this;
  }

 private:
  friend class Checkpointer;
  friend class ModelCache;
  using Handle = std::unique_ptr<perdure_options, void (*)(perdure_options*)>;

  Handle to_handle() const {
    const auto check = [](perdure_status status) {
      if (status < 0) throw Error(status, perdure_last_error());
    };
    perdure_options* options = nullptr;
    check(perdure_options_create(&options));
    Handle handle(options, perdure_options_destroy);
    for (const auto& [key, value] : settings_) {
      check(perdure_options_set(options, key.c_str(), value.c_str()));
    }
    check(perdure_options_set_file(options, file_.c_str()));
    if (owner_) check(perdure_options_set_owner(options, *owner_));
    return handle;
  }

  std::vector<std::pair<std::string, std::string>> settings_;
  std::string file_;
  std::optional<std::uint32_t> owner_;
};

}  // namespace v1
}  // namespace perdure
