#include "base/file_system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "base/posix_file.hpp"

namespace perdure {
namespace {

/// NFS, Lustre, GPFS, BeeGFS, Ceph, PanFS, SMB2, CIFS, OrangeFS, WekaFS and FUSE.
constexpr std::array<std::uint32_t, 11> networked_types{
    0x6969,     0x0BD00BD0, 0x47504653, 0x19830326, 0x00C36400, 0xAAD7AAEA,
    0xFE534D42, 0xFF534D42, 0x20030528, 0x18031977, 0x65735546};

Status check(int outcome, std::string_view action, const std::string& path) {
  if (outcome != 0) return system_failure(action, path, errno);
  return {};
}

Result<Descriptor> open_path(const std::string& path, int flags, std::string_view action) {
  while (true) {
    Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0666));
    if (file.valid()) return file;
    if (errno != EINTR) return system_failure(action, path, errno);
  }
}

class RealFileSystem final : public FileSystem {
 public:
  Result<std::unique_ptr<File>> open(const std::string& path) override {
    // O_NONBLOCK: a pipe that has taken a file's name must not hang the caller.
    PERDURE_ASSIGN(Descriptor file, open_path(path, O_RDONLY | O_NONBLOCK, "open"));
    return make_posix_file(std::move(file), path);
  }

  Result<std::unique_ptr<File>> create(const std::string& path) override {
    PERDURE_ASSIGN(Descriptor file, open_path(path, O_WRONLY | O_CREAT | O_EXCL, "create"));
    return make_posix_file(std::move(file), path);
  }

  Result<std::uint64_t> append(const std::string& path, std::string_view text) override {
    PERDURE_ASSIGN(const Descriptor file, open_path(path, O_WRONLY | O_CREAT | O_APPEND, "open"));
    const off_t before = ::lseek(file.get(), 0, SEEK_END);
    const std::uint64_t size = static_cast<std::uint64_t>(std::max<off_t>(before, 0)) + text.size();
    PERDURE_TRY(check_file_size_limit(size, path));
    const ssize_t written = ::write(file.get(), text.data(), text.size());
    if (written != static_cast<ssize_t>(text.size())) {
      return system_failure("write", path, written < 0 ? errno : ENOSPC);
    }
    return size;
  }

  Result<bool> exists(const std::string& path) override {
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0) return true;
    if (errno == ENOENT) return false;
    return system_failure("examine", path, errno);
  }

  Status rename(const std::string& from, const std::string& to) override {
    return check(::rename(from.c_str(), to.c_str()), "create", to);
  }

  Status link(const std::string& from, const std::string& to) override {
    return check(::link(from.c_str(), to.c_str()), "create", to);
  }

  Status remove_file(const std::string& path) override {
    return check(::unlink(path.c_str()), "remove", path);
  }

  Status make_directory(const std::string& path) override {
    return check(::mkdir(path.c_str(), 0777), "create", path);
  }

  Status remove_directory(const std::string& path) override {
    if (::rmdir(path.c_str()) == 0) return {};
    return system_failure("remove", path, errno == EEXIST ? ENOTEMPTY : errno);
  }

  Status sync_directory(const std::string& path) override {
    PERDURE_ASSIGN(const Descriptor folder, open_path(path, O_RDONLY | O_DIRECTORY, "sync"));
    // File systems that keep no unsynced names refuse the call.
    if (::fsync(folder.get()) == 0 || errno == EINVAL || errno == ENOTSUP) return {};
    return system_failure("sync", path, errno);
  }

  Result<std::vector<DirectoryEntry>> list(const std::string& path) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
    if (!folder) return system_failure("list", path, errno);
    std::vector<DirectoryEntry> entries;
    while (true) {
      errno = 0;
      const dirent* entry = ::readdir(folder.get());  // NOLINT(concurrency-mt-unsafe): our stream
      if (entry == nullptr && errno != 0) return system_failure("list", path, errno);
      if (entry == nullptr) return entries;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      bool is_directory = entry->d_type == DT_DIR;
      if (entry->d_type == DT_UNKNOWN || entry->d_type == DT_LNK) {
        struct stat status {};
        is_directory = ::fstatat(::dirfd(folder.get()), entry->d_name, &status, 0) == 0 &&
                       S_ISDIR(status.st_mode);
      }
      entries.push_back({std::string(name), is_directory});
    }
  }

  Result<VolumeFacts> volume(const std::string& path) override {
    struct statfs status {};
    PERDURE_TRY(check(::statfs(path.c_str(), &status), "examine", path));
    const auto type = static_cast<std::uint32_t>(status.f_type);
    const auto block = static_cast<std::uint64_t>(status.f_bsize);
    return VolumeFacts{.free_bytes = status.f_bavail * block,
                       .total_bytes = status.f_blocks * block,
                       .in_memory = type == TMPFS_MAGIC || type == RAMFS_MAGIC,
                       .networked = std::find(networked_types.begin(), networked_types.end(),
                                              type) != networked_types.end()};
  }
};

}  // namespace

FileSystem& real_file_system() {
  static auto* const files = new RealFileSystem;  // Never destroyed: threads use it during exit.
  return *files;
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return "";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

Status make_directories(FileSystem& files, const std::string& path) {
  Status made = files.make_directory(path);
  const std::string parent = parent_of(path);
  if (made.is(ErrorKind::not_found) && !parent.empty() && parent != path) {
    PERDURE_TRY(make_directories(files, parent));
    made = files.make_directory(path);
  }
  return made.is(ErrorKind::exists) ? Status{} : made;
}

}  // namespace perdure
