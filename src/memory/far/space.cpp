#include "memory/far/space.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace perdure::far {
namespace {

// Debian 12's headers lack UFFDIO_MOVE, and older ones the rest.

constexpr int user_faults_only = 1;
constexpr unsigned long new_from_device = _IO(0xAA, 0);
constexpr int remap_and_keep_source = 4;
constexpr std::uint64_t move_feature = 1U << 16;
constexpr std::uint64_t move_without_waking = 1U << 0;
constexpr std::uint64_t move_holes_too = 1U << 1;

struct MoveRequest {
  std::uint64_t to;
  std::uint64_t from;
  std::uint64_t length;
  std::uint64_t mode;
  std::int64_t moved;
};

constexpr unsigned long move_request = _IOWR(UFFDIO, 5, MoveRequest);

/// The kernel asks for another try while it migrates or swaps a page.
constexpr int most_fruitless_moves = 100;

std::uint64_t number_of(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

bool is_present(std::byte* address) {
  unsigned char flags = 0;
  return ::mincore(address, 1, &flags) != 0 || (flags & 1U) != 0;
}

Result<Descriptor> open_userfaultfd(bool with_kernel_faults) {
  constexpr int flags = O_CLOEXEC | O_NONBLOCK;
  const auto ask = [](int all) {
    return Descriptor(static_cast<int>(::syscall(SYS_userfaultfd, all)));
  };
  Descriptor faults;
  if (with_kernel_faults) faults = ask(flags);
  if (with_kernel_faults && !faults.valid()) {
    const Descriptor device(::open("/dev/userfaultfd", O_RDWR | O_CLOEXEC));
    if (device.valid()) faults = Descriptor(::ioctl(device.get(), new_from_device, flags));
  }
  if (!faults.valid()) faults = ask(flags | user_faults_only);
  if (faults.valid()) return faults;
  Error error = system_failure("open", "a userfaultfd", errno);
  error.message += fmt::format(
      "; it takes Linux 5.11, and a container must allow it; with {}=1 the program runs without",
      local_variable);
  return error;
}

bool agree_on(const Descriptor& faults, std::uint64_t features) {
  uffdio_api api{UFFD_API, features | UFFD_FEATURE_THREAD_ID, 0};
  return ::ioctl(faults.get(), UFFDIO_API, &api) == 0;
}

bool register_area(const Descriptor& faults, const Mapping& area, std::uint64_t mode) {
  uffdio_register request{{number_of(area.data()), area.size()}, mode, 0};
  return ::ioctl(faults.get(), UFFDIO_REGISTER, &request) == 0;
}

/// Takes the pages away in one step too, but to a new mapping, of which a process may have few.
bool remap_out(std::byte* from, MutableBytes into) {
  const long taken = ::syscall(SYS_mremap, from, into.size(), into.size(),
                               MREMAP_MAYMOVE | remap_and_keep_source, nullptr);
  if (taken == -1) return false;
  std::memcpy(into.data(), reinterpret_cast<void*>(taken), into.size());
  ::munmap(reinterpret_cast<void*>(taken), into.size());
  return true;
}

}  // namespace

Space::Space(const Geometry& geometry, Mapping view, Mapping crates)
    : geometry_(geometry),
      zeros_(system_page_size()),
      view_(std::move(view)),
      crates_(std::move(crates)) {}

Result<std::unique_ptr<Space>> Space::open(const Geometry& geometry, Abilities wanted) {
  const std::uint64_t crate_size = geometry.bytes_in(geometry.crate_pages);
  PERDURE_ASSIGN(Mapping view,
                 Mapping::for_pages(geometry.bytes_in(geometry.pages), geometry.page_size));
  PERDURE_ASSIGN(Mapping crates,
                 Mapping::for_pages(geometry.crates * crate_size, geometry.page_size));
  // A core file would show zeros for what is elsewhere.
  ::madvise(view.data(), view.size(), MADV_DONTDUMP);
  ::madvise(crates.data(), crates.size(), MADV_DONTDUMP);
  std::unique_ptr<Space> space(new Space(geometry, std::move(view), std::move(crates)));
  PERDURE_TRY(space->register_areas(wanted));
  space->empty_file_ = Descriptor(::memfd_create("perdure-far-lost", MFD_CLOEXEC));
  if (!space->empty_file_.valid()) return system_failure("make", "a file in memory", errno);
  return space;
}

Status Space::register_areas(Abilities wanted) {
  PERDURE_ASSIGN(faults_, open_userfaultfd(wanted.kernel_faults));
  // Pages move only to registered memory. No crate is ever write-protected, so none faults.
  moves_ = wanted.moves && agree_on(faults_, move_feature) &&
           register_area(faults_, crates_, UFFDIO_REGISTER_MODE_WP);
  if (!moves_) {
    PERDURE_ASSIGN(faults_, open_userfaultfd(wanted.kernel_faults));
    if (!agree_on(faults_, 0)) return system_failure("set up", "a userfaultfd", errno);
    Bytes probe(system_page_size());
    if (!remap_out(view(), probe)) {
      return Error{ErrorKind::unsupported, "far regions need MREMAP_DONTUNMAP, of Linux 5.7"};
    }
  }
  if (register_area(faults_, view_, UFFDIO_REGISTER_MODE_MISSING)) return {};
  return system_failure("register memory with", "a userfaultfd", errno);
}

MutableBytes Space::slots(std::uint32_t crate, std::uint32_t first, std::uint32_t count) const {
  const std::uint64_t slot = std::uint64_t{crate} * geometry_.crate_pages + first;
  return {crates_.data() + geometry_.bytes_in(slot), geometry_.bytes_in(count)};
}

void Space::take_faults(std::vector<Fault>& faults) const {
  std::array<uffd_msg, 16> messages;
  for (std::size_t count = messages.size(); count == messages.size();) {
    const ssize_t bytes = ::read(faults_.get(), messages.data(), sizeof messages);
    if (bytes <= 0) return;
    count = static_cast<std::size_t>(bytes) / sizeof(uffd_msg);
    const Instant now = std::chrono::steady_clock::now();
    for (const uffd_msg& message : std::span(messages).first(count)) {
      faults.push_back({message.arg.pagefault.address - number_of(view()),
                        message.arg.pagefault.feat.ptid, now});
    }
  }
}

void Space::wake(Range pages) const {
  uffdio_range range{number_of(address_of(pages.first)),
                     geometry_.bytes_in(pages.end - pages.first)};
  ::ioctl(faults_.get(), UFFDIO_WAKE, &range);
}

Status Space::copy_to(std::byte* to, ByteView bytes) const {
  std::uint64_t step = bytes.size();
  for (std::uint64_t done = 0; done < bytes.size();) {
    uffdio_copy request{number_of(to + done), number_of(bytes.data() + done),
                        std::min(step, bytes.size() - done), UFFDIO_COPY_MODE_DONTWAKE, 0};
    ::ioctl(faults_.get(), UFFDIO_COPY, &request);
    if (request.copy > 0) {
      done += static_cast<std::uint64_t>(request.copy);
    } else if (errno == ENOENT && step > zeros_.size()) {
      step = zeros_.size();  // The program has split the mapping, as mlock does.
    } else if (errno != EAGAIN) {
      return system_failure("map", "a page", errno);
    }
  }
  return {};
}

/// Returns how many bytes have moved.
std::uint64_t Space::move(std::byte* to, MutableBytes from) const {
  std::uint64_t done = 0;
  for (int fruitless = 0; fruitless < most_fruitless_moves; ++fruitless) {
    MoveRequest request{number_of(to + done), number_of(from.data() + done), from.size() - done,
                        move_without_waking | move_holes_too, 0};
    if (::ioctl(faults_.get(), move_request, &request) == 0) return from.size();
    if (request.moved > 0) {
      done += static_cast<std::uint64_t>(request.moved);
      fruitless = 0;
    } else if (errno == EEXIST && !is_present(from.data() + done)) {
      // It has moved, though the kernel didn't count it. To go on without it would lose it.
      done += zeros_.size();
      if (done == from.size()) break;
      fruitless = 0;
    } else if (errno != EAGAIN) {
      break;
    }
  }
  return done;
}

Status Space::copy_in(PageNumber first, ByteView bytes) const {
  return copy_to(address_of(first), bytes);
}

Status Space::move_in(PageNumber first, MutableBytes from) const {
  const std::uint64_t moved = moves_ ? move(address_of(first), from) : 0;
  if (moved == from.size()) return {};
  PERDURE_TRY(copy_to(address_of(first) + moved, from.subspan(moved)));
  return drop(from);
}

Result<std::uint32_t> Space::move_out(PageNumber first, MutableBytes into) const {
  std::uint64_t moved = 0;
  if (moves_) {
    moved = move(into.data(), {address_of(first), into.size()});
  } else if (remap_out(address_of(first), into)) {
    moved = into.size();
  }
  const auto whole = static_cast<std::uint32_t>(moved / geometry_.page_size);
  if (const std::uint64_t part = moved % geometry_.page_size; part != 0) {
    PERDURE_TRY(move_in(first + whole, into.subspan(moved - part, part)));
  }
  return whole;
}

Status Space::drop(MutableBytes memory) {
  if (::madvise(memory.data(), memory.size(), MADV_DONTNEED) == 0) return {};
  return system_failure("free", "pages, which mlockall may have locked", errno);
}

Status Space::fill_hole(std::uint64_t offset) const {
  const Status filled = copy_to(view() + round_down(offset, zeros_.size()), zeros_);
  return filled.is(ErrorKind::exists) ? Status{} : filled;
}

void Space::forbid(Range pages) const {
  // This is past the end of a file. UFFDIO_POISON would be logged as a failure of the hardware.
  std::byte* const start = address_of(pages.first);
  const std::uint64_t size = geometry_.bytes_in(pages.end - pages.first);
  if (::syscall(SYS_mmap, start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                empty_file_.get(), 0L) == -1) {
    ::kill(::getpid(), SIGBUS);
  }
  ::madvise(start, size, MADV_DONTFORK);
  wake(pages);
}

}  // namespace perdure::far
