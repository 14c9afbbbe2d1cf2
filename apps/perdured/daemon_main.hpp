#pragma once

#include <string>

#include "checkpoint/engine/daemon.hpp"

namespace perdure {

inline constexpr int could_not_do_it = 2;

/// What happens as soon as the socket accepts connections.
struct DaemonStart {
  bool detaches = false;   ///< The caller's process returns, and a child of it serves.
  bool announces = false;  ///< It prints a line.
};

/// Runs the daemon on a socket, and returns the process's exit status. Finding that another daemon
/// has the socket is success.
int run_daemon(const std::string& socket, DaemonStart start, const DaemonOptions& options);

/// The same for the keeper of a model cache, which the library starts.
int run_keeper();

}  // namespace perdure
