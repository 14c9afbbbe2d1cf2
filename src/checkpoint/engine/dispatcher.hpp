#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/descriptor.hpp"
#include "checkpoint/engine/engine.hpp"
#include "checkpoint/engine/protocol.hpp"

namespace perdure {

/// What one step of a task came to.
struct StepOutcome {
  ShardId shard;
  std::optional<Role> target;  ///< Unset if it only hashed, or took fingerprints.
  Status status;
  bool frees_slot = false;  ///< The task has finished with the slot.
  bool ends_task = false;
  bool took_prints = false;  ///< Or tried to.
};

/// Gets one rank's tasks done: by the daemon while there is one that answers, and otherwise by an
/// engine in this process, which then takes over whatever the daemon hadn't finished. Thread-safe.
class Dispatcher {
 public:
  /// Called from any thread, with no lock of the dispatcher held.
  using Listener = std::function<void(const StepOutcome&)>;

  Dispatcher(std::shared_ptr<const Store> store, const Settings& settings, Listener listener);
  /// Finishes the tasks in this process, and leaves the daemon's to it. If this rank was the last
  /// thing that kept the daemon running, the daemon has exited on return.
  ~Dispatcher();
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  /// Before the first submit. `warns` says whether this rank reports the daemon's loss.
  Status use_daemon(Descriptor socket, protocol::Join join, bool warns);
  bool has_daemon();
  /// Only the first call counts, so that a job gets one warning about its daemon. A rank passes
  /// false for `aloud` when another is giving that warning.
  void report_no_daemon(const Error& cause, bool aloud);

  /// Gives the task its id.
  void submit(FlushTask task, std::shared_ptr<SlotFile> slot);
  /// The same for a duty. `done` is called as the listener is.
  void submit(ParityTask task, const net::Options& options,
              std::function<void(const Status&)> done);
  /// These two are as in Protector.
  void decide(const WriteId& write, bool complete);
  void stop_waiting();
  /// Has the daemon start a PeerServer, and returns its address. Unset if there is none.
  std::optional<std::string> have_daemon_serve(const std::string& where,
                                               const net::Options& options);
  /// Other nodes may still need this one, so the daemon is to stay a while after this rank.
  void leave_in_haste() { in_haste_ = true; }

  /// Brackets a large copy into staging; see Engine::begin_copy.
  void set_copying(bool now);
  /// Changes as long as work is getting done.
  std::uint64_t progress() const { return engine_.progress() + daemon_progress_; }

 private:
  struct Pending {
    FlushTask task;
    std::shared_ptr<SlotFile> slot;
    bool at_daemon = false;
  };

  struct PendingParity {
    protocol::Protect request;
    std::function<void(const Status&)> done;
    std::optional<bool> complete;
    bool at_daemon = false;
  };

  void send(const protocol::Message& message);
  void protect_here(PendingParity& pending);
  std::vector<std::uint64_t> tasks_at_daemon() const;
  void run_here(std::uint64_t id);
  void on_step(std::uint64_t id, const Status& status, bool from_daemon);
  Status listen();
  void take_over(const Error& cause);

  std::shared_ptr<const Store> store_;
  Duration daemon_timeout_;
  Listener listener_;
  std::mutex mutex_;
  std::map<std::uint64_t, Pending> pending_;
  std::map<std::uint64_t, PendingParity> pending_parity_;
  std::optional<std::string> daemon_address_;
  std::condition_variable answered_;
  std::uint64_t next_id_ = 0;
  Descriptor socket_;
  bool has_daemon_ = false;
  bool leaving_ = false;
  bool warns_ = false;
  bool stopped_waiting_ = false;
  std::atomic<bool> in_haste_ = false;
  std::atomic<bool> reported_ = false;
  std::atomic<std::uint64_t> daemon_progress_ = 0;
  Engine engine_;
  std::optional<Protector> protector_;
  std::jthread link_;
};

}  // namespace perdure
