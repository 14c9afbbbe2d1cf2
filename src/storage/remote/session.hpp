#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "storage/remote/protocol.hpp"

namespace perdure::remote {

struct Request {
  Op op = Op::renew;
  std::uint64_t handle = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Bytes fields;
  ByteView data;      ///< Of a write or a commit.
  MutableBytes into;  ///< Of a read.
};

struct SessionOptions {
  std::string address;  ///< "host:port"
  std::string name;     ///< Empty for a session without a lease.
  Duration term{};
  net::Options connection;
  net::Network* network = &net::real_network();
  std::uint64_t replaced = 0;  ///< As in Hello.
};

/// Looks the host up, and connects.
Result<std::unique_ptr<net::Channel>> dial_pool(const SessionOptions& options);

/// One lease on one pool, with a connection for each call in progress. It follows its name to the
/// pool that this one is drained to. The first call that gets no answer ends it for good, since
/// nobody knows what became of that call. Thread-safe.
class Session {
 public:
  /// A request that has been sent. It must be finished.
  struct Pending {
    const Request* request = nullptr;
    std::uint64_t released = 0;
    std::shared_ptr<net::Channel> channel;  ///< Null if the session has ended.
    std::uint32_t hops = 0;
    Instant sent;
  };

  static Result<std::shared_ptr<Session>> open(SessionOptions options);

  Pending start(const Request& request);
  /// An error with which the session goes on is the pool's refusal.
  Result<Message> finish(Pending pending);
  Result<Message> call(const Request& request) { return finish(start(request)); }

  void release(std::uint64_t handle);
  /// The same with the next request, which saves a round trip.
  void release_soon(std::uint64_t handle);

  /// Calls in progress fail, and the pool takes back what the lease held.
  void end(const Error& cause);
  bool has_ended() const { return has_ended_; }
  /// Why it has ended.
  Error cause() const;

  std::string address() const;
  std::uint64_t lease() const { return lease_; }
  std::uint64_t pool_id() const { return pool_id_; }
  /// Whether the pool is on this host, and lets itself be mapped.
  bool is_near() const { return is_near_; }
  /// How often the name has moved.
  std::uint32_t hops() const { return hops_; }
  /// Since the pool last answered.
  Duration silence() const { return real_clock().now() - heard_.load(); }
  bool is_forked() const;

 private:
  explicit Session(SessionOptions options);

  Status take_channel(Pending& pending, bool is_new);
  Result<std::optional<std::string>> greet(net::Channel& channel, bool is_new);
  bool await_idle_channel(std::uint32_t hops);
  void give_back(Pending& pending);
  Status follow(std::uint32_t from_hops, const std::string& address);
  void send(Pending& pending);
  Result<Message> receive(const Pending& pending) const;

  const std::uint64_t lease_;
  const int process_;
  const Duration timeout_;
  std::atomic<bool> has_ended_ = false;
  std::atomic<std::uint64_t> pool_id_ = 0;
  std::atomic<bool> is_near_ = false;
  std::atomic<std::uint32_t> hops_ = 0;
  std::atomic<Instant> heard_;
  std::atomic<std::uint64_t> unwanted_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable freed_;
  SessionOptions options_;
  Error cause_;
  std::vector<std::shared_ptr<net::Channel>> idle_;
  std::vector<std::weak_ptr<net::Channel>> all_;
};

using Sessions = std::vector<std::shared_ptr<Session>>;

/// Sends all requests before it waits for any. A null session gets none, and gives `not_found`.
std::vector<Result<Message>> call_each(const Sessions& sessions,
                                       const std::vector<Request>& requests);
std::vector<Result<Message>> call_all(const Sessions& sessions, const Request& request);

}  // namespace perdure::remote
