#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "base/settings.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// The socket of this job's daemon, for which a job script starts it. Processes that would create
/// files differently, or see other files, get different names.
std::string job_socket_name();

/// The `daemon` setting, or perdured in VELOC_BIN, beside this library or program, or on PATH.
Result<std::string> find_daemon_program(const Settings& settings);

/// Connects to the job's daemon, starting it if need be, and exchanges greetings. Outside a
/// scheduler's job, and unless a script has started one, each store has a daemon of its own.
Result<Descriptor> reach_daemon(const Settings& settings, const StoreAddress& store);

}  // namespace perdure
