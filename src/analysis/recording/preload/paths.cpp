#include "paths.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

namespace perdure::recording {
namespace {

/// The low byte of an entry of `folders` counts the opens that met no link, or says that one did.
constexpr std::uint64_t trusted_folder = 8;
constexpr std::uint64_t folder_with_links = 0xff;

/// Most paths are short, and a signal handler's stack may be too small for the longest.
constexpr std::size_t usual_path_size = 384;

bool is_pseudo_file(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("/proc/") || path.starts_with("/sys/") ||
         path == "/proc" || path == "/sys" || path.starts_with("/memfd:");
}

Reference log_or_unnamed(Process& process, std::string_view path) {
  const Reference logged = log_path(process, path);
  return logged == 0 ? OpenFile::unnamed : logged;
}

/// Negative on failure, and the buffer's size if that is too small.
long read_path(int descriptor, std::span<char> buffer) {
  Text<32> link;
  link << "/proc/self/fd/" << descriptor;
  return kernel(SYS_readlinkat, AT_FDCWD, link.c_str(), buffer.data(), buffer.size());
}

/// A path that a descriptor is thought to have.
struct Guess {
  std::string_view path;
  bool was_right = false;
};

/// 0 if it isn't open.
template <std::size_t capacity>
[[gnu::noinline]] Reference look_up(Process& process, int descriptor, Guess& guess) {
  std::array<char, capacity> buffer;
  const long size = read_path(descriptor, buffer);
  if (size == -ENAMETOOLONG) return OpenFile::unnamed;
  if (size < 0) return 0;
  if (size == capacity && capacity < PATH_MAX) return look_up<PATH_MAX>(process, descriptor, guess);
  std::string_view path(buffer.data(), size);
  if (is_pseudo_file(path)) return OpenFile::ignored;
  if (path.starts_with("/dev/")) {
    struct stat facts {};
    if (kernel(SYS_fstat, descriptor, &facts) != 0 || S_ISCHR(facts.st_mode))
      return OpenFile::ignored;
  }
  guess.was_right = path == guess.path;
  constexpr std::string_view deleted = " (deleted)";
  if (path.ends_with(deleted)) path.remove_suffix(deleted.size());
  return log_or_unnamed(process, path);
}

/// Adds a relative path to an absolute one that has no final slash. Returns its new size.
std::size_t walk(std::span<char> buffer, std::size_t size, std::string_view path) {
  while (!path.empty()) {
    const std::string_view step(path.data(), std::min(path.find('/'), path.size()));
    path.remove_prefix(std::min(step.size() + 1, path.size()));
    if (step == "..") {
      while (size > 0 && buffer[--size] != '/') {
      }
    } else if (!step.empty() && step != ".") {
      if (size + 1 + step.size() >= buffer.size()) return buffer.size();
      buffer[size++] = '/';
      size = std::copy(step.begin(), step.end(), &buffer[size]) - buffer.data();
    }
  }
  return size;
}

/// Follows no link. Empty if it doesn't fit.
std::string_view absolute(int folder, std::string_view path, std::span<char> buffer) {
  const auto capacity = static_cast<long>(buffer.size());
  long size = 0;
  if (!path.starts_with('/')) {
    size = folder == AT_FDCWD ? kernel(SYS_getcwd, buffer.data(), capacity) - 1
                              : read_path(folder, buffer);
  }
  if (size >= 0 && size < capacity) size = walk(buffer, size == 1 ? 0 : size, path);
  if (size < 0 || size == capacity) return {};
  return size == 0 ? "/" : std::string_view(buffer.data(), size);
}

template <std::size_t capacity>
[[gnu::noinline]] Reference name_within(Process& process, int folder, std::string_view path) {
  std::array<char, capacity> buffer;
  const std::string_view whole = absolute(folder, path, buffer);
  if (whole.empty()) {
    return capacity < PATH_MAX ? name_within<PATH_MAX>(process, folder, path) : OpenFile::unnamed;
  }
  return is_pseudo_file(whole) ? OpenFile::ignored : log_or_unnamed(process, whole);
}

std::uint64_t hash_of(std::string_view text) {
  const auto mixed = [](std::uint64_t hash) { return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15; };
  std::uint64_t hash = 0;
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    hash = mixed(hash + word);
  }
  for (const char letter : text) hash = std::rotl(hash, 8) + static_cast<unsigned char>(letter);
  return mixed(mixed(hash));
}

std::string_view folder_of(std::string_view path) { return {path.data(), path.rfind('/') + 1}; }

/// What the opens in one folder have met.
class KnownFolder {
 public:
  KnownFolder(Process& process, std::string_view folder)
      : key_(hash_of(folder) << 8), entry_(process.folders[(key_ >> 40) % process.folders.size()]) {
    const std::uint64_t held = entry_.load(std::memory_order_relaxed) ^ key_;
    opens_ = held <= folder_with_links ? held : 0;
  }

  bool is_trusted() const { return opens_ == trusted_folder; }
  void note_open(bool met_no_link) {
    entry_.store(key_ | (met_no_link && opens_ < trusted_folder ? opens_ + 1 : folder_with_links),
                 std::memory_order_relaxed);
  }

 private:
  std::uint64_t key_;
  std::atomic<std::uint64_t>& entry_;
  std::uint64_t opens_ = 0;
};

[[gnu::noinline]] Reference name_by_walking(Process& process, int descriptor, const char* given) {
  std::array<char, usual_path_size> buffer;
  Guess guess{given == nullptr ? std::string_view() : absolute(AT_FDCWD, given, buffer)};
  const std::string_view folder = folder_of(guess.path);
  if (folder.empty() || folder == "/dev/")
    return look_up<usual_path_size>(process, descriptor, guess);

  KnownFolder known(process, folder);
  if (known.is_trusted()) return log_or_unnamed(process, guess.path);
  const Reference path = look_up<usual_path_size>(process, descriptor, guess);
  known.note_open(guess.was_right);
  return path;
}

}  // namespace

[[gnu::hot]] Reference name_descriptor(Process& process, int descriptor, const char* given) {
  // A trusted folder is spelt as a walk would leave it, so only the name in it could need one.
  if (given != nullptr && *given == '/') {
    const std::string_view path = given;
    const std::string_view folder = folder_of(path);
    const bool is_plain = path.back() != '/' && path.back() != '.';
    if (is_plain && KnownFolder(process, folder).is_trusted()) return log_or_unnamed(process, path);
  }
  return name_by_walking(process, descriptor, given);
}

Reference name_path(Process& process, int folder, const char* path) {
  return name_within<usual_path_size>(process, folder, path);
}

}  // namespace perdure::recording
