#include "net/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure::net {
namespace {

/// Always `io`: a firewall's EPERM mustn't pass for a wrong secret.
Error socket_failure(int code) {
  return {ErrorKind::io, lower_case(std::generic_category().message(code)), "", code};
}

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

Result<Descriptor> new_socket(const IpAddress& address) {
  const int family = address.is_v6 ? AF_INET6 : AF_INET;
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket.valid()) return socket_failure(errno);
  return socket;
}

Result<Descriptor> listen_at(const Endpoint& endpoint) {
  PERDURE_ASSIGN(Descriptor socket, new_socket(endpoint.host));
  // The connections of a job that has just ended still hold its port.
  if (endpoint.port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (endpoint.host.is_v6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  sockaddr_storage address{};
  const socklen_t size = endpoint.to_system(address);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return socket_failure(errno);
  }
  // Likewise for whoever asks by number for the port that the kernel has just picked.
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  return socket;
}

}  // namespace

Socket::Socket(Descriptor descriptor, Duration patience)
    : descriptor_(std::move(descriptor)), patience_(patience) {
  const int socket = descriptor_.get();
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Ends a long wait for a host that has vanished, and keeps firewalls from forgetting an idle one.
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 15);
}

Result<std::shared_ptr<Socket>> Socket::dial(const Endpoint& peer, Duration patience) {
  PERDURE_ASSIGN(Descriptor descriptor, new_socket(peer.host));
  auto socket = std::make_shared<Socket>(std::move(descriptor), patience);
  sockaddr_storage address{};
  const socklen_t size = peer.to_system(address);
  const Instant start = real_clock().now();
  // Called again, it says how the first call is getting on.
  while (::connect(socket->descriptor(), reinterpret_cast<sockaddr*>(&address), size) != 0 &&
         errno != EISCONN) {
    PERDURE_TRY(socket->await(POLLOUT, start, patience));
  }
  return socket;
}

Status Socket::write(std::span<const ByteView> parts) {
  std::vector<iovec> rest;
  for (const ByteView part : parts) {
    if (!part.empty()) rest.push_back({const_cast<std::byte*>(part.data()), part.size()});
  }
  for (Instant progress = real_clock().now(); !rest.empty();) {
    PERDURE_TRY(check_not_interrupted());
    const msghdr message{.msg_iov = rest.data(), .msg_iovlen = rest.size()};
    const ssize_t result = ::sendmsg(descriptor(), &message, MSG_NOSIGNAL);
    if (result < 0) {
      PERDURE_TRY(await(POLLOUT, progress, patience_));
      continue;
    }
    progress = real_clock().now();
    for (auto sent = static_cast<std::size_t>(result); sent > 0;) {
      iovec& first = rest.front();
      const std::size_t step = std::min(sent, first.iov_len);
      first = {static_cast<std::byte*>(first.iov_base) + step, first.iov_len - step};
      if (first.iov_len == 0) rest.erase(rest.begin());
      sent -= step;
    }
  }
  return {};
}

MutableBytes Socket::take_buffered(MutableBytes into) {
  const std::size_t count = std::min(into.size(), buffered_.size());
  std::copy_n(buffered_.begin(), count, into.begin());
  buffered_ = buffered_.subspan(count);
  return into.subspan(count);
}

Status Socket::read(MutableBytes into, Duration wait) {
  PERDURE_TRY(check_not_interrupted());
  into = take_buffered(into);
  for (Instant progress = real_clock().now(); !into.empty();) {
    const bool is_small = into.size() < buffer_.size();
    const MutableBytes target = is_small ? MutableBytes(buffer_) : into;
    const ssize_t result = ::recv(descriptor(), target.data(), target.size(), 0);
    if (result < 0) {
      PERDURE_TRY(await(POLLIN, progress, wait));
      continue;
    }
    PERDURE_TRY(check_not_interrupted());
    if (result == 0) return peer_has_closed();
    const auto count = static_cast<std::size_t>(result);
    if (is_small) buffered_ = target.first(count);
    into = is_small ? take_buffered(into) : into.subspan(count);
    progress = real_clock().now();
    wait = patience_;
  }
  return {};
}

void Socket::interrupt() {
  interrupted_ = true;
  ::shutdown(descriptor(), SHUT_RDWR);
}

Status Socket::check_not_interrupted() const {
  if (!interrupted_) return {};
  return Error{ErrorKind::io, "the connection was interrupted at this end", "", ECANCELED};
}

Status Socket::await(short event, Instant since, Duration limit) const {
  const int code = errno;
  PERDURE_TRY(check_not_interrupted());
  if (code != EAGAIN && code != EINTR && code != EINPROGRESS && code != EALREADY) {
    return socket_failure(code);
  }
  const Duration waited = real_clock().now() - since;
  if (waited >= limit) return peer_is_silent(limit);
  // A socket is called writable only once much of its buffer is free, which on a slow link is
  // long after there has been progress.
  const Duration left = limit - waited;
  pollfd ready{descriptor(), event, 0};
  poll_for({&ready, 1}, event == POLLOUT ? std::min(left, limit / 8) : left);
  return {};
}

Result<Descriptor> open_listening_socket(const ListenPlan& plan) {
  for (Endpoint endpoint{plan.bound, plan.port};; ++endpoint.port) {
    Result<Descriptor> socket = listen_at(endpoint);
    if (socket.ok()) return socket;
    if (socket.error().system_error != EADDRINUSE || plan.port == 0) {
      return socket.error().within("cannot listen on " + endpoint.text());
    }
    if (endpoint.port == plan.last_port()) {
      return make_error(ErrorKind::io,
                        "cannot listen on {}: ports {} to {} are all in use; give listen another",
                        plan.bound.text(), plan.port, plan.last_port());
    }
  }
}

Result<Endpoint> local_endpoint(int socket) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (::getsockname(socket, address, &size) != 0) return socket_failure(errno);
  return Endpoint::from_system(address).value_or(Endpoint{});
}

void reset_on_close(int socket, bool reset) {
  const linger option{.l_onoff = reset ? 1 : 0, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

void poll_for(std::span<pollfd> descriptors, Duration most) {
  const Duration slice = std::clamp<Duration>(most, Duration::zero(), std::chrono::hours(1));
  ::poll(descriptors.data(), descriptors.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(slice).count()));
}

Error peer_has_closed() { return {ErrorKind::io, "it has closed the connection"}; }

Error peer_is_silent(Duration waited) {
  return make_error(ErrorKind::timeout, "it has been silent for {}", format_duration(waited));
}

}  // namespace perdure::net
