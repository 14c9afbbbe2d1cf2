#include "base/draft_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/host.hpp"
#include "base/posix_file.hpp"

namespace perdure {

DraftFile::DraftFile(std::string path, bool may_replace)
    : path_(std::move(path)),
      folder_(parent_of(path_).empty() ? "." : parent_of(path_)),
      temporary_path_(fmt::format("{}/perdure-export-{:016x}.tmp", folder_, random_id())),
      may_replace_(may_replace) {}

DraftFile::~DraftFile() {
  if (file_) (void)real_file_system().remove_file(temporary_path_);
}

Error DraftFile::taken() const {
  return make_error(ErrorKind::exists, "{} exists; give --force to replace it", path_);
}

Status DraftFile::create() {
  struct stat status {};
  if (::lstat(path_.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
      return make_error(ErrorKind::exists, "{} exists, and is not a file", path_);
    }
    if (!may_replace_) return taken();
  } else if (errno != ENOENT) {
    return system_failure("create", path_, errno);
  }
  Descriptor file(::open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.valid()) return system_failure("create", path_, errno);
  file_ = make_posix_file(std::move(file), path_);
  return {};
}

Status DraftFile::publish() {
  FileSystem& files = real_file_system();
  PERDURE_TRY(file_->sync());
  PERDURE_TRY(file_->close());
  // Unlike a rename, a link spares a file that has appeared meanwhile. Not all file systems link.
  if (!may_replace_ && files.link(temporary_path_, path_).ok()) {
    PERDURE_TRY(files.remove_file(temporary_path_));
  } else {
    if (!may_replace_ && files.exists(path_).value_or(true)) return taken();
    PERDURE_TRY(files.rename(temporary_path_, path_));
  }
  file_.reset();
  return files.sync_directory(folder_);
}

}  // namespace perdure
