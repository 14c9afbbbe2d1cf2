#pragma once

#include "net/socket.hpp"
#include "net/ucx_plugin.hpp"

namespace perdure::net {

/// A smaller part of a message costs less to copy than to register with the adapter.
inline constexpr std::size_t least_bulk_bytes = 64 * kib;

/// Large parts go over `link`, and all else over `socket`. So small messages are buffered as they
/// are over TCP, and the socket still tells of an interrupt, or of a peer that has died.
std::shared_ptr<Stream> make_bulk_stream(std::shared_ptr<Socket> socket,
                                         std::shared_ptr<BulkLink> link, Duration patience);

/// For one transfer that starts now, and may take `limit`. `socket` must outlive it.
BulkLink::Pause watch_transfer(const Socket& socket, Duration limit);

}  // namespace perdure::net
