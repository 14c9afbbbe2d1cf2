#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure {

/// The bytes of a file of at most 1 MiB, such as one in /proc. Never waits on a pipe or terminal.
Result<std::string> read_small_file(const std::string& path);

/// What an editor saved, as UTF-8 with "\n" line ends and no byte-order mark. Text in an 8-bit
/// encoding keeps its bytes, since paths are bytes. Fails on what is not text.
Result<std::string> decode_text(std::string_view bytes);

}  // namespace perdure
