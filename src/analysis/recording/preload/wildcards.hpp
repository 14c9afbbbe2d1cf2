#pragma once

// The wildcard receives that have been started and haven't completed. MPI is never called from a
// signal handler, so this part may wait for a lock.

#include <optional>

#include "mpi_library.hpp"

namespace perdure::recording {

struct Wildcard {
  Word request = 0;
  Word senders = 0;  ///< From MpiLibrary::senders_of.
  const void* caller = nullptr;
};

/// False if there are too many already.
bool keep_wildcard(const Wildcard& wildcard);
std::optional<Wildcard> take_wildcard(Word request);
bool has_wildcards();

}  // namespace perdure::recording
