#pragma once

// Between a supervisor under `perdure run --on` and its child that talks to the fabric service.
// The child preempts the job as any other would, and prints lines. One that starts with none of
// these words is for the user.

#include <csignal>
#include <string_view>

namespace perdure::jobs::attendance {

inline constexpr std::string_view forget = "!forget";  ///< The variables that it has set.
inline constexpr std::string_view variable = "!set ";  ///< NAME=value, for the next launch.
inline constexpr std::string_view ready = "!ready";    ///< For the first launch.
inline constexpr std::string_view failure = "!failure ";
/// The answer to `crash_signal`, unless a block has failed and it preempts the job.
inline constexpr std::string_view own_fault = "!own-fault";

inline constexpr int crash_signal = SIGURG;
inline constexpr int end_signal = SIGUSR2;

}  // namespace perdure::jobs::attendance
