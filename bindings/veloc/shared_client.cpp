#include "veloc/shared_client.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "base/log.hpp"
#include "c/group_adapter.hpp"
#include "mpi/mpi_group.hpp"

namespace perdure::drop_in {
namespace {

struct Shared {
  std::recursive_mutex mutex;  ///< Recursive, so that a nested call is refused and doesn't hang.
  bool in_call = false;
  std::unique_ptr<Client> client;
  std::atomic<pid_t> process = 0;  ///< The one that made the client.
  bool uses_mpi = false;
  /// Whether MPI_Finalize or exit closed the client well, for a Finalize that comes after them.
  std::optional<bool> closed_for_application;
};

Shared& shared() {
  static auto* const state = new Shared;  // Never destroyed: calls may come during exit.
  return *state;
}

bool report(std::string_view call, const Status& status) {
  if (!status.ok()) log_error(status.error().within(call).message);
  return status.ok();
}

template <class Action>
bool guarded(std::string_view call, const Action& action) {
  Shared& state = shared();
  const std::lock_guard lock(state.mutex);
  if (state.in_call) {
    return report(call, Error{ErrorKind::wrong_state, "another call is still in progress"});
  }
  if (state.client && state.process != getpid()) {
    // The parent's threads aren't here, so its client can be neither used nor destroyed.
    [[maybe_unused]] static const Client* const inherited = state.client.get();
    static_cast<void>(state.client.release());
  }
  state.in_call = true;
  const Status status = without_exceptions([&]() -> Status { return action(state); });
  state.in_call = false;
  return report(call, status);
}

Error not_initialized() {
  return {ErrorKind::wrong_state, "VeloC is not initialized in this process"};
}

Status close_client(Shared& state, bool drain) {
  const std::unique_ptr<Client> client = std::move(state.client);
  return client->close(drain);
}

/// MPI_Finalize deletes the attributes of MPI_COMM_SELF while ranks can still talk. Programs that
/// use the C++ API have no Finalize to call, so this is where their last version is completed.
int close_with_mpi(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  Shared& state = shared();
  const std::lock_guard lock(state.mutex);
  if (state.client && state.uses_mpi) {
    state.closed_for_application = finalize("MPI_Finalize", true);
  }
  return MPI_SUCCESS;
}

void close_at_exit() {
  Shared& state = shared();
  if (state.process != getpid()) return;
  const std::unique_lock lock(state.mutex, std::try_to_lock);
  if (!lock || state.in_call || !state.client) return;
  state.closed_for_application = guarded("at exit", [](Shared& exiting) {
    exiting.client->note_exit();
    if (!exiting.uses_mpi) return close_client(exiting, true);
    // The other ranks may never get here, so only this rank's flushes are waited for.
    exiting.client.reset();
    return Status{};
  });
}

Status open_client(Shared& state, SessionOptions options, std::string_view settings_file) {
  options.settings = load_settings({.file = std::string(settings_file), .veloc_defaults = true});
  state.uses_mpi = !options.owner;
  analysis::LiveCheck live(options);
  PERDURE_ASSIGN(auto session, Session::open(std::move(options)));
  state.client = std::make_unique<Client>(std::move(session), std::move(live));
  state.process = getpid();
  state.closed_for_application.reset();
  [[maybe_unused]] static const int registered = std::atexit(close_at_exit);
  return {};
}

int watch_mpi_finalize() {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_with_mpi, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  return key;
}

}  // namespace

bool initialize(std::string_view call, MPI_Comm communicator, std::string_view settings_file) {
  return guarded(call, [&](Shared& state) -> Status {
    if (state.client) return {};
    PERDURE_ASSIGN(const perdure_group ranks, make_mpi_group(communicator));
    PERDURE_TRY(open_client(state, {.group = adapt_group(ranks)}, settings_file));
    [[maybe_unused]] static const int key = watch_mpi_finalize();
    return {};
  });
}

bool initialize_single(std::string_view call, unsigned owner, std::string_view settings_file) {
  return guarded(call, [&](Shared& state) {
    return state.client ? Status{} : open_client(state, {.owner = owner}, settings_file);
  });
}

bool is_initialized() {
  Shared& state = shared();
  const std::lock_guard lock(state.mutex);
  return state.client && state.process == getpid();
}

bool finalize(std::string_view call, bool drain) {
  bool closed_well = true;
  const bool done = guarded(call, [&](Shared& state) -> Status {
    if (state.client) return close_client(state, drain);
    if (!state.closed_for_application) return not_initialized();
    closed_well = *std::exchange(state.closed_for_application, std::nullopt);
    return {};
  });
  return done && closed_well;
}

bool with_client(std::string_view call, const std::function<Status(Client&)>& action) {
  std::function<void()> notification;
  const bool done = guarded(call, [&](Shared& state) -> Status {
    if (!state.client) return not_initialized();
    Status status = action(*state.client);
    notification = state.client->take_notification();
    return status;
  });
  if (!notification) return done;
  const Status observed = without_exceptions([&] {
    notification();
    return Status{};
  });
  return report("the checkpoint was taken, but its observer failed", observed) && done;
}

}  // namespace perdure::drop_in
