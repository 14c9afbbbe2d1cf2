// Which reader takes which run.

#include "analysis/profile/profile.hpp"
#include "analysis/recording/reader.hpp"
#include "analysis/traces/trace.hpp"

namespace perdure {

Result<Profile> Profile::open(const std::string& path) {
  if (is_recording(path)) return open(path, read_recording, true);
  return open(path, read_trace, false);
}

}  // namespace perdure
