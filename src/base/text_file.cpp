#include "base/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/escapes.hpp"

namespace perdure {
namespace {

constexpr std::size_t largest_file_bytes = mib;

Error not_text() {
  return make_error(ErrorKind::invalid_argument, "it is not a text file; save it as UTF-8");
}

Error unreadable(const std::string& path, std::string_view reason) {
  return {ErrorKind::invalid_argument, fmt::format("cannot read {}: {}", path, reason), path};
}

Result<std::string> from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return not_text();
  const auto take_unit = [&]() -> char32_t {
    const auto high = static_cast<unsigned char>(bytes[big_endian ? 0 : 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? 1 : 0]);
    bytes.remove_prefix(2);
    return high << 8 | low;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take_unit();
    if (code >= 0xD800 && code < 0xE000) {
      const char32_t second = bytes.empty() ? 0 : take_unit();
      if (code >= 0xDC00 || second < 0xDC00 || second >= 0xE000) return not_text();
      code = 0x10000 + ((code - 0xD800) << 10) + (second - 0xDC00);
    }
    append_utf8(text, code);
  }
  return text;
}

Result<std::string> to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), /*big_endian=*/false);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), /*big_endian=*/true);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return std::string(bytes);
}

}  // namespace

Result<std::string> read_small_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file.valid()) return system_failure("read", path, errno);

  struct stat facts {};
  if (::fstat(file.get(), &facts) != 0) return system_failure("read", path, errno);
  if (S_ISDIR(facts.st_mode)) return unreadable(path, "it is a folder, not a file");
  if (S_ISFIFO(facts.st_mode)) return unreadable(path, "it is a pipe, not a file");

  std::string bytes;
  std::array<char, 4096> buffer{};
  while (bytes.size() <= largest_file_bytes) {
    const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count > 0) {
      bytes.append(buffer.data(), static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      return system_failure("read", path, errno);
    }
  }
  return unreadable(path, "it is larger than 1 MiB");
}

Result<std::string> decode_text(std::string_view bytes) {
  PERDURE_ASSIGN(std::string raw, to_utf8(bytes));
  if (raw.ends_with('\x1A')) raw.pop_back();  // DOS's end-of-file mark.

  std::string text;
  char previous = 0;
  for (const char c : raw) {
    if (static_cast<unsigned char>(c) < ' ' && (c < '\t' || c > '\r')) return not_text();
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  return text;
}

}  // namespace perdure
