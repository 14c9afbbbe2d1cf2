#pragma once

// Tells `perdure profile record` what Perdure is doing. These functions are those of the library
// that it preloads, and are null in any other run.

#include <cstdint>

extern "C" {
[[gnu::weak, gnu::visibility("default")]] void perdure_recorder_span(const char* name);
[[gnu::weak, gnu::visibility("default")]] std::uint64_t perdure_recorder_id();
}

namespace perdure {

/// Shows its lifetime in the profile. It must end on the thread that it began on.
class RecordedSpan {
 public:
  explicit RecordedSpan(const char* name) { mark(name); }
  RecordedSpan(const RecordedSpan&) = delete;
  RecordedSpan& operator=(const RecordedSpan&) = delete;
  ~RecordedSpan() { mark(nullptr); }

 private:
  static void mark(const char* name) {
    if (perdure_recorder_span != nullptr) perdure_recorder_span(name);
  }
};

/// Tells recordings apart. 0 if this process is in none.
inline std::uint64_t recording_of_process() {
  return perdure_recorder_id != nullptr ? perdure_recorder_id() : 0;
}

}  // namespace perdure
