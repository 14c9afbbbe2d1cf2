// inih can't do this job: Debian's build cuts lines at 200 bytes, which a path may exceed, and it
// keeps quotes and trailing "#" comments in values and joins an indented line to the one above.

#include "base/ini.hpp"

#include <array>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perdure {
namespace {

constexpr std::size_t npos = std::string_view::npos;
/// Each entry has a copy of its section's name, and is compared with the others.
constexpr std::size_t most_ini_entries = 4096;
constexpr std::size_t longest_ini_section = 255;

struct Quotes {
  std::string_view open;
  std::string_view close;
};

/// Word processors and chat programs put the curly ones in.
constexpr std::array<Quotes, 4> quote_pairs = {
    {{"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}, {"\u2018", "\u2019"}}};

bool is_comment_mark(char c) { return c == ';' || c == '#'; }

bool is_blank_or_comment(std::string_view text) {
  text = trimmed(text);
  return text.empty() || is_comment_mark(text.front());
}

/// A mark inside a word, as in "/data/run#2", is part of the value, and so is a last "#".
std::string_view without_comment(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_comment_mark(text[at])) continue;
    const std::string_view before = trimmed(text.substr(0, at));
    const bool starts_word = before.empty() || before.size() < at;
    const bool last = at + 1 == text.size();
    const bool ends_word = last ? text[at] == ';' : text[at + 1] == ' ' || text[at + 1] == '\t';
    if (starts_word || ends_word) return before;
  }
  return text;
}

Result<std::string_view> parse_value(std::string_view text) {
  for (const auto& [open, close] : quote_pairs) {
    if (!text.starts_with(open)) continue;
    text.remove_prefix(open.size());
    const std::size_t end = text.find(close);
    if (end == npos) return make_error(ErrorKind::invalid_argument, "its quote is not closed");
    const std::string_view rest = text.substr(end + close.size());
    if (!is_blank_or_comment(rest)) {
      return make_error(ErrorKind::invalid_argument, "{} follows its closing quote",
                        in_quotes(trimmed(rest)));
    }
    return text.substr(0, end);
  }
  return without_comment(text);
}

Result<std::string> parse_header(std::string_view line) {
  const std::size_t end = line.find(']');
  if (end == npos || !is_blank_or_comment(line.substr(end + 1))) {
    return make_error(ErrorKind::invalid_argument, "expected [section], found {}", in_quotes(line));
  }
  return lower_case(trimmed(line.substr(1, end - 1)));
}

Result<IniEntry> parse_entry(std::string_view line) {
  const std::size_t separator = without_comment(line).find_first_of("=:");
  if (separator == npos || separator == 0) {
    return make_error(ErrorKind::invalid_argument, "expected key = value, found {}",
                      in_quotes(line));
  }
  const std::string_view written_key = trimmed(line.substr(0, separator));
  const std::string_view key = parse_value(written_key).value_or(written_key);
  const Result<std::string_view> value = parse_value(trimmed(line.substr(separator + 1)));
  if (!value.ok()) return value.error().within(fmt::format("bad value for {}", key));
  return IniEntry{.key = std::string(key), .value = std::string(*value)};
}

}  // namespace

Result<std::vector<IniEntry>> parse_ini(std::string_view text, std::string_view file_name) {
  std::vector<IniEntry> entries;
  std::string section;
  std::size_t number = 0;
  const auto read_line = [&](std::string_view line) -> Status {
    if (is_blank_or_comment(line)) return {};
    if (line.starts_with('[')) {
      PERDURE_ASSIGN(section, parse_header(line));
      if (section.size() <= longest_ini_section) return {};
      return make_error(ErrorKind::invalid_argument, "the section's name is over {} bytes long",
                        longest_ini_section);
    }
    if (entries.size() == most_ini_entries) {
      return make_error(ErrorKind::invalid_argument, "there are over {} keys", most_ini_entries);
    }
    Result<IniEntry> parsed = parse_entry(line);
    if (!parsed.ok() &&
        (section.starts_with("module") || lower_case(line).starts_with("module."))) {
      // The line isn't quoted, since a module's options may be secret.
      return make_error(ErrorKind::invalid_argument,
                        "expected key = value, with any quotes around the whole value");
    }
    PERDURE_ASSIGN(IniEntry entry, std::move(parsed));
    entry.section = section;
    entry.line = number;
    entries.push_back(std::move(entry));
    return {};
  };
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const Status status = read_line(trimmed(line));
    if (!status.ok()) return status.error().within(fmt::format("{}:{}", file_name, number));
  }
  return entries;
}

Result<std::vector<IniEntry>> read_ini(const std::string& path) {
  PERDURE_ASSIGN(const std::string bytes, read_small_file(path));
  const Result<std::string> text = decode_text(bytes);
  auto entries = text.ok() ? parse_ini(*text, path) : text.error().within("cannot read " + path);
  if (entries.ok()) return entries;
  return Error{entries.error().kind, entries.error().message, path};
}

}  // namespace perdure
