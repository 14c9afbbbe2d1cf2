#include "mpi_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <climits>

#include "system.hpp"

namespace perdure::recording {
namespace {

bool is_ours(const void* address) {
  Dl_info theirs{};
  Dl_info ours{};
  return ::dladdr(address, &theirs) != 0 &&
         ::dladdr(reinterpret_cast<void*>(&is_ours), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

/// In a loaded library or what that depends on. If it is found, the library is never unloaded.
void* find_in(const char* library, const char* name) {
  void* handle = *library == '\0' ? nullptr : ::dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* address = ::dlsym(handle, name);
  if (address != nullptr && !is_ours(address)) return address;
  ::dlclose(handle);
  return nullptr;
}

/// dlopen mustn't be called from within dl_iterate_phdr, so each walk fetches one name.
void* find_anywhere(const char* name) {
  struct Walk {
    std::size_t skipped = 0;
    Text<PATH_MAX> library;
  };
  const auto visit = [](dl_phdr_info* object, std::size_t, void* context) {
    Walk& walk = *static_cast<Walk*>(context);
    if (walk.skipped-- > 0) return 0;
    walk.library << object->dlpi_name;
    return 1;
  };
  for (std::size_t index = 0;; ++index) {
    Walk walk{index};
    if (::dl_iterate_phdr(visit, &walk) == 0) return nullptr;
    if (void* address = find_in(walk.library.c_str(), name)) return address;
  }
}

/// Python loads an MPI with RTLD_LOCAL, which hides it from RTLD_NEXT.
void* find_near(const void* caller, const char* name) {
  void* address = ::dlsym(RTLD_NEXT, name);
  if (Dl_info module{}; address == nullptr && ::dladdr(caller, &module) != 0) {
    address = find_in(module.dli_fname, name);
  }
  return address;
}

bool identify_mpi(MpiLibrary& mpi, const void* caller) {
  bool is_whole = true;
  const auto find = [&](const char* name) {
    MpiFunction* function = find_mpi_function(name, caller);
    is_whole = is_whole && function != nullptr;
    return function;
  };
  Dl_info module{};
  MpiFunction* comm_rank = find("PMPI_Comm_rank");
  if (!is_whole || ::dladdr(reinterpret_cast<void*>(comm_rank), &module) == 0) return false;
  // The same sources can be built for the standard's own interface, which is a third.
  if (std::strstr(module.dli_fname, "libmpi_abi") != nullptr) return false;

  if (void* world = find_in(module.dli_fname, "ompi_mpi_comm_world")) {
    // A program has its own copy of a library's variable, which the library then uses too.
    void* copy = ::dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    mpi = {.handle_size = sizeof(void*),
           .world = word(copy != nullptr ? copy : world),
           .any_source = -1,
           .ignored_status = 0,
           .status_size = 24,
           .source_offset = 0};
  } else if (find_in(module.dli_fname, "MPIR_Dup_fn") != nullptr) {
    mpi = {.handle_size = sizeof(int),
           .world = 0x44000000,
           .any_source = -2,
           .ignored_status = 1,
           .status_size = 20,
           .source_offset = 8};
  } else {
    return false;
  }
  mpi.comm_rank = comm_rank;
  mpi.comm_size = find("PMPI_Comm_size");
  mpi.comm_test_inter = find("PMPI_Comm_test_inter");
  mpi.comm_group = find("PMPI_Comm_group");
  mpi.comm_remote_group = find("PMPI_Comm_remote_group");
  mpi.group_translate_ranks = find("PMPI_Group_translate_ranks");
  mpi.group_free = find("PMPI_Group_free");
  mpi.test_cancelled = find("PMPI_Test_cancelled");
  return is_whole;
}

}  // namespace

MpiFunction* find_mpi_function(const char* name, const void* caller) {
  const KeptErrno kept;
  void* address = find_near(caller, name);
  if (address == nullptr) address = find_anywhere(name);
  ::dlerror();
  return reinterpret_cast<MpiFunction*>(address);
}

const MpiLibrary* known_mpi(const void* caller) {
  static constinit MpiLibrary library;
  static constinit std::atomic<bool> was_sought;
  static constinit std::atomic<bool> is_known;
  // The first call is MPI_Init's, which no other thread's can come beside.
  if (!was_sought.load(std::memory_order_relaxed) && !was_sought.exchange(true)) {
    is_known = identify_mpi(library, caller);
    ::dlerror();
  }
  return is_known ? &library : nullptr;
}

Word MpiLibrary::handle_at(Word array, std::size_t index) const {
  if (handle_size == sizeof(Word)) return reinterpret_cast<const Word*>(array)[index];
  return reinterpret_cast<const std::uint32_t*>(array)[index];
}

Word MpiLibrary::senders_of(Word communicator) const {
  if (handle_at(word(&communicator)) == world) return 0;
  int is_inter = 0;
  Word group = 0;
  invoke(comm_test_inter, {communicator, word(&is_inter)});
  invoke(is_inter != 0 ? comm_remote_group : comm_group, {communicator, word(&group)});
  return group;
}

void MpiLibrary::release(Word senders) const {
  if (senders != 0) invoke(group_free, {word(&senders)});
}

int MpiLibrary::sender_in(Word status, Word senders) const {
  int was_cancelled = 0;
  invoke(test_cancelled, {status, word(&was_cancelled)});
  int source = was_cancelled != 0 ? -1 : *reinterpret_cast<const int*>(status + source_offset);
  if (source < 0 || senders == 0) return source;
  Word everyone = 0;
  int sender = -1;
  invoke(comm_group, {world, word(&everyone)});
  invoke(group_translate_ranks, {senders, 1, word(&source), everyone, word(&sender)});
  release(everyone);
  return sender;
}

}  // namespace perdure::recording
