#pragma once

// AWS's config and credentials files. They differ from our own INI files in their nested settings
// and case-sensitive sections, and in that no message may quote them.

#include <map>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure::s3 {

/// A nested setting has the key "parent.child".
using ProfileSection = std::map<std::string, std::string>;
/// By header, as in "default" or "profile work".
using ProfileFile = std::map<std::string, ProfileSection>;

Result<ProfileFile> parse_profile_file(std::string_view text, std::string_view path);

/// A file that isn't there is empty.
Result<ProfileFile> read_profile_file(const std::string& path);

}  // namespace perdure::s3
