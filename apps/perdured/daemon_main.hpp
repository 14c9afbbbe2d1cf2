#pragma once

#include <string>

#include "checkpoint/engine/daemon.hpp"

namespace perdure {

inline constexpr int could_not_do_it = 2;

/// Runs the daemon on a socket, and returns the process's exit status. With `detach`, the caller's
/// process returns as soon as the socket accepts connections, and a child of it serves. Finding
/// that another daemon has the socket is success.
int run_daemon(const std::string& socket, bool detach, const DaemonOptions& options);

/// The same for the keeper of a model cache, which the library starts.
int run_keeper();

}  // namespace perdure
