#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "analysis/recording/format.hpp"
#include "base/result.hpp"

namespace perdure::recording {

template <std::size_t size>
std::string_view text_in(const FixedText<size>& text) {
  return {text.begin(), std::find(text.begin(), text.end(), '\0')};
}

/// `damaged` for another kind of file, and `unsupported` for a newer version.
Status check_signature(const Signature& found, const Signature& wanted, const std::string& path);

Result<RunHeader> read_manifest(const std::string& folder);

/// One line, from `arguments` that each end in a null character. Paths stay whole, apart from the
/// program's, and the value of an option that is named like a secret is left out.
std::string describe_command(std::string_view arguments);

struct NewRecording {
  std::string command;
  std::uint64_t limit_bytes = 0;
  /// Ranks that name the same launch share a recording, once each. "" shares with none.
  std::string launch;
  std::uint64_t rank = 0;
};

/// Makes a recording of a folder that is missing or empty. Several ranks may do so at once.
Status begin_recording(const std::string& folder, const NewRecording& run);

}  // namespace perdure::recording
