#include "base/posix_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/write_queue.hpp"

namespace perdure {
namespace {

class PosixFile final : public File {
 public:
  PosixFile(Descriptor descriptor, std::string path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  Result<std::uint64_t> size() override {
    struct stat status {};
    if (::fstat(descriptor_.get(), &status) != 0) return system_failure("examine", path_, errno);
    return static_cast<std::uint64_t>(status.st_size);
  }

  Result<std::size_t> read_at(std::uint64_t offset, MutableBytes into) override {
    std::size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = ::pread(descriptor_.get(), into.data() + done, into.size() - done,
                                    static_cast<off_t>(offset + done));
      if (count == 0) break;
      if (count > 0) {
        done += static_cast<std::size_t>(count);
      } else if (errno != EINTR) {
        return system_failure("read", path_, errno);
      }
    }
    return done;
  }

  Status write_at(std::uint64_t offset, ByteView bytes) override {
    PERDURE_TRY(check_file_size_limit(offset + bytes.size(), path_));
    while (!bytes.empty()) {
      const ssize_t count =
          ::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (count > 0) {
        offset += static_cast<std::uint64_t>(count);
        bytes = bytes.subspan(static_cast<std::size_t>(count));
      } else if (count == 0) {
        return system_failure("write", path_, ENOSPC);
      } else if (direct_ && is_refusal(errno)) {
        set_direct(false);
      } else if (errno != EINTR) {
        return system_failure("write", path_, errno);
      }
    }
    return {};
  }

  Status allocate(std::uint64_t size) override {
    PERDURE_TRY(check_file_size_limit(size, path_));
    while (::fallocate(descriptor_.get(), 0, 0, static_cast<off_t>(size)) != 0) {
      if (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL) break;
      if (errno != EINTR) return system_failure("write", path_, errno);
    }
    return {};
  }

  Status truncate(std::uint64_t size) override {
    return check(::ftruncate(descriptor_.get(), static_cast<off_t>(size)), "truncate");
  }

  Status sync() override { return check(::fsync(descriptor_.get()), "sync"); }

  Status close() override {
    queue_.reset();
    return check(::close(descriptor_.release()), "close");
  }

  Status start_write(std::uint64_t offset, ByteView bytes) override {
    if (!direct_ || !queue_ || bytes.size() > gib) return write_at(offset, bytes);
    PERDURE_TRY(check_file_size_limit(offset + bytes.size(), path_));
    PERDURE_TRY(await_writes(WriteQueue::capacity - 1));
    queue_->start(offset, bytes);
    return {};
  }

  Status await_writes(std::size_t still_pending) override {
    // Once writes have stopped being queued, the newest ones are not in the queue to be counted.
    while (queue_ && queue_->pending() > (direct_ ? still_pending : 0)) {
      const WriteQueue::Outcome outcome = queue_->finish_oldest();
      if (outcome.error != 0 && !is_refusal(outcome.error)) {
        return system_failure("write", path_, outcome.error);
      }
      if (outcome.written == outcome.bytes.size()) continue;
      PERDURE_TRY(
          write_at(outcome.offset + outcome.written, outcome.bytes.subspan(outcome.written)));
    }
    return {};
  }

  bool set_direct(bool direct) override {
    const int flags = ::fcntl(descriptor_.get(), F_GETFL);
    const int wanted = direct ? flags | O_DIRECT : flags & ~O_DIRECT;
    direct_ = flags >= 0 && ::fcntl(descriptor_.get(), F_SETFL, wanted) == 0 && direct;
    if (direct_ && !queue_) queue_ = WriteQueue::create(descriptor_.get());
    return direct_;
  }

  void prefetch(std::uint64_t offset, std::uint64_t size) override {
    ::posix_fadvise(descriptor_.get(), static_cast<off_t>(offset), static_cast<off_t>(size),
                    POSIX_FADV_WILLNEED);
  }

 private:
  /// The file system or kernel won't do this kind of write, though a plain one may work.
  static bool is_refusal(int code) {
    return code == EINVAL || code == EOPNOTSUPP || code == EAGAIN || code == ECANCELED;
  }

  Status check(int outcome, std::string_view action) const {
    if (outcome != 0) return system_failure(action, path_, errno);
    return {};
  }

  Descriptor descriptor_;
  std::string path_;
  bool direct_ = false;
  std::unique_ptr<WriteQueue> queue_;
};

}  // namespace

std::unique_ptr<File> make_posix_file(Descriptor descriptor, std::string path) {
  return std::make_unique<PosixFile>(std::move(descriptor), std::move(path));
}

Result<std::unique_ptr<File>> create_nameless_file(const std::string& fallback) {
  const std::string chosen = environment_value("TMPDIR");
  const std::string& folder = chosen.empty() ? fallback : chosen;
  std::string label = "a temporary file in " + folder;
  std::string path = folder + "/perdure-XXXXXX";
  Descriptor descriptor(::mkostemp(path.data(), O_CLOEXEC));
  if (!descriptor.valid()) return system_failure("create", label, errno);
  ::unlink(path.c_str());
  return make_posix_file(std::move(descriptor), std::move(label));
}

Status check_file_size_limit(std::uint64_t size, const std::string& path) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    return system_failure("write", path, EFBIG);
  }
  return {};
}

}  // namespace perdure
