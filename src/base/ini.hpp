#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perdure {

struct IniEntry {
  std::string section;  ///< In lower case; empty before the first header.
  std::string key;      ///< As written.
  std::string value;    ///< Without its quotes and comment.
  std::size_t line = 0;
};

/// The entries of `text`, whose lines end in "\n". Errors start with "`file_name`:<line>: ".
Result<std::vector<IniEntry>> parse_ini(std::string_view text, std::string_view file_name);

/// The same for a file, in any encoding that decode_text reads.
Result<std::vector<IniEntry>> read_ini(const std::string& path);

}  // namespace perdure
