#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "net/network.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// Lets a job's other nodes read the shards and parity that this one has. It knows nothing but what
/// is in the store, so any process on the node can be it. Thread-safe.
class PeerServer {
 public:
  /// `where` is as for Network::listen.
  static Result<std::unique_ptr<PeerServer>> start(std::shared_ptr<const Store> store,
                                                   const std::string& where,
                                                   const net::Options& options);

  const std::string& address() const { return listener_->address(); }
  /// Whether a peer has been heard from so lately that it may need more.
  bool is_in_demand() const;

 private:
  PeerServer(std::shared_ptr<const Store> store, Duration patience)
      : store_(std::move(store)), patience_(patience) {}
  Status serve(net::Channel& channel);
  void note_demand() { last_demand_ = std::chrono::steady_clock::now(); }

  std::shared_ptr<const Store> store_;
  Duration patience_;
  std::atomic<Instant> last_demand_{};
  std::atomic<int> connections_ = 0;
  std::unique_ptr<net::Listener> listener_;
};

}  // namespace perdure
