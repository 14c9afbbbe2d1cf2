#pragma once

#include <functional>
#include <memory>

#include "net/handshake.hpp"
#include "net/socket.hpp"

namespace perdure::net {

/// Served at once by one listener. A further caller keeps trying until its patience ends.
inline constexpr std::size_t most_connections = 1024;

/// Runs on a thread of its own, once the handshake is over. It must return soon after `socket` is
/// interrupted.
using SocketHandler = std::function<void(const std::shared_ptr<Socket>& socket,
                                         const std::string& peer, Offer offer)>;

Result<std::unique_ptr<Listener>> start_listener(const ListenPlan& plan, const Options& options,
                                                 Offer offer, SocketHandler handler,
                                                 std::size_t capacity = most_connections);

}  // namespace perdure::net
