#pragma once

// Which transport a connection gets. Each starts as TCP, and takes up UCX after the handshake.

#include <memory>
#include <string>

#include "net/handshake.hpp"
#include "net/socket.hpp"

namespace perdure::net {

enum class Route : std::uint8_t { tcp, ucx_over_tcp, ucx_over_rdma };

/// What this host offers on a connection to or from `address`.
Result<Offer> make_offer(Transport transport, const IpAddress& address);

/// Both ends come to the same answer.
Result<Route> choose_route(Offer own, Offer theirs);

struct Meeting {
  std::string peer;
  Offer own;
  Offer theirs;
  bool is_caller = false;
  Duration patience{};
};

/// Both ends call it after the handshake. If UCX fails and neither end insists on it, they go on
/// over TCP, as do this process's later connections, and it warns once.
Result<std::shared_ptr<Stream>> choose_stream(const std::shared_ptr<Socket>& socket,
                                              const Meeting& meeting);

/// Whether a port of an RDMA adapter is active, and this process can get at adapters.
/// `root` is for tests.
bool has_rdma_device(const std::string& root = "");

struct TransportForecast {
  Route route = Route::tcp;
  std::string reason;  ///< For a user.
};

/// What a listener at `address` would use with a host like this one. It tries the adapter, if any.
Result<TransportForecast> forecast_transport(Transport transport, const IpAddress& address);

}  // namespace perdure::net
