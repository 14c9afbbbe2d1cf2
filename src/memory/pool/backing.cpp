#include "memory/pool/backing.hpp"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/host.hpp"
#include "base/posix_file.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"

namespace perdure::pool {
namespace {

constexpr std::string_view pool_mark = "PERDURE POOL 1\n";
constexpr std::uint64_t huge_page = 2 * mib;
constexpr std::uint32_t most_nodes = 1024;

Result<std::uint64_t> read_number(const std::string& path) {
  PERDURE_ASSIGN(const std::string text, read_small_file(path));
  if (const auto number = whole_number<std::uint64_t>(trimmed(text))) return *number;
  return make_error(ErrorKind::io, "{} holds no number", path);
}

/// The sum of some lines of a node's meminfo, such as "Node 0 MemFree:  1024 kB".
Result<std::uint64_t> node_bytes(std::uint32_t node, std::initializer_list<std::string_view> keys) {
  const auto text = read_small_file(fmt::format("/sys/devices/system/node/node{}/meminfo", node));
  if (!text.ok() || node >= most_nodes) {
    return make_error(ErrorKind::not_found,
                      "this host has no NUMA node {}; `perdure doctor` lists those it has", node);
  }
  std::uint64_t sum = 0;
  for (const std::string_view line : split(*text, '\n')) {
    std::vector<std::string_view> words = split(line, ' ');
    std::erase(words, "");
    if (words.size() > 3 && std::ranges::find(keys, words[2]) != keys.end()) {
      sum += whole_number<std::uint64_t>(words[3]).value_or(0) * kib;
    }
  }
  return sum;
}

Status check_size_given(std::uint64_t size) {
  if (size > 0) return {};
  return Error{ErrorKind::invalid_argument, "say how much to lend, as in --size 8GiB"};
}

Status bind_to_node(MutableBytes mapped, std::uint32_t node) {
  std::array<unsigned long, most_nodes / 64> mask{};
  mask.at(node / 64) = 1UL << (node % 64);
  if (::syscall(SYS_mbind, mapped.data(), mapped.size(), MPOL_BIND, mask.data(), most_nodes + 1,
                0) == 0) {
    return {};
  }
  return system_failure("bind memory to", fmt::format("NUMA node {}", node), errno);
}

}  // namespace

Backing::Backing(Source source)
    : source_(std::move(source)), alignment_(static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE))) {}

Backing::~Backing() {
  if (!mapped_.empty()) ::munmap(mapped_.data(), mapped_.size());
  // An idle client may still map it. Left whole, it would stay taken, and truncated, kill that
  // client.
  if (!mapped_.empty() && !is_device_) punch_hole({0, mapped_.size()});
  if (!owned_path_.empty()) ::unlink(owned_path_.c_str());
}

Result<std::unique_ptr<Backing>> Backing::open(const Source& source, std::uint64_t least_size) {
  if (source.node && !source.path.empty()) {
    return Error{ErrorKind::invalid_argument, "a pool lends a NUMA node or a path, not both"};
  }
  std::unique_ptr<Backing> backing(new Backing(source));
  PERDURE_TRY(source.path.empty() ? backing->open_memory(least_size)
                                  : backing->open_path(least_size));
  return backing;
}

std::string Backing::describe() const {
  if (source_.node) return fmt::format("NUMA node {}", *source_.node);
  return source_.path.empty() ? "DRAM" : source_.path;
}

/// Addresses cost nothing, so it maps all that the pool could grow to, if the process may.
Status Backing::map(std::uint64_t wanted, std::uint64_t least) {
  for (;; wanted /= 2) {
    const std::uint64_t size = round_up(std::max(wanted, least), alignment_);
    void* const start =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
    if (start != MAP_FAILED) {
      mapped_ = {static_cast<std::byte*>(start), size};
      ::madvise(start, size, MADV_DONTDUMP);
      return {};
    }
    if (errno != ENOMEM || wanted <= least) return system_failure("map", describe(), errno);
  }
}

Status Backing::open_memory(std::uint64_t least_size) {
  PERDURE_TRY(check_size_given(least_size));
  PERDURE_TRY(check_room(least_size));
  file_ = Descriptor(::memfd_create("perdure-pool", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file_.valid()) return system_failure("create", "shared memory", errno);
  auto all = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * alignment_;
  while (all > 0 && !check_file_size_limit(round_up(all, alignment_), "").ok()) all /= 2;
  PERDURE_TRY(map(all, least_size));
  PERDURE_TRY(check_file_size_limit(mapped_.size(), "shared memory"));
  if (::ftruncate(file_.get(), static_cast<off_t>(mapped_.size())) != 0) {
    return system_failure("size", "shared memory", errno);
  }
  ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
  ::madvise(mapped_.data(), mapped_.size(), MADV_HUGEPAGE);
  return source_.node ? bind_to_node(mapped_, *source_.node) : Status{};
}

Status Backing::open_path(std::uint64_t least_size) {
  const std::string& path = source_.path;
  // A mistyped device would otherwise become a file in /dev, which is RAM.
  const int creates = path.starts_with("/dev/dax") ? 0 : O_CREAT;
  file_ = Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | creates, 0600));
  struct stat status {};
  if (!file_.valid() || ::fstat(file_.get(), &status) != 0) {
    return system_failure("open", path, errno);
  }
  if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) {
    return make_error(ErrorKind::invalid_argument, "{} is neither a file nor a DAX device", path);
  }
  // Clients get this very descriptor, so the lock lasts as long as one of them maps it.
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return make_error(ErrorKind::busy,
                      "{} is in use by another pool, or by an earlier one's clients", path);
  }
  return S_ISCHR(status.st_mode)
             ? open_device(status.st_rdev)
             : open_file(static_cast<std::uint64_t>(status.st_size),
                         static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE, least_size);
}

Status Backing::check_overwritable(ByteView start) const {
  if (source_.overwrites || text_of(start).starts_with(pool_mark)) return {};
  return make_error(ErrorKind::exists,
                    "{} may hold data, which lending it would destroy; --force allows that",
                    source_.path);
}

Status Backing::open_device(std::uint64_t device) {
  const std::string folder = fmt::format("/sys/dev/char/{}:{}/", major(device), minor(device));
  const Result<std::uint64_t> size = read_number(folder + "size");
  if (!size.ok() || *size == 0) {
    return make_error(ErrorKind::invalid_argument, "{} is not a DAX device", source_.path);
  }
  is_device_ = true;
  start_ = alignment_ = std::max(alignment_, read_number(folder + "align").value_or(huge_page));
  PERDURE_TRY(map(*size, *size));
  PERDURE_TRY(check_overwritable(mapped_));
  pool_mark.copy(reinterpret_cast<char*>(at(0)), pool_mark.size());
  return {};
}

Status Backing::open_file(std::uint64_t present_size, std::uint64_t present_room,
                          std::uint64_t least_size) {
  const std::string& path = source_.path;
  if (present_size > 0) {
    Bytes start(pool_mark.size());
    if (::pread(file_.get(), start.data(), start.size(), 0) < 0) {
      return system_failure("read", path, errno);
    }
    PERDURE_TRY(check_overwritable(start));
  }
  std::error_code error;
  const std::string real_path = std::filesystem::canonical(path, error);
  if (error) return system_failure("open", path, error.value());
  if (present_size == 0) owned_path_ = real_path;
  PERDURE_TRY(check_size_given(least_size));
  PERDURE_TRY(check_file_size_limit(huge_page + least_size, path));
  struct statvfs volume {};
  if (::fstatvfs(file_.get(), &volume) != 0) return system_failure("examine", path, errno);
  if (const std::uint64_t room = volume.f_bavail * volume.f_frsize + present_room;
      least_size > room) {
    return make_error(ErrorKind::no_space, "the file system of {} has only {} free", path,
                      format_size(room));
  }
  owned_path_ = real_path;
  if (::ftruncate(file_.get(), 0) != 0 || ::fchmod(file_.get(), 0600) != 0 ||
      ::pwrite(file_.get(), pool_mark.data(), pool_mark.size(), 0) < 0) {
    return system_failure("write", path, errno);
  }
  // A DAX file system gives huge pages only to offsets that are aligned for them.
  start_ = huge_page;
  return map(start_ + volume.f_blocks * volume.f_frsize, start_ + least_size);
}

/// Beyond this, the kernel wouldn't refuse, but kill some process.
Status Backing::check_room(std::uint64_t size) const {
  if (!source_.path.empty()) return {};
  std::uint64_t room = memory_facts().headroom_bytes;
  if (source_.node) {
    PERDURE_ASSIGN(const std::uint64_t on_node,
                   node_bytes(*source_.node, {"MemFree:", "Active(file):", "Inactive(file):"}));
    room = std::min(room, on_node);
  }
  if (size <= room) return {};
  return make_error(ErrorKind::no_space, "cannot take {} of {}: only {} is free", format_size(size),
                    describe(), format_size(room));
}

Status Backing::take(const remote::Extent& extent) {
  if (!is_device_) {
    PERDURE_TRY(check_room(extent.size));
    PERDURE_TRY(check_file_size_limit(extent.offset + extent.size, describe()));
    while (::fallocate(file_.get(), 0, static_cast<off_t>(extent.offset),
                       static_cast<off_t>(extent.size)) != 0) {
      const int code = errno;
      if (code == EINTR) continue;
      // Not give_back, which may write: the extent lies past the end of the file.
      punch_hole(extent);
      Error error = system_failure("reserve room in", describe(), code);
      if (code == EOPNOTSUPP) error.message += "; lend a file on a file system that has fallocate";
      return error;
    }
  }
  // A file's new blocks are zeros, and writing them would only send them to its disk.
  if (is_device_ || source_.path.empty()) {
    ::madvise(at(round_down(extent.offset, alignment_)), extent.size, MADV_POPULATE_WRITE);
  }
  if (is_device_) std::memset(at(extent.offset), 0, extent.size);
  return {};
}

void Backing::zero(const remote::Extent& extent) {
  // Zeros that are written to a file go to its disk.
  const bool is_file = !is_device_ && !source_.path.empty();
  if (!is_file || ::fallocate(file_.get(), FALLOC_FL_ZERO_RANGE, static_cast<off_t>(extent.offset),
                              static_cast<off_t>(extent.size)) != 0) {
    std::memset(at(extent.offset), 0, extent.size);
  }
}

void Backing::give_back(const remote::Extent& extent) {
  if (is_device_ || !punch_hole(extent)) std::memset(at(extent.offset), 0, extent.size);
}

bool Backing::punch_hole(const remote::Extent& extent) {
  return ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(extent.offset), static_cast<off_t>(extent.size)) == 0;
}

}  // namespace perdure::pool
