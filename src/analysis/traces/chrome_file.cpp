#include "analysis/traces/chrome_file.hpp"

#include <algorithm>

namespace perdure {
namespace {

class ChromeScanner {
 public:
  ChromeScanner(ByteWindow& window, const std::function<Status(const ChromeEvent&)>& visit)
      : window_(window), visit_(visit) {}

  Result<ChromeFileFlaws> scan() {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    PERDURE_TRY(window_.reach(byte_order_mark.size()));
    if (window_.rest().starts_with(byte_order_mark)) window_.consume(byte_order_mark.size());
    PERDURE_ASSIGN(const int first, next_token());
    PERDURE_TRY(first == '{' && !at_event() ? scan_wrapped() : scan_events(false));
    flaws_.cut_off |= window_.cut_off();
    return flaws_;
  }

 private:
  static constexpr int end_of_text = -1;

  /// Moves to the next byte that is neither blank nor a comma, and returns it.
  Result<int> next_token() {
    for (;;) {
      for (const char c : window_.rest()) {
        if (c != ',' && !JsonCursor::is_blank(c)) return static_cast<unsigned char>(c);
        window_.consume(1);
      }
      PERDURE_ASSIGN(const bool extended, window_.extend());
      if (!extended) return end_of_text;
    }
  }

  bool at_event() {
    JsonCursor cursor(window_.rest().data());
    return parser_.parse(cursor) && parser_.event().ph;
  }

  Error nested_too_deeply() const {
    return make_error(ErrorKind::damaged, "the JSON at byte {} is nested more than {} deep",
                      window_.position(), JsonCursor::deepest);
  }

  /// An array needs neither its commas nor its end, and files may have been joined.
  Status scan_events(bool wrapped) {
    for (;;) {
      PERDURE_ASSIGN(const int token, next_token());
      if (token == end_of_text) return {};
      if (token == '{') {
        PERDURE_TRY(scan_event());
      } else if (token == (flaws_.unclosed ? ']' : '[') || (token == '[' && any_event_)) {
        window_.consume(1);
        flaws_.unclosed = token == '[';
        if (wrapped && token == ']') return {};
      } else {
        PERDURE_TRY(skip_line());
      }
    }
  }

  Status scan_event() {
    for (;;) {
      const std::string_view text = window_.rest();
      JsonCursor cursor(text.data());
      const bool whole = parser_.parse(cursor);
      const auto length = static_cast<std::size_t>(cursor.at() - text.data());
      if (whole) {
        any_event_ |= static_cast<bool>(parser_.event().ph);
        if (!any_event_ && length > std::string_view("{}").size()) return not_a_trace();
        window_.consume(length);
        return visit_(parser_.event());
      }
      if (cursor.too_deep()) return nested_too_deeply();
      if (length < text.size()) return skip_line();
      PERDURE_ASSIGN(const bool extended, window_.extend());
      if (!extended) {
        flaws_.cut_off = true;
        window_.consume(length);
        return {};
      }
    }
  }

  Status skip_line() {
    if (!any_event_) return not_a_trace();
    if (flaws_.skipped_bytes == 0) flaws_.first_skipped = window_.position();
    for (;;) {
      const std::size_t count = std::min(window_.rest().find('\n'), window_.rest().size());
      window_.consume(count);
      flaws_.skipped_bytes += count;
      if (!window_.rest().empty()) return {};
      PERDURE_ASSIGN(const bool extended, window_.extend());
      if (!extended) return {};
    }
  }

  Status scan_wrapped() {
    constexpr std::string_view events_key = "\"traceEvents\"";
    bool found = false;
    window_.consume(1);
    for (;;) {
      PERDURE_ASSIGN(int token, next_token());
      if (token != '"') {
        if (!found) return not_a_trace();
        flaws_.cut_off |= token != '}';
        return token == '}' ? skip_trailer() : Status{};
      }
      PERDURE_TRY(window_.reach(events_key.size()));
      if (!window_.rest().starts_with(events_key)) {
        PERDURE_TRY(pass_member());
        continue;
      }
      window_.consume(events_key.size());
      PERDURE_ASSIGN(token, next_token());
      if (token != ':') return not_a_trace();
      window_.consume(1);
      found = true;
      PERDURE_TRY(scan_events(true));
    }
  }

  Status skip_trailer() {
    window_.consume(1);
    for (;;) {
      PERDURE_ASSIGN(const int token, next_token());
      if (token == end_of_text) return {};
      PERDURE_TRY(skip_line());
    }
  }

  /// Moves to the comma or brace after a member, which may be far larger than the window.
  Status pass_member() {
    int depth = 0;
    bool in_string = false;
    bool escaped = false;
    for (;;) {
      for (const char c : window_.rest()) {
        if (in_string) {
          in_string = escaped || c != '"';
          escaped = !escaped && c == '\\';
        } else if (depth == 0 && (c == ',' || c == '}' || c == ']')) {
          return {};
        } else {
          in_string = c == '"';
          if (c == '}' || c == ']') --depth;
          if ((c == '{' || c == '[') && ++depth > JsonCursor::deepest) return nested_too_deeply();
        }
        window_.consume(1);
      }
      PERDURE_ASSIGN(const bool extended, window_.extend());
      if (!extended) return {};
    }
  }

  ByteWindow& window_;
  const std::function<Status(const ChromeEvent&)>& visit_;
  ChromeEventParser parser_;
  ChromeFileFlaws flaws_;
  bool any_event_ = false;
};

}  // namespace

Result<ChromeFileFlaws> scan_chrome_file(ByteWindow& window,
                                         const std::function<Status(const ChromeEvent&)>& visit) {
  return ChromeScanner(window, visit).scan();
}

Error not_a_trace() {
  return {ErrorKind::unsupported,
          "it is not a recording, a Darshan log, or a Chrome or DFTracer trace in JSON"};
}

}  // namespace perdure
