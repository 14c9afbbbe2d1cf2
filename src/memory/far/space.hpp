#pragma once

#include <memory>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "memory/far/geometry.hpp"
#include "memory/far/mapping.hpp"
#include "memory/far/pages.hpp"

namespace perdure::far {

/// What is used of the kernel, if it has it. Tests do without.
struct Abilities {
  bool moves = true;          ///< UFFDIO_MOVE, of Linux 6.8.
  bool kernel_faults = true;  ///< Faults in system calls, which take privilege.
};

struct Fault {
  std::uint64_t offset = 0;
  std::uint32_t thread = 0;
  Instant since;
  bool has_waited = false;  ///< For another thread's work on its page.
};

/// A region's addresses, and the kernel's part in paging them. The program sees the *view*, whose
/// missing pages fault. Local pages that it is not to see lie in *crates*: ordinary buffers, which
/// pages enter and leave without a copy. Thread-safe. Only `wake` lets a faulting thread go on.
class Space {
 public:
  static Result<std::unique_ptr<Space>> open(const Geometry& geometry, Abilities wanted);

  std::byte* view() const { return view_.data(); }
  /// Readable when there are new faults.
  int descriptor() const { return faults_.get(); }
  MutableBytes slots(std::uint32_t crate, std::uint32_t first, std::uint32_t count) const;

  /// Appends all that have come. It doesn't wait.
  void take_faults(std::vector<Fault>& faults) const;
  void wake(Range pages) const;

  /// Both map pages that are missing. `move_in` leaves their slots empty.
  Status copy_in(PageNumber first, ByteView bytes) const;
  Status move_in(PageNumber first, MutableBytes from) const;
  /// Unmaps pages into empty slots, so that no write is lost. It stops before one that the kernel
  /// won't let go of, as during direct I/O, and returns how many it took.
  Result<std::uint32_t> move_out(PageNumber first, MutableBytes into) const;
  /// Frees the memory behind slots, or behind pages of the view.
  static Status drop(MutableBytes memory);

  /// Maps zeros at `offset`, if the program has itself dropped what was there.
  Status fill_hole(std::uint64_t offset) const;
  /// From now on an access gets SIGBUS, and a system call EFAULT. It wakes who waits.
  void forbid(Range pages) const;

 private:
  Space(const Geometry& geometry, Mapping view, Mapping crates);
  Status register_areas(Abilities wanted);
  Status copy_to(std::byte* to, ByteView bytes) const;
  std::uint64_t move(std::byte* to, MutableBytes from) const;
  std::byte* address_of(PageNumber page) const { return view() + geometry_.bytes_in(page); }

  const Geometry geometry_;
  const Bytes zeros_;
  Mapping view_;
  Mapping crates_;
  Descriptor faults_;
  Descriptor empty_file_;
  bool moves_ = false;
};

}  // namespace perdure::far
