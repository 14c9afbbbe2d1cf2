#include "checkpoint/engine/local_socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

#include "checkpoint/engine/protocol.hpp"

namespace perdure {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Result<Descriptor> open_socket(const std::string& name, Attach attach, std::string_view action) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path) return system_failure(action, name, ENAMETOOLONG);
  name.copy(address.sun_path + 1, name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket.valid() && attach(socket.get(), reinterpret_cast<sockaddr*>(&address), length) == 0) {
    return socket;
  }
  Error error = system_failure(action, "socket @" + name, errno);
  if (error.system_error == EADDRINUSE) error.kind = ErrorKind::exists;
  if (error.system_error == ECONNREFUSED || error.system_error == EAGAIN) {
    error.kind = ErrorKind::not_found;
  }
  return error;
}

/// Abstract sockets have no permissions, so each end checks the other.
bool peer_is_this_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace

Result<Descriptor> listen_on(const std::string& name) {
  PERDURE_ASSIGN(Descriptor socket, open_socket(name, ::bind, "listen on"));
  if (::listen(socket.get(), SOMAXCONN) != 0) {
    return system_failure("listen on", "socket @" + name, errno);
  }
  return socket;
}

std::optional<Descriptor> accept_own_user(const Descriptor& listener) {
  Descriptor socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid() || !peer_is_this_user(socket)) return std::nullopt;
  return socket;
}

Result<Descriptor> connect_to(const std::string& name) {
  PERDURE_ASSIGN(Descriptor socket, open_socket(name, ::connect, "connect to"));
  if (!peer_is_this_user(socket)) {
    return make_error(ErrorKind::denied, "socket @{} belongs to another user", name);
  }
  return socket;
}

Status send_packet(const Descriptor& socket, ByteView packet) {
  if (::send(socket.get(), packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT) >= 0)
    return {};
  if (errno == EAGAIN) return Error{ErrorKind::busy, "it has stopped reading"};
  return Error{ErrorKind::not_found, "it has closed the connection"};
}

Result<Bytes> receive_packet(const Descriptor& socket, Duration patience) {
  using std::chrono::milliseconds;
  const Instant start = std::chrono::steady_clock::now();
  while (true) {
    const ssize_t size = ::recv(socket.get(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (size > 0) {
      Bytes packet(std::min(static_cast<std::size_t>(size), protocol::most_packet_bytes));
      if (::recv(socket.get(), packet.data(), packet.size(), MSG_DONTWAIT) > 0) return packet;
    }
    // A reset means that the peer died with packets unread. What it had sent can still be read.
    if (size < 0 && errno == ECONNRESET) continue;
    if (size >= 0 || (errno != EAGAIN && errno != EINTR)) {
      return Error{ErrorKind::not_found, "it has closed the connection"};
    }
    const Duration left = patience - (std::chrono::steady_clock::now() - start);
    if (left <= Duration::zero()) return Error{ErrorKind::timeout, "it doesn't answer"};
    pollfd readable{socket.get(), POLLIN, 0};
    const Duration slice = std::min<Duration>(left, std::chrono::hours(1));
    ::poll(&readable, 1, static_cast<int>(std::chrono::ceil<milliseconds>(slice).count()));
  }
}

}  // namespace perdure
