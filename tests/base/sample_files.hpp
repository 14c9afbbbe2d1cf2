#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "base/host.hpp"
#include "base/result.hpp"

namespace perdure {

/// A folder for one test's input files, removed afterwards.
class SampleFiles {
 public:
  SampleFiles() { std::filesystem::create_directory(root_); }
  SampleFiles(const SampleFiles&) = delete;
  SampleFiles& operator=(const SampleFiles&) = delete;
  ~SampleFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  const std::string& root() const { return root_; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const {
    const std::filesystem::path path = root_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
  }

 private:
  std::string root_ =
      std::filesystem::temp_directory_path() / fmt::format("perdure-test-{:x}", random_id());
};

template <class T>
std::string message_of(const Result<T>& result) {
  return result.ok() ? "no error" : result.error().message;
}

}  // namespace perdure
