#include <mutex>
#include <veloc.hpp>

#include "veloc/shared_client.hpp"

namespace perdure::drop_in {
namespace {

template <class Action>
bool run(std::string_view call, const Action& action) {
  return with_client(call, std::cref(action));
}

/// Has no state but its address, so it stays usable through any number of Finalize and Init calls.
class Handle final : public veloc::client_t {
 public:
  static Handle* get() {
    const std::lock_guard lock(mutex);
    if (current == nullptr) current = new Handle;
    return current;
  }

  ~Handle() override {
    if (drop_in::is_initialized()) finalize("~client_t", true);
    const std::lock_guard lock(mutex);
    current = nullptr;
  }

  bool is_initialized() override { return drop_in::is_initialized(); }

  bool mem_protect(int id, void* ptr, std::size_t count, std::size_t base_size,
                   const std::string& name) override {
    return run(__func__,
               [&](Client& client) { return client.protect(name, id, ptr, count, base_size); });
  }

  bool mem_protect(int id, const serializer_t& serializer, const deserializer_t& deserializer,
                   const std::string& name) override {
    return run(__func__,
               [&](Client& client) { return client.protect(name, id, serializer, deserializer); });
  }

  bool mem_unprotect(int id, const std::string& name) override {
    return run(__func__, [&](Client& client) { return client.unprotect(name, id); });
  }

  bool mem_clear(const std::string& name) override {
    return run(__func__, [&](Client& client) { return client.clear(name); });
  }

  bool register_observer(int type, const observer_t& observer) override {
    return run(__func__, [&](Client& client) { return client.observe(type, observer); });
  }

  bool checkpoint(const std::string& name, int version) override {
    return run(__func__, [&](Client& client) { return client.checkpoint(name, version); });
  }

  bool checkpoint_begin(const std::string& name, int version) override {
    return run(__func__, [&](Client& client) { return client.checkpoint_begin(name, version); });
  }

  bool checkpoint_mem(int mode, const std::set<int>& ids) override {
    return run(__func__, [&](Client& client) { return client.checkpoint_mem({mode, ids}); });
  }

  bool checkpoint_end(bool success) override {
    return run(__func__, [&](Client& client) { return client.checkpoint_end(success); });
  }

  bool checkpoint_wait() override {
    return run(__func__, [](Client& client) { return client.checkpoint_wait(); });
  }

  bool checkpoint_finished() override {
    const auto finished = [](Client& client) { return client.checkpoint_finished(); };
    return from_client<bool>(__func__, finished).value_or(false);
  }

  int restart_test(const std::string& name, int limit, int target_rank) override {
    const auto test = [&](Client& client) {
      return client.restart_test({name, limit, target_rank});
    };
    return from_client<int>(__func__, test).value_or(VELOC_FAILURE);
  }

  bool restart(const std::string& name, int version, int target_rank) override {
    return run(__func__, [&](Client& client) {
      return client.restart({name, version, target_rank});
    });
  }

  bool restart_begin(const std::string& name, int version, int target_rank) override {
    return run(__func__, [&](Client& client) {
      return client.restart_begin({name, version, target_rank});
    });
  }

  std::size_t recover_size(int id) override {
    const auto size = [&](Client& client) { return client.recover_size(id); };
    return from_client<std::size_t>(__func__, size).value_or(0);
  }

  bool recover_mem(int mode, const std::set<int>& ids) override {
    return run(__func__, [&](Client& client) { return client.recover_mem({mode, ids}); });
  }

  bool restart_end(bool success) override {
    return run(__func__, [&](Client& client) { return client.restart_end(success); });
  }

  std::string route_file(const std::string& original) override {
    const auto route = [&](Client& client) { return client.route_file(original); };
    return from_client<std::string>(__func__, route).value_or("");
  }

  bool cleanup(const std::string& name) override {
    return run(__func__, [&](Client& client) { return client.cleanup(name); });
  }

 private:
  static inline std::mutex mutex;
  static inline Handle* current = nullptr;
};

}  // namespace
}  // namespace perdure::drop_in

namespace veloc {

client_t* get_client(MPI_Comm comm, const std::string& cfg_file) {
  perdure::drop_in::initialize(__func__, comm, cfg_file);
  return perdure::drop_in::Handle::get();
}

client_t* get_client(unsigned int id, const std::string& cfg_file) {
  perdure::drop_in::initialize_single(__func__, id, cfg_file);
  return perdure::drop_in::Handle::get();
}

}  // namespace veloc
