#pragma once

// Packet sockets in Linux's abstract namespace. Binding a name there is atomic, which elects one
// daemon, and the name goes when its process does, so nothing is left to clean up.

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace perdure {

/// `exists` if another process has the name.
Result<Descriptor> listen_on(const std::string& name);
/// The next waiting connection of this user, if there is one. Those of other users are closed.
std::optional<Descriptor> accept_own_user(const Descriptor& listener);
/// `not_found` if nobody listens, and `denied` if another user does.
Result<Descriptor> connect_to(const std::string& name);

/// Never blocks: `busy` if the peer has fallen behind.
Status send_packet(const Descriptor& socket, ByteView packet);
/// `timeout` if nothing came, and `not_found` once the peer has closed.
Result<Bytes> receive_packet(const Descriptor& socket, Duration patience);

}  // namespace perdure
