#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure::cli {

/// Where a web page is to go.
class PageFile {
 public:
  /// Fails now, and not after a long comparison, if it can't go there. It may replace only an empty
  /// file or a page, so that a misplaced argument costs no data.
  static Result<PageFile> at(const std::string& path);

  /// Whole or not at all.
  Status write(std::string_view page) const;

 private:
  explicit PageFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace perdure::cli
