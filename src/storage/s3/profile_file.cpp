#include "storage/s3/profile_file.hpp"

#include <cerrno>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perdure::s3 {
namespace {

constexpr std::size_t absent = std::string_view::npos;

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = line.find_first_of("#;"); at != absent;
       at = line.find_first_of("#;", at + 1)) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() > 1 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string section_name(std::string_view header) {
  const std::size_t blank = header.find_first_of(" \t");
  if (blank == absent) return std::string(header);
  return fmt::format("{} {}", header.substr(0, blank), unquoted(trimmed(header.substr(blank))));
}

}  // namespace

Result<ProfileFile> parse_profile_file(std::string_view text, std::string_view path) {
  ProfileFile file;
  ProfileSection* section = nullptr;
  std::string parent;  // The last key that wasn't nested.
  std::size_t parent_indent = 0;
  std::size_t number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = trimmed(without_comment(whole));
    if (line.empty()) continue;
    if (line.starts_with('[') && line.find(']') != absent) {
      section = &file[section_name(trimmed(line.substr(1, line.find(']') - 1)))];
      parent.clear();
      continue;
    }
    const std::size_t indent = whole.find_first_not_of(" \t");
    const bool indented = !parent.empty() && indent > parent_indent;
    const std::size_t equals = line.find_first_of("=:");
    if (indented && equals == absent) continue;  // More of a value that we have no use for.
    if (section == nullptr || equals == absent || equals == 0) {
      return make_error(ErrorKind::invalid_argument, "{}:{}: expected {}", path, number,
                        section == nullptr ? "a header such as [default]" : "KEY = VALUE");
    }
    const std::string key = lower_case(trimmed(line.substr(0, equals)));
    const bool nested = indented && (*section)[parent].empty();
    (*section)[nested ? parent + '.' + key : key] = unquoted(trimmed(line.substr(equals + 1)));
    if (nested) continue;
    parent = key;
    parent_indent = indent;
  }
  return file;
}

Result<ProfileFile> read_profile_file(const std::string& path) {
  if (path.empty() || path == "/dev/null") return ProfileFile{};
  const Result<std::string> bytes = read_small_file(path);
  if (!bytes.ok()) {
    if (bytes.is(ErrorKind::not_found) || bytes.error().system_error == ENOTDIR)
      return ProfileFile{};
    return bytes.error();
  }
  const Result<std::string> text = decode_text(*bytes);
  if (!text.ok()) return text.error().within("cannot read " + path);
  return parse_profile_file(*text, path);
}

}  // namespace perdure::s3
