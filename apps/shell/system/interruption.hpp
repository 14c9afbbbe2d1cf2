#pragma once

namespace perdure::cli {

/// From now on, SIGINT, SIGTERM, SIGHUP and SIGPIPE are only noted, so that the caller can clean
/// up. One that was being ignored, as under nohup, still is.
void defer_interruptions();

bool was_interrupted();

/// If a signal was noted, dies of it now, which is what a shell's loop needs in order to stop.
void die_if_interrupted();

}  // namespace perdure::cli
