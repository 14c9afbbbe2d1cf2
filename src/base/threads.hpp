#pragma once

#include <cstddef>
#include <functional>
#include <thread>

#include "base/result.hpp"

namespace perdure {

/// Starts a thread that is a good guest in someone else's process: it takes none of the
/// application's signals, doesn't preempt it on waking, and isn't tied to the one core that the
/// launcher may have bound the rank to. `name` has at most 15 characters.
std::jthread start_thread(const char* name, std::function<void()> body);

/// How many cores threads from start_thread may run on.
std::size_t usable_cores();

/// Calls `body(index, thread)` for each index below `count`, on up to `threads` threads of which
/// the caller's is number 0. Stops handing out indices at the first error, and returns it.
Status parallel_for(std::size_t count, std::size_t threads,
                    const std::function<Status(std::size_t index, std::size_t thread)>& body);

}  // namespace perdure
