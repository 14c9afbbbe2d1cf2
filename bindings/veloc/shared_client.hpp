#pragma once

// The one client of this process, which the C and C++ APIs share. This is their boundary: nothing
// here throws, and each failure is printed once, after the name of the `call` that met it.

#include <mpi.h>

#include <functional>
#include <optional>
#include <string_view>

#include "veloc/client.hpp"

namespace perdure::drop_in {

/// These two succeed at once if there is a client. Unless it is finalized first, it is closed by
/// MPI_Finalize or at exit.
bool initialize(std::string_view call, MPI_Comm communicator, std::string_view settings_file);
bool initialize_single(std::string_view call, unsigned owner, std::string_view settings_file);
bool is_initialized();
bool finalize(std::string_view call, bool drain);

/// Runs `action` with the client to itself, and returns whether it succeeded.
bool with_client(std::string_view call, const std::function<Status(Client&)>& action);

/// The same for an action that gives a value.
template <class T, class Action>
std::optional<T> from_client(std::string_view call, const Action& action) {
  std::optional<T> value;
  with_client(call, [&](Client& client) -> Status {
    PERDURE_ASSIGN(value, action(client));
    return {};
  });
  return value;
}

}  // namespace perdure::drop_in
