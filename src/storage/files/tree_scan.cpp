#include "storage/files/tree_scan.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <set>

#include "base/file_system.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

/// Nothing for a time that is more than 292 years from 1970.
std::optional<std::int64_t> nanoseconds_of(const timespec& time) {
  std::int64_t count = 0;
  if (__builtin_mul_overflow(time.tv_sec, 1'000'000'000, &count) ||
      __builtin_add_overflow(count, time.tv_nsec, &count)) {
    return std::nullopt;
  }
  return count;
}

Result<ScannedEntry> examine_entry(std::string source, std::string path,
                                   const struct stat& status) {
  ScannedEntry found{{std::move(path)}, std::move(source)};
  TreeEntry& entry = found.entry;
  if (S_ISLNK(status.st_mode)) {
    std::array<char, PATH_MAX> target;
    const ssize_t length = ::readlink(found.source.c_str(), target.data(), target.size());
    if (length < 0) return system_failure("read the link", found.source, errno);
    entry.kind = TreeEntry::Kind::link;
    entry.target.assign(target.data(), static_cast<std::size_t>(length));
  } else if (S_ISDIR(status.st_mode)) {
    entry.kind = TreeEntry::Kind::folder;
    entry.mode = status.st_mode & 0777U;
  } else if (S_ISREG(status.st_mode)) {
    entry.mode = status.st_mode & 0777U;
    entry.modified_ns = nanoseconds_of(status.st_mtim);
    found.size = static_cast<std::uint64_t>(status.st_size);
    found.device = status.st_dev;
    found.inode = status.st_ino;
    found.changed_ns = nanoseconds_of(status.st_ctim).value_or(0);
  } else {
    return make_error(ErrorKind::invalid_argument,
                      "{} is a pipe, socket or device, which can't be saved", found.source);
  }
  PERDURE_TRY(check_entry(entry));
  return found;
}

Status scan_folder(const std::string& folder, const std::string& prefix, TreeScan& scan) {
  PERDURE_ASSIGN(const auto children, real_file_system().list(folder));
  for (const DirectoryEntry& child : children) {
    std::string source = folder + '/' + child.name;
    struct stat status {};
    if (::lstat(source.c_str(), &status) != 0) return system_failure("examine", source, errno);
    PERDURE_ASSIGN(scan.emplace_back(),
                   examine_entry(std::move(source), prefix + child.name, status));
  }
  return {};
}

using FileIdentity = std::pair<std::uint64_t, std::uint64_t>;

/// The file behind a link in /proc/self/fd, if it is open for writing, which the link's own mode
/// tells. The descriptor is another thread's, so it isn't used, and may be closed or reused at any
/// moment: it must lead to the same file before and after the look at its mode.
std::optional<FileIdentity> written_through(const std::string& link) {
  const auto target = [&link]() -> std::optional<FileIdentity> {
    struct stat status {};
    if (::stat(link.c_str(), &status) != 0) return std::nullopt;
    return FileIdentity{status.st_dev, status.st_ino};
  };
  const auto is_for_writing = [&link] {
    struct stat status {};
    return ::lstat(link.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0;
  };
  if (!is_for_writing()) return std::nullopt;
  const auto file = target();
  return is_for_writing() && target() == file ? file : std::nullopt;
}

}  // namespace

Result<TreeScan> scan_tree(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return system_failure("examine", path, errno);
  TreeScan scan;
  if (!S_ISDIR(status.st_mode)) {
    PERDURE_ASSIGN(scan.emplace_back(),
                   examine_entry(path, path.substr(path.rfind('/') + 1), status));
    return scan;
  }
  PERDURE_TRY(scan_folder(path, "", scan));
  for (std::size_t index = 0; index < scan.size(); ++index) {
    if (scan[index].entry.kind != TreeEntry::Kind::folder) continue;
    const ScannedEntry folder = scan[index];  // The scan is about to grow.
    PERDURE_TRY(scan_folder(folder.source, folder.entry.path + '/', scan));
  }
  std::ranges::sort(scan, {}, &ScannedEntry::source);
  return scan;
}

Status check_unchanged(const std::string& path, const TreeScan& before) {
  PERDURE_ASSIGN(const TreeScan after, scan_tree(path));
  const auto [was, is] = std::ranges::mismatch(before, after);
  if (was == before.end() && is == after.end()) return {};
  const bool is_new = was == before.end() || (is != after.end() && is->source < was->source);
  return make_error(ErrorKind::busy,
                    "{} changed while the files were being copied; finish writing them first",
                    is_new ? is->source : was->source);
}

Status check_closed(const TreeScan& scan) {
  std::set<FileIdentity> being_written;
  for (const DirectoryEntry& entry : real_file_system().list("/proc/self/fd").value_or({})) {
    if (const auto file = written_through("/proc/self/fd/" + entry.name))
      being_written.insert(*file);
  }
  for (const ScannedEntry& found : scan) {
    if (found.entry.kind == TreeEntry::Kind::file &&
        being_written.contains({found.device, found.inode})) {
      return make_error(ErrorKind::busy,
                        "{} is still open for writing, and may be incomplete; close it first",
                        in_quotes(found.entry.path));
    }
  }
  return {};
}

}  // namespace perdure
