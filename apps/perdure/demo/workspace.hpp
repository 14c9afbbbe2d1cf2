#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure::cli {

/// Where the demo writes: a folder on disk, and one in shared memory. The destructor deletes both.
class Workspace {
 public:
  static Result<std::unique_ptr<Workspace>> create();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  const std::string& folder() const { return folder_; }
  const std::string& shared_memory() const { return shared_memory_; }
  std::string path(std::string_view name) const { return fmt::format("{}/{}", folder_, name); }

  /// Spares one entry of the folder on disk.
  void keep(std::string_view name) { kept_ = name; }

 private:
  Workspace() = default;

  std::string folder_;
  std::string shared_memory_;
  std::string kept_;
};

}  // namespace perdure::cli
