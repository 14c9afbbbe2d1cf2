#pragma once

// Logs the names of files. Pipes, sockets, terminals, /proc and /sys are OpenFile::ignored.

#include "log.hpp"

namespace perdure::recording {

/// With its links followed, so that jobs agree on a file's name. 0 if the descriptor isn't open.
///
/// Asking the kernel costs as much as opening a file. So once a folder has shown no links, the path
/// that the program has `given`, unless that is null, is taken as it is.
Reference name_descriptor(Process& process, int descriptor, const char* given);

/// For a path that wasn't opened. It is made absolute, but its links aren't followed.
Reference name_path(Process& process, int folder, const char* path);

}  // namespace perdure::recording
