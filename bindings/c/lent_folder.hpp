#pragma once

#include <unistd.h>

#include <string>
#include <utility>

#include "base/folder.hpp"
#include "base/log.hpp"

namespace perdure {

/// Owns a folder from Session::make_routed_folder, or none. A forked child leaves it alone.
class LentFolder {
 public:
  LentFolder() = default;
  explicit LentFolder(std::string path) : path_(std::move(path)) {}
  LentFolder(LentFolder&& other) noexcept
      : path_(std::exchange(other.path_, {})), maker_(other.maker_) {}
  LentFolder& operator=(LentFolder other) noexcept {
    std::swap(path_, other.path_);
    std::swap(maker_, other.maker_);
    return *this;
  }
  ~LentFolder() {
    if (!exists() || ::getpid() != maker_) return;
    const Status removed = without_exceptions([&] { return remove_tree(path_); });
    if (!removed.ok()) warn(removed.error().message);
  }

  bool exists() const { return !path_.empty(); }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  pid_t maker_ = ::getpid();
};

}  // namespace perdure
