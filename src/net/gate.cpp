#include "net/gate.hpp"

#include <algorithm>
#include <cerrno>

#include "net/socket.hpp"

namespace perdure::net {
namespace {

/// How long a connection is safe from being pushed out. It is long beside a round trip, and short
/// enough that a full backlog of silent connections is worked off in a few seconds.
constexpr Duration least_stay = std::chrono::milliseconds(100);

}  // namespace

Gate::Gate(Descriptor listening, Credentials credentials, Duration patience)
    : listening_(std::move(listening)), credentials_(std::move(credentials)), patience_(patience) {}

std::vector<Arrival> Gate::wait(int wake) {
  Instant now = real_clock().now();
  const bool is_open = now >= opens_at();
  std::vector<pollfd> watched{{wake, POLLIN, 0}, {is_open ? listening_.get() : -1, POLLIN, 0}};
  for (const Stranger& stranger : strangers_) watched.push_back({stranger.socket.get(), POLLIN, 0});
  Duration most = is_open ? Duration::max() : opens_at() - now;
  if (!strangers_.empty()) most = std::min(most, patience_ - (now - strangers_.front().since));
  poll_for(watched, most);

  now = real_clock().now();
  std::vector<Arrival> arrivals;
  auto stranger = strangers_.begin();
  for (const pollfd& state : std::span(watched).subspan(2)) {
    const bool is_done = state.revents != 0 && hear(*stranger, arrivals);
    const bool is_late = now - stranger->since >= patience_;
    stranger = is_done || is_late ? strangers_.erase(stranger) : std::next(stranger);
  }
  while (now >= opens_at() && accept_one(now)) {
  }
  return arrivals;
}

Instant Gate::opens_at() const {
  if (strangers_.size() < most_strangers) return paused_until_;
  return std::max(paused_until_, strangers_.front().since + least_stay);
}

bool Gate::accept_one(Instant now) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  Descriptor socket(::accept4(listening_.get(), address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid()) {
    if (errno == EAGAIN || errno == ECONNABORTED) return false;
    // Descriptors or memory have run out, and the socket will stay readable.
    paused_until_ = now + least_stay;
    if (!strangers_.empty() && now - strangers_.front().since >= least_stay) strangers_.pop_front();
    return false;
  }
  reset_on_close(socket.get(), true);
  Result<Bytes> challenge = make_challenge();
  if (!challenge.ok() || ::send(socket.get(), challenge->data(), challenge->size(), MSG_NOSIGNAL) !=
                             std::ssize(*challenge)) {
    return false;
  }
  if (strangers_.size() == most_strangers) strangers_.pop_front();
  const Endpoint peer = Endpoint::from_system(address).value_or(Endpoint{});
  strangers_.push_back({std::move(socket), peer.text(), now, *std::move(challenge)});
  return true;
}

bool Gate::hear(Stranger& stranger, std::vector<Arrival>& arrivals) const {
  Bytes& response = stranger.response;
  std::array<std::byte, response_size> buffer{};
  const ssize_t size =
      ::recv(stranger.socket.get(), buffer.data(), response_size - response.size(), 0);
  if (size <= 0) return size == 0 || (errno != EAGAIN && errno != EINTR);
  response.insert(response.end(), buffer.begin(), buffer.begin() + size);
  if (response.size() < response_size) return false;
  auto welcome = judge_response(credentials_, stranger.challenge, response);
  if (const auto called = local_endpoint(stranger.socket.get()); !welcome && called.ok()) {
    // A listener on every interface may be called at any of its addresses.
    Credentials as_called = credentials_;
    as_called.address = called->text();
    welcome = judge_response(as_called, stranger.challenge, response);
  }
  if (welcome) {
    arrivals.push_back({std::move(stranger.socket), stranger.peer, *std::move(welcome)});
  } else {
    reset_on_close(stranger.socket.get(), false);
  }
  return true;
}

}  // namespace perdure::net
