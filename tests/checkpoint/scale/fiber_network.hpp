#pragma once

#include <unordered_map>

#include "net/network.hpp"
#include "work.hpp"

namespace perdure {

/// One node's side of a network in this process. A server is a fiber, which runs while its client
/// waits for a message. Only one fiber at a time may use any of them.
class FiberNetwork final : public net::Network {
 public:
  struct Server {
    net::Handler handler;
    Work* work;
  };
  using Servers = std::unordered_map<std::string, Server>;

  FiberNetwork(Servers& servers, std::string address, Work& work)
      : servers_(servers), address_(std::move(address)), work_(work) {}

  /// A node has one listener at a time.
  Result<std::unique_ptr<net::Listener>> listen(const std::string& where,
                                                const net::Options& options,
                                                net::Handler handler) override;
  Result<std::unique_ptr<net::Channel>> connect(const std::string& address,
                                                const net::Options& options) override;

 private:
  Servers& servers_;
  std::string address_;
  Work& work_;
};

}  // namespace perdure
