// What a peer sends on a new connection: its half of the handshake, and then framed messages.

#include <sys/socket.h>

#include <algorithm>
#include <stdexcept>

#include "kernels/digest.hpp"
#include "net/bulk_stream.hpp"
#include "net/gate.hpp"
#include "net/transport.hpp"
#include "targets.hpp"

namespace perdure::fuzz {
namespace {

/// Never waited out, since the peer hangs up after its last byte.
constexpr Duration peer_patience = std::chrono::seconds(60);
/// All of it fits in a socket's buffer, so that one thread can play both ends.
constexpr std::size_t most_peer_bytes = 16 * kib;
constexpr std::uint64_t most_frame_bytes = 2 * mib;
constexpr int most_frames = 16;
constexpr std::size_t peer_proof_size = 32;

void insist(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

template <class Value>
Value granted(Result<Value> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

/// With TCP insisted on, no input can make UCX reach out to an address that it names.
net::Credentials credentials_at(std::string address) {
  return {{}, std::move(address), {Transport::tcp}};
}

/// The other end. No mutation could find a proof, so the input holds how the proof differs from the
/// right one: zeros pass.
class ScriptedPeer {
 public:
  ScriptedPeer(std::shared_ptr<net::Socket> socket, std::string_view script)
      : socket_(std::move(socket)), script_(script) {}

  /// Sends the script's next `size` bytes, and hangs up if there are fewer.
  void say(std::size_t size) { send(take(size), size); }

  /// The same, for a message that ends in a proof of all that was said before.
  void prove(std::string_view role, const net::Credentials& own, std::size_t size) {
    std::string message = take(size);
    if (message.size() == size) {
      const std::size_t body = size - peer_proof_size;
      is_honest_ = message.find_first_not_of('\0', body) == std::string::npos;
      const std::string proven =
          fmt::format("{} {}\n{}{}", role, own.address, said_, message.substr(0, body));
      const auto proof = hmac_sha256(own.secret, bytes_of(proven));
      for (std::size_t at = 0; at < peer_proof_size; ++at)
        message[body + at] = static_cast<char>(message[body + at] ^ static_cast<char>(proof[at]));
    }
    send(message, size);
  }

  void hear(std::size_t size) {
    Bytes heard(size);
    insist(socket_->read(heard, peer_patience).ok(), "the handshake is cut short");
    said_ += text_of(heard);
  }

  void say_the_rest() { say(script_.size() + 1); }
  bool is_honest() const { return is_honest_; }

 private:
  std::string take(std::size_t size) {
    std::string part(script_.substr(0, size));
    script_.remove_prefix(part.size());
    return part;
  }

  void send(const std::string& bytes, std::size_t wanted) {
    said_ += bytes;
    insist(socket_->write(std::array{bytes_of(bytes)}).ok(), "the peer cannot write");
    if (bytes.size() < wanted) ::shutdown(socket_->descriptor(), SHUT_WR);
  }

  const std::shared_ptr<net::Socket> socket_;
  std::string_view script_;
  std::string said_;
  bool is_honest_ = false;
};

/// A caller's socket, whose peer answers as soon as it has been written to.
class AnsweredSocket final : public net::Stream {
 public:
  AnsweredSocket(net::Socket& socket, std::function<void()> answer)
      : socket_(socket), answer_(std::move(answer)) {}

  Status write(std::span<const ByteView> parts) override {
    PERDURE_TRY(socket_.write(parts));
    answer_();
    return {};
  }
  Status read(MutableBytes into, Duration wait) override { return socket_.read(into, wait); }
  void interrupt() override { socket_.interrupt(); }

 private:
  net::Socket& socket_;
  const std::function<void()> answer_;
};

/// In place of UCX: every piece arrives at once.
class FilledLink final : public net::BulkLink {
 public:
  ByteView invitation() const override { return {}; }
  Status join(ByteView) override { return {}; }
  Status send(ByteView, const Pause&) override { return {}; }
  Status receive(MutableBytes piece, const Pause&) override {
    std::ranges::fill(piece, std::byte{1});
    return {};
  }
};

/// Whether the messages are whole, up to an empty one. Each is read as a head and a body.
bool read_frames(const std::shared_ptr<net::Socket>& socket, const net::Meeting& meeting,
                 bool is_bulk) {
  const auto stream = net::choose_stream(socket, meeting);
  if (!stream.ok()) return false;
  const auto channel = net::make_channel(
      is_bulk ? net::make_bulk_stream(socket, std::make_shared<FilledLink>(), peer_patience)
              : *stream,
      meeting.peer, peer_patience);
  for (int count = 0; count < most_frames; ++count) {
    const auto size = channel->next_message(most_frame_bytes, peer_patience);
    if (!size.ok()) return false;
    if (*size == 0) return true;
    insist(*size <= most_frame_bytes, "a message is over its limit");
    Bytes message(*size);
    const std::size_t head = std::min<std::size_t>(*size, 16);
    if (!channel->read(MutableBytes(message).first(head)).ok() ||
        !channel->read(MutableBytes(message).subspan(head)).ok())
      return false;
  }
  return false;
}

bool call_peer(std::string_view script, bool is_bulk) {
  std::array<int, 2> ends{};
  insist(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) == 0,
         "cannot make a pair of sockets");
  const auto socket = std::make_shared<net::Socket>(Descriptor(ends[0]), peer_patience);
  ScriptedPeer peer(std::make_shared<net::Socket>(Descriptor(ends[1]), peer_patience), script);
  const net::Credentials own = credentials_at("peer");
  peer.say(net::challenge_size);
  AnsweredSocket answered(*socket, [&] {
    peer.hear(net::response_size);
    peer.prove("listener", own, net::welcome_size);
  });
  const Result<net::Offer> theirs = net::introduce(answered, own, peer_patience);
  insist(theirs.ok() == peer.is_honest(), "the caller misjudges a proof");
  if (!theirs.ok()) return false;
  peer.say_the_rest();
  return read_frames(socket, {"peer", own.offer, *theirs, true, peer_patience}, is_bulk);
}

/// Until somebody arrives, or the gate has sent something to `caller` or closed it.
std::vector<net::Arrival> attend_gate(net::Gate& gate, const net::Socket& caller) {
  for (pollfd ready{caller.descriptor(), POLLIN, 0}; ::poll(&ready, 1, 0) <= 0;) {
    std::vector<net::Arrival> arrivals = gate.wait(caller.descriptor());
    if (!arrivals.empty()) return arrivals;
  }
  return {};
}

bool admit_peer(std::string_view script, bool is_bulk) {
  const net::IpAddress loopback{.bytes = {127, 0, 0, 1}};
  Descriptor listening = granted(net::open_listening_socket({.bound = loopback}));
  const net::Endpoint endpoint = granted(net::local_endpoint(listening.get()));
  const net::Credentials own = credentials_at(endpoint.text());
  net::Gate gate(std::move(listening), own, peer_patience);
  const auto caller = granted(net::Socket::dial(endpoint, peer_patience));
  // Connections that were closed in order would soon hold every port.
  net::reset_on_close(caller->descriptor(), true);
  ScriptedPeer peer(caller, script);
  insist(attend_gate(gate, *caller).empty(), "a silent caller is let in");
  peer.hear(net::challenge_size);
  peer.prove("caller", own, net::response_size);
  std::vector<net::Arrival> arrivals = attend_gate(gate, *caller);
  insist(arrivals.empty() != peer.is_honest(), "the gate misjudges a proof");
  if (arrivals.empty()) return false;
  peer.say_the_rest();
  net::Arrival& arrival = arrivals.front();
  return read_frames(std::make_shared<net::Socket>(std::move(arrival.socket), peer_patience),
                     {arrival.peer, own.offer, arrival.welcome.caller, false, peer_patience},
                     is_bulk);
}

}  // namespace

/// The first byte's lowest bit says whether the peer calls, and its next whether parts are framed
/// as they are beside UCX.
bool meet_peer(std::string_view input) {
  if (input.empty()) return false;
  return ((input[0] & 1) != 0 ? admit_peer : call_peer)(input.substr(1, most_peer_bytes),
                                                        (input[0] & 2) != 0);
}

}  // namespace perdure::fuzz
