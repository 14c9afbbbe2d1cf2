#pragma once

#include <map>

#include "analysis/traces/byte_window.hpp"
#include "analysis/traces/chrome_file.hpp"
#include "analysis/traces/chrome_names.hpp"
#include "analysis/traces/span_matcher.hpp"

namespace perdure {

/// Gives the events in a run's Chrome or DFTracer files their meaning, as docs/traces.md describes.
class ChromeRun {
 public:
  explicit ChromeRun(TraceSink& sink);

  /// `name` is for warnings.
  Status read(ByteWindow& window, std::string_view name);
  /// For a file with nothing in it.
  void miss(std::string_view name);
  /// Fails if no file had an event.
  Status finish();

 private:
  /// Thousands of files may have the same flaw, which gets one warning.
  struct Flaw {
    std::string first_file;
    std::string detail;
    std::uint64_t files = 0;
  };

  struct FileState {
    int time_shift = 3;  ///< Its times are in units of 10 to this many nanoseconds.
    std::int64_t last_ns = INT64_MIN;
    std::int64_t unfinished_processes = 0;
    bool by_dftracer = false;
  };

  Status take(const ChromeEvent& event);
  Status take_call(const ChromeEvent& event, char kind);
  Status take_counter(const ChromeEvent& event);
  Status take_metadata(const ChromeEvent& event);
  Status take_export_header(const ChromeEvent& event);
  Status take_dftracer_metadata(const ChromeEvent& event);
  void take_dftracer_mark(const ChromeEvent& event);
  ChromeCall call_of(const ChromeEvent& event);
  Status emit(const ChromeCall& call);
  void note(const std::string& flaw, std::string_view name, std::string_view detail = "");
  void warn_of_losses();

  TraceSink& sink_;
  ChromeNames names_;
  SpanMatcher spans_;
  RunFacts facts_;
  FileState file_;
  std::map<std::string, Flaw> flaws_;
  bool any_read_ = false;
  bool exported_ = false;
  bool moved_bytes_ = false;
  std::uint64_t unsized_calls_ = 0;
  std::uint64_t aggregates_ = 0;
  std::uint64_t malformed_ = 0;
  std::uint64_t untimed_ = 0;
  std::uint64_t unsupported_ = 0;
  std::uint64_t passed_warnings_ = 0;
};

}  // namespace perdure
