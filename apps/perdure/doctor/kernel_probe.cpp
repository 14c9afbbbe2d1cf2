#include "doctor/kernel_probe.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <memory>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "base/write_queue.hpp"
#include "doctor/folder_probe.hpp"

namespace perdure::cli {
namespace {

// Older headers lack these.
constexpr int populate_write_advice = 23;
constexpr int collapse_advice = 25;
constexpr int user_mode_only = 1;

constexpr std::size_t huge_page = 2 * mib;

Status try_io_uring(const std::string& folder) {
  PERDURE_ASSIGN(const Descriptor file, create_nameless(folder));
  const auto queue = WriteQueue::create(file.get());
  if (!queue) return Error{ErrorKind::unsupported, "it is disabled, or this build lacks liburing"};
  queue->start(0, bytes_of("probe"));
  const int cause = queue->finish_oldest().error;
  return cause == 0 ? Status{} : system_failure("write through", "io_uring", cause);
}

/// Gives `advice` on one huge page's worth of a shared file, mapped at an address aligned for it.
Status try_advice(const std::string& folder, int advice) {
  PERDURE_ASSIGN(const Descriptor file, create_nameless(folder));
  if (const int cause = ::posix_fallocate(file.get(), 0, huge_page); cause != 0) {
    return system_failure("allocate memory in", folder, cause);
  }
  void* const reserved =
      ::mmap(nullptr, 2 * huge_page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) return system_failure("map memory in", folder, errno);
  const auto unmap = [](void* memory) { ::munmap(memory, 2 * huge_page); };
  const std::unique_ptr<void, decltype(unmap)> mapping(reserved, unmap);

  void* aligned = reserved;
  std::size_t room = 2 * huge_page;
  std::align(huge_page, huge_page, aligned, room);
  if (::mmap(aligned, huge_page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(), 0) ==
      MAP_FAILED) {
    return system_failure("map memory in", folder, errno);
  }
  *static_cast<volatile char*>(aligned) = 1;
  if (::madvise(aligned, huge_page, advice) != 0) return system_failure("use it in", folder, errno);
  return {};
}

Status try_userfaultfd() {
  const auto open_with = [](int flags) {
    return Descriptor(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | flags)));
  };
  Descriptor faults = open_with(user_mode_only);
  if (!faults.valid() && errno == EINVAL) faults = open_with(0);  // Before Linux 5.11.
  uffdio_api handshake{.api = UFFD_API};
  if (faults.valid() && ::ioctl(faults.get(), UFFDIO_API, &handshake) == 0) return {};
  return system_failure("open", "one", errno);
}

KernelFeature feature(std::string_view name, const Status& tried, std::string_view with,
                      std::string_view without) {
  if (tried.ok()) return {name, true, std::string(with)};
  return {name, false, fmt::format("{} ({})", without, tried.error().message)};
}

}  // namespace

std::vector<KernelFeature> probe_kernel(const std::string& staging_folder) {
  return {feature("io_uring", try_io_uring(staging_folder), "a flush keeps several writes going",
                  "a flush makes one write at a time"),
          feature("MADV_COLLAPSE", try_advice(staging_folder, collapse_advice),
                  "staging can use huge pages", "staging uses small pages"),
          feature("MADV_POPULATE_WRITE", try_advice(staging_folder, populate_write_advice),
                  "staging is faulted in at one call", "staging is faulted in page by page"),
          feature("userfaultfd", try_userfaultfd(), "checkpoints do not need it",
                  "checkpoints do not need it")};
}

}  // namespace perdure::cli
