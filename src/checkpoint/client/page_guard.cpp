#include "checkpoint/client/page_guard.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <span>
#include <sstream>

namespace perdure {
namespace {

// Debian 12's headers lack all of these, which are those of Linux 6.7.

constexpr int user_mode_only = 1;
constexpr std::uint64_t protect_unpopulated = 1U << 13;
constexpr std::uint64_t protect_asynchronously = 1U << 15;

constexpr std::uint64_t fail_unless_watched = 1U << 1;
constexpr std::uint64_t page_is_written = 1U << 1;
constexpr std::uint64_t page_is_present = 1U << 3;
constexpr std::uint64_t page_is_swapped = 1U << 4;

struct ScannedRun {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t categories;
};

struct Scan {
  std::uint64_t size = sizeof(Scan);
  std::uint64_t flags = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t walk_end = 0;
  std::uint64_t runs = 0;
  std::uint64_t most_runs = 0;
  std::uint64_t most_pages = 0;
  std::uint64_t inverted = 0;
  std::uint64_t all_of = 0;
  std::uint64_t any_of = 0;
  std::uint64_t returned = 0;
};

constexpr unsigned long pagemap_scan = _IOWR('f', 16, Scan);

constexpr const char* page_map_path = "/proc/self/pagemap";

bool is_private_and_anonymous(PageRange range) {
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; range.start < range.end && std::getline(mappings, line);) {
    std::istringstream fields(line);
    fields.imbue(std::locale::classic());
    PageRange mapping;
    char dash = 0;
    std::string access;
    std::string unused;
    std::string inode;
    fields >> std::hex >> mapping.start >> dash >> mapping.end >> access >> unused >> unused >>
        inode;
    if (mapping.end <= range.start) continue;
    if (mapping.start > range.start || !access.ends_with('p') || inode != "0") return false;
    range.start = mapping.end;
  }
  return range.start >= range.end;
}

}  // namespace

Result<PageGuard> PageGuard::open() {
  // Only faults in user mode need no privilege. Those that the kernel resolves aren't restricted.
  Descriptor faults(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | user_mode_only)));
  if (!faults.valid()) return system_failure("open", "a userfaultfd", errno);
  uffdio_api api{UFFD_API, protect_unpopulated | protect_asynchronously, 0};
  if (::ioctl(faults.get(), UFFDIO_API, &api) != 0) {
    return Error{ErrorKind::unsupported, "it needs Linux 6.7 with userfaultfd write protection"};
  }
  Descriptor page_map(::open(page_map_path, O_RDONLY | O_CLOEXEC));
  if (!page_map.valid()) return system_failure("open", page_map_path, errno);
  Scan nothing;
  if (::ioctl(page_map.get(), pagemap_scan, &nothing) < 0) {
    return system_failure("scan", page_map_path, errno);
  }
  return PageGuard(std::move(faults), std::move(page_map));
}

std::uint64_t PageGuard::page_size() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

/// Returns the system's error, which is EBUSY if another userfaultfd has any of it.
int PageGuard::claim(PageRange range) {
  uffdio_register request{{range.start, range.size()}, UFFDIO_REGISTER_MODE_WP, 0};
  return ::ioctl(faults_.get(), UFFDIO_REGISTER, &request) == 0 ? 0 : errno;
}

Status PageGuard::protect(PageRange range) {
  uffdio_writeprotect request{{range.start, range.size()}, UFFDIO_WRITEPROTECT_MODE_WP};
  if (::ioctl(faults_.get(), UFFDIO_WRITEPROTECT, &request) == 0) return {};
  return system_failure("write-protect", "memory", errno);
}

Status PageGuard::watch(PageRange range) {
  if (!is_private_and_anonymous(range)) {
    return Error{ErrorKind::unsupported, "the memory is shared, or backed by a file"};
  }
  if (const int cause = claim(range); cause != 0) return system_failure("watch", "memory", cause);
  return protect(range);
}

/// Asks for the pages that are still protected, and returns the gaps. Asking for the written ones
/// would miss pages that were discarded, which some kernels put in no category at all.
Result<std::vector<PageRange>> PageGuard::find_written(PageRange range) {
  std::vector<PageRange> written;
  std::array<ScannedRun, 256> runs{};
  std::uint64_t known_to = range.start;
  for (std::uint64_t from = range.start; from < range.end;) {
    Scan scan{.flags = fail_unless_watched,
              .start = from,
              .end = range.end,
              .runs = reinterpret_cast<std::uintptr_t>(runs.data()),
              .most_runs = runs.size(),
              .inverted = page_is_written,
              .all_of = page_is_written,
              .any_of = page_is_present | page_is_swapped,
              .returned = page_is_written};
    const int count = ::ioctl(page_map_.get(), pagemap_scan, &scan);
    if (count < 0 || scan.walk_end <= from) return system_failure("scan", page_map_path, errno);
    for (const ScannedRun& run : std::span(runs).first(static_cast<std::size_t>(count))) {
      if (run.start > known_to) written.push_back({known_to, run.start});
      known_to = std::max(known_to, run.end);
    }
    from = scan.walk_end;
  }
  if (known_to < range.end) written.push_back({known_to, range.end});
  return written;
}

Result<std::vector<PageRange>> PageGuard::take_written(PageRange range) {
  PERDURE_ASSIGN(std::vector<PageRange> written, find_written(range));
  // The scan can't tell whose protection it saw, and the memory may have been mapped anew.
  if (const int cause = claim(range); cause != 0) return system_failure("watch", "memory", cause);
  // Each page that is protected here is reported, so a write by another thread is never lost.
  for (const PageRange& pages : written) PERDURE_TRY(protect(pages));
  return written;
}

void PageGuard::release(PageRange range) {
  // Some kernels would let this undo another userfaultfd's claim.
  if (claim(range) == EBUSY) return;
  uffdio_range request{range.start, range.size()};
  ::ioctl(faults_.get(), UFFDIO_UNREGISTER, &request);
}

}  // namespace perdure
