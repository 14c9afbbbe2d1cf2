#include "base/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "base/descriptor.hpp"

namespace perdure {
namespace {

/// 0, or the first errno. Going by descriptors, it reaches paths of any length.
int remove_entry_at(int parent, const char* name) {
  struct stat status {};
  if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return errno == ENOENT ? 0 : errno;
  }
  int cause = 0;
  const bool is_folder = S_ISDIR(status.st_mode);
  if (is_folder) {
    if ((status.st_mode & S_IRWXU) != S_IRWXU) {
      // If this fails and matters, so does what follows.
      [[maybe_unused]] const int failed = ::fchmodat(parent, name, S_IRWXU, 0);
    }
    Descriptor folder(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    DIR* const listing = folder.valid() ? ::fdopendir(folder.get()) : nullptr;
    if (listing == nullptr) return errno == ENOENT ? 0 : errno;
    const int number = folder.release();
    while (const dirent* entry = ::readdir(listing)) {
      const std::string_view child = entry->d_name;
      if (child == "." || child == "..") continue;
      const int failed = remove_entry_at(number, entry->d_name);
      if (cause == 0) cause = failed;
    }
    ::closedir(listing);
  }
  if (::unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT) return 0;
  return cause != 0 ? cause : errno;
}

}  // namespace

Status remove_tree(const std::string& path) {
  const int cause = remove_entry_at(AT_FDCWD, path.c_str());
  return cause == 0 ? Status{} : system_failure("delete", path, cause);
}

}  // namespace perdure
