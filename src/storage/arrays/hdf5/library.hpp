#pragma once

// HDF5's lock, identifiers and errors.

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

#include "storage/format/region.hpp"

namespace perdure::arrays::hdf5 {

/// Held around every call, since the library may have been built without a lock of its own. It
/// also keeps the library from printing errors on this thread.
class Turn {
 public:
  Turn();

 private:
  std::lock_guard<std::recursive_mutex> lock_;
};

/// Owns an identifier of any kind, or a negative number from a call that failed. It must end
/// during a Turn.
class Id {
 public:
  Id() = default;
  explicit Id(hid_t id) : id_(id) {}
  Id(Id&& other) noexcept : id_(other.release()) {}
  Id& operator=(Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id() {
    if (valid()) H5Idec_ref(id_);
  }

  bool valid() const { return id_ >= 0; }
  hid_t operator*() const { return id_; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_ = -1;
};

/// Why the last call failed. Any other call, even an Id's end, makes the library forget.
[[nodiscard]] Error last_error();
Result<Id> checked(hid_t id);
Status succeeded(herr_t outcome);

/// For a file on disk, with a bounded cache.
Id file_access();
/// Makes a list of link or dataset access refuse to go into other files.
Id within_file(hid_t list_class);
/// A scalar's for no extents.
Id space_of(const Extents& shape);

}  // namespace perdure::arrays::hdf5
