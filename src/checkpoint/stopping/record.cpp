#include "checkpoint/stopping/record.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "base/descriptor.hpp"
#include "base/file_system.hpp"
#include "base/host.hpp"
#include "base/posix_file.hpp"
#include "storage/format/envelope.hpp"

namespace perdure::record {
namespace {

constexpr std::string_view job_magic = "PRDRJOBS";
/// A command line may take 2 MiB.
constexpr std::uint64_t largest_record = 4 * mib;

}  // namespace

Status write_text(const std::string& path, const std::string& text, mode_t mode, bool synced) {
  const Bytes bytes = seal_envelope(job_magic, bytes_of(text));
  PERDURE_TRY(check_file_size_limit(bytes.size(), path));
  const std::string draft = fmt::format("{}/.{:016x}", parent_of(path), random_id());
  Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, owner_only));
  if (!file.valid()) return system_failure("write", path, errno);
  errno = ENOSPC;  // A short write sets none.
  if (::write(file.get(), bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()) &&
      ::fchmod(file.get(), mode) == 0 && (!synced || ::fsync(file.get()) == 0) &&
      ::close(file.release()) == 0 && std::rename(draft.c_str(), path.c_str()) == 0) {
    return synced ? real_file_system().sync_directory(parent_of(path)) : Status{};
  }
  const Error error = system_failure("write", path, errno);
  ::unlink(draft.c_str());
  return error;
}

Result<std::string> read_text(const std::string& path, uid_t* author) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat facts {};
  if (!file.valid() || ::fstat(file.get(), &facts) != 0) return system_failure("read", path, errno);
  if (author != nullptr) *author = facts.st_uid;
  const auto size = static_cast<std::uint64_t>(facts.st_size);
  if (!S_ISREG(facts.st_mode) || size > largest_record) return malformed(path);
  if (author != nullptr && facts.st_nlink > 1) return damage(path, "it has another name");
  Bytes bytes(size);
  const ssize_t count = ::read(file.get(), bytes.data(), bytes.size());
  if (count < 0) return system_failure("read", path, errno);
  bytes.resize(static_cast<std::size_t>(count));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(job_magic, bytes, path));
  return std::string(text_of(payload));
}

Error malformed(const std::string& path) { return damage(path, "it is not a job's record"); }

Duration polling_interval(const std::string& folder) {
  const bool is_networked = real_file_system().volume(folder).value_or({}).networked;
  return std::chrono::milliseconds(is_networked ? 200 : 20);
}

}  // namespace perdure::record
