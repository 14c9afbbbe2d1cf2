#include <veloc.h>

#include <climits>

#include "veloc/shared_client.hpp"

namespace {

using perdure::ErrorKind;
using perdure::Result;
using perdure::Status;
using perdure::drop_in::Client;
using perdure::drop_in::from_client;
using perdure::drop_in::Selection;

constexpr const char* shared_set = veloc::client_t::default_mem_group;

/// A null name or path counts as an empty one, which then gets the usual refusal.
const char* text(const char* pointer) { return pointer == nullptr ? "" : pointer; }

int code(bool success) { return success ? VELOC_SUCCESS : VELOC_FAILURE; }

template <class Action>
int run(std::string_view call, const Action& action) {
  return code(perdure::drop_in::with_client(call, std::cref(action)));
}

Selection selection(int mode, const int* ids, int count) {
  if (mode == VELOC_CKPT_ALL) return {};
  constexpr int invalid_mode = -1;
  if (count < 0 || (ids == nullptr && count > 0)) return {invalid_mode};
  return {mode, {ids, ids + count}};
}

}  // namespace

int VELOC_Init(MPI_Comm comm, const char* cfg_file) {
  return code(perdure::drop_in::initialize(__func__, comm, text(cfg_file)));
}

int VELOC_Init_single(unsigned int id, const char* cfg_file) {
  return code(perdure::drop_in::initialize_single(__func__, id, text(cfg_file)));
}

int VELOC_Finalize(int drain) { return code(perdure::drop_in::finalize(__func__, drain != 0)); }

int VELOC_Mem_protect(int id, void* ptr, size_t count, size_t base_size) {
  return run(__func__,
             [&](Client& client) { return client.protect(shared_set, id, ptr, count, base_size); });
}

int VELOC_Mem_unprotect(int id) {
  return run(__func__, [&](Client& client) { return client.unprotect(shared_set, id); });
}

int VELOC_Mem_clear() {
  return run(__func__, [](Client& client) { return client.clear(shared_set); });
}

int VELOC_Region_protect(int id, void* ptr, size_t count, size_t base_size, const char* name) {
  return run(__func__,
             [&](Client& client) { return client.protect(text(name), id, ptr, count, base_size); });
}

int VELOC_Region_unprotect(int id, const char* name) {
  return run(__func__, [&](Client& client) { return client.unprotect(text(name), id); });
}

int VELOC_Region_clear(const char* name) {
  return run(__func__, [&](Client& client) { return client.clear(text(name)); });
}

int VELOC_Checkpoint(const char* name, int version) {
  return run(__func__, [&](Client& client) { return client.checkpoint(text(name), version); });
}

int VELOC_Checkpoint_begin(const char* name, int version) {
  return run(__func__,
             [&](Client& client) { return client.checkpoint_begin(text(name), version); });
}

int VELOC_Checkpoint_mem() {
  return run(__func__, [](Client& client) { return client.checkpoint_mem({}); });
}

int VELOC_Checkpoint_selective(int mode, const int* ids, int id_count) {
  return run(__func__,
             [&](Client& client) { return client.checkpoint_mem(selection(mode, ids, id_count)); });
}

int VELOC_Checkpoint_end(int success) {
  return run(__func__, [&](Client& client) { return client.checkpoint_end(success != 0); });
}

int VELOC_Checkpoint_wait() {
  return run(__func__, [](Client& client) { return client.checkpoint_wait(); });
}

int VELOC_Checkpoint_finished() {
  const auto finished = [](Client& client) { return client.checkpoint_finished(); };
  return from_client<int>(__func__, finished).value_or(VELOC_FAILURE);
}

int VELOC_Restart_test(const char* name, int limit) {
  const auto test = [&](Client& client) { return client.restart_test({text(name), limit}); };
  return from_client<int>(__func__, test).value_or(VELOC_FAILURE);
}

int VELOC_Restart(const char* name, int version) {
  return run(__func__, [&](Client& client) { return client.restart({text(name), version}); });
}

int VELOC_Restart_begin(const char* name, int version) {
  return run(__func__, [&](Client& client) { return client.restart_begin({text(name), version}); });
}

int VELOC_Recover_size(int id) {
  const auto size_as_int = [&](Client& client) -> Result<int> {
    PERDURE_ASSIGN(const std::uint64_t size, client.recover_size(id));
    if (size <= INT_MAX) return static_cast<int>(size);
    return perdure::make_error(
        ErrorKind::unsupported,
        "region {} has {} bytes, which an int can't hold; use recover_size of the C++ API", id,
        size);
  };
  return from_client<int>(__func__, size_as_int).value_or(VELOC_FAILURE);
}

int VELOC_Recover_mem() {
  return run(__func__, [](Client& client) { return client.recover_mem({}); });
}

int VELOC_Recover_selective(int mode, const int* ids, int id_count) {
  return run(__func__,
             [&](Client& client) { return client.recover_mem(selection(mode, ids, id_count)); });
}

int VELOC_Restart_end(int success) {
  return run(__func__, [&](Client& client) { return client.restart_end(success != 0); });
}

int VELOC_Route_file(const char* original, char* routed) {
  const int result = run(__func__, [&](Client& client) -> Status {
    if (routed == nullptr) {
      return perdure::Error{ErrorKind::invalid_argument, "the buffer for the path is null"};
    }
    PERDURE_ASSIGN(const std::string path, client.route_file(text(original)));
    routed[path.copy(routed, VELOC_MAX_NAME - 1)] = '\0';
    return {};
  });
  // Not before now: callers may pass one buffer for both paths.
  if (result != VELOC_SUCCESS && routed != nullptr) routed[0] = '\0';
  return result;
}

int VELOC_Cleanup(const char* name) {
  return run(__func__, [&](Client& client) { return client.cleanup(text(name)); });
}
