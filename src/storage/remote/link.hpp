#pragma once

#include <condition_variable>
#include <thread>

#include "storage/remote/session.hpp"

namespace perdure::remote {

/// Keeps a session with whichever pool answers at one address: its thread renews the lease, and
/// takes a new one after the last has ended. Thread-safe.
class Link {
 public:
  /// Connects in the background. With `warns`, it says so when the pool fails.
  Link(SessionOptions options, bool warns);
  ~Link();

  /// The present session, or why there is none. It waits for the first attempt to connect.
  Result<std::shared_ptr<Session>> session();
  /// Has the thread connect now, if there is no session, and `session` wait for that.
  void hurry();
  /// Whether hurrying costs little, as for a pool that has died on a host that still runs.
  bool fails_quickly();
  /// The pool is told so before this process next uses it.
  void note_behind();

 private:
  void keep();
  Result<std::shared_ptr<Session>> connect(bool is_awaited);
  void tell_if_behind(Session& session);
  /// With the lock held.
  void note_failure(const Error& cause);

  const SessionOptions options_;
  const bool warns_;
  // These two are the thread's own.
  std::string last_address_;
  std::uint64_t last_lease_ = 0;
  std::atomic<bool> is_behind_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Session> session_;
  Error failure_;
  bool has_warned_ = false;
  bool was_slow_ = false;  ///< The last attempt to connect, if it failed.
  bool is_awaited_ = true;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace perdure::remote
