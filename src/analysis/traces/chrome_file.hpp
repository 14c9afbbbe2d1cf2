#pragma once

#include <functional>

#include "analysis/traces/byte_window.hpp"
#include "analysis/traces/chrome_event.hpp"

namespace perdure {

/// What was wrong with a file that could be read nonetheless.
struct ChromeFileFlaws {
  bool cut_off = false;
  bool unclosed = false;  ///< It ends between two events, but has no "]". The format allows that.
  std::uint64_t skipped_bytes = 0;
  std::uint64_t first_skipped = 0;
};

/// Visits the events of a JSON array, of an object's "traceEvents", or of JSON lines. After text
/// that isn't JSON, it goes on with the next line.
Result<ChromeFileFlaws> scan_chrome_file(ByteWindow& window,
                                         const std::function<Status(const ChromeEvent&)>& visit);

Error not_a_trace();

}  // namespace perdure
