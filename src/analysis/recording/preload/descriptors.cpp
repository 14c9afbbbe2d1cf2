#include "descriptors.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace perdure::recording {
namespace {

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

/// 0 if it isn't open.
template <std::size_t capacity>
[[gnu::noinline]] Reference look_up(Process& process, int descriptor) {
  std::array<char, capacity> buffer;
  const long size = read_path(descriptor, buffer);
  if (size == -ENAMETOOLONG) return OpenFile::unnamed;
  if (size < 0) return 0;
  if (size == capacity && capacity < PATH_MAX) return look_up<PATH_MAX>(process, descriptor);
  std::string_view path(buffer.data(), size);
  if (is_pseudo_file(path)) return OpenFile::ignored;
  if (path.starts_with("/dev/")) {
    struct stat facts {};
    if (kernel(SYS_fstat, descriptor, &facts) != 0 || S_ISCHR(facts.st_mode))
      return OpenFile::ignored;
  }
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

template <std::size_t capacity>
[[gnu::noinline]] Reference name_within(Process& process, int folder, std::string_view path) {
  std::array<char, capacity> buffer;
  long size = 0;
  if (!path.starts_with('/')) {
    size = folder == AT_FDCWD ? kernel(SYS_getcwd, buffer.data(), capacity) - 1
                              : read_path(folder, buffer);
  }
  if (size >= 0 && size < long{capacity}) size = walk(buffer, size == 1 ? 0 : size, path);
  if (size < 0 || size == capacity) {
    return capacity < PATH_MAX ? name_within<PATH_MAX>(process, folder, path) : OpenFile::unnamed;
  }
  const std::string_view whole = size == 0 ? "/" : std::string_view(buffer.data(), size);
  return is_pseudo_file(whole) ? OpenFile::ignored : log_or_unnamed(process, whole);
}

Reference identify_as(Process& process, int descriptor, std::uint32_t alone_in) {
  if (descriptor < 0 || !process.is_caller()) return OpenFile::ignored;
  const Reference path = look_up<usual_path_size>(process, descriptor);
  if (OpenFile* entry = entry_of(process, descriptor)) {
    constexpr auto relaxed = std::memory_order_relaxed;
    unsigned end = process.files_end.load(relaxed);
    while (end <= static_cast<unsigned>(descriptor) &&
           !process.files_end.compare_exchange_weak(end, descriptor + 1)) {
    }
    entry->alone_in.store(alone_in, relaxed);
    entry->position.store(0, relaxed);
    entry->stream_cursor.store(0, relaxed);
    entry->path.store(path, relaxed);
  }
  return path == 0 ? OpenFile::ignored : path;
}

}  // namespace

Reference identify(Process& process, int descriptor) { return identify_as(process, descriptor, 0); }

Reference note_opened(Process& process, int descriptor, bool is_at_start) {
  return identify_as(process, descriptor, is_at_start ? process.sharing.load() : 0);
}

void forget(unsigned first, unsigned last) {
  Process* process = recorded_process();
  if (process == nullptr || first >= process->files_end) return;
  if (first == last && process->files[first].path == 0) return;
  if (!process->is_caller()) return note_all_shared();
  last = std::min(last, process->files_end - 1);
  for (unsigned index = first; index <= last; ++index) {
    process->files[index].path.store(0, std::memory_order_relaxed);
  }
}

void note_shared(int descriptor) {
  Process* process = recorded_process();
  if (process != nullptr && known_path_of(*process, descriptor) != 0) {
    entry_of(*process, descriptor)->alone_in = 0;
  }
}

void note_all_shared() {
  if (Process* process = recorded_process()) ++process->sharing;
}

std::int64_t offset_before(Process& process, int descriptor, std::uint64_t bytes) {
  constexpr auto relaxed = std::memory_order_relaxed;
  const auto moved = static_cast<std::int64_t>(bytes);
  OpenFile* entry = entry_of(process, descriptor);
  if (entry != nullptr && entry->alone_in.load(relaxed) == process.sharing.load(relaxed)) {
    return entry->position.fetch_add(moved, relaxed);
  }
  return std::max<std::int64_t>(kernel(SYS_lseek, descriptor, 0, SEEK_CUR) - moved, -1);
}

Reference name_path(Process& process, int folder, const char* path) {
  if (path == nullptr || *path == '\0') return path_of(process, folder);
  return name_within<usual_path_size>(process, folder, path);
}

}  // namespace perdure::recording
