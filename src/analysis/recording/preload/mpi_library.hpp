#pragma once

// The program's MPI, whichever that is. This library is built without one.

#include <array>
#include <cstddef>
#include <cstdint>

namespace perdure::recording {

/// Every argument of the functions that we call or replace is an integer or a pointer, which takes
/// one register or one slot of the stack on x86-64 and AArch64, and a function ignores any further
/// ones. So twelve words pass on any call to any MPI.
using Word = std::uintptr_t;
using MpiArguments = std::array<Word, 12>;
using MpiFunction = int(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

inline int invoke(MpiFunction* function, const MpiArguments& a) {
  return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

template <class T>
Word word(T* pointer) {
  return reinterpret_cast<Word>(pointer);
}

/// The definition that `caller` would have got without this library. Null if there is none.
MpiFunction* find_mpi_function(const char* name, const void* caller);

/// What differs between the binary interfaces of Open MPI and of MPICH and its derivatives.
struct MpiLibrary {
  /// Room for one of either's.
  using MpiStatus = std::array<Word, 3>;

  std::size_t handle_size = 0;
  Word world = 0;
  int any_source = 0;
  Word ignored_status = 0;
  std::size_t status_size = 0;
  std::size_t source_offset = 0;

  MpiFunction* comm_rank = nullptr;
  MpiFunction* comm_size = nullptr;
  MpiFunction* comm_test_inter = nullptr;
  MpiFunction* comm_group = nullptr;
  MpiFunction* comm_remote_group = nullptr;
  MpiFunction* group_translate_ranks = nullptr;
  MpiFunction* group_free = nullptr;
  MpiFunction* test_cancelled = nullptr;

  Word handle_at(Word array, std::size_t index = 0) const;

  /// The group whose ranks a receive on that communicator names. 0 for the world's.
  Word senders_of(Word communicator) const;
  void release(Word senders) const;
  /// In MPI_COMM_WORLD. Negative if the receive was cancelled, or the sender is in another world.
  int sender_in(Word status, Word senders) const;
};

/// Null for an MPI of another kind, of whose calls only the times are recorded.
const MpiLibrary* known_mpi(const void* caller);

}  // namespace perdure::recording
