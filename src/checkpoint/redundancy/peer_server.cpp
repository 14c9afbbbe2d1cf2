#include "checkpoint/redundancy/peer_server.hpp"

#include "checkpoint/redundancy/peer_protocol.hpp"

namespace perdure {
namespace {

/// Longer than a peer that waits for a shard leaves between asking.
constexpr Duration demand_lasts = std::chrono::milliseconds(600);

Status refuse(net::Channel& channel, const Error& error) {
  Encoder out;
  out.error(error);
  return peer::send(channel, peer::Kind::failed, out.bytes());
}

}  // namespace

Result<std::unique_ptr<PeerServer>> PeerServer::start(std::shared_ptr<const Store> store,
                                                      const std::string& where,
                                                      const net::Options& options) {
  net::Network& network = *store->environment().network;
  std::unique_ptr<PeerServer> server(new PeerServer(std::move(store), options.patience));
  // The peer learns of a failure from the end of the connection.
  const auto handler = [self = server.get()](net::Channel& channel) {
    ++self->connections_;
    (void)without_exceptions([&] { return self->serve(channel); });
    --self->connections_;
  };
  PERDURE_ASSIGN(server->listener_, network.listen(where, options, handler));
  return server;
}

bool PeerServer::is_in_demand() const {
  // A peer with an open stream may be held up by a slower one.
  const Duration lasts = connections_ > 0 ? std::max(patience_, demand_lasts) : demand_lasts;
  return std::chrono::steady_clock::now() - last_demand_.load() < lasts;
}

Status PeerServer::serve(net::Channel& channel) {
  Bytes buffer;
  PERDURE_ASSIGN(const peer::Message first, peer::receive(channel, patience_, buffer));
  const auto request =
      first.kind == peer::Kind::open ? peer::decode_request(first.body) : std::nullopt;
  if (!request) return refuse(channel, {ErrorKind::unsupported, "the request makes no sense"});
  note_demand();
  Instant last_told = std::chrono::steady_clock::now();
  const auto opened = open_local_stream(*store_, request->name, request->reach, [&] {
    note_demand();
    if (last_demand_.load() - last_told < patience_ / 4) return;
    last_told = last_demand_;
    (void)peer::send(channel, peer::Kind::working, {});
  });
  if (!opened.ok()) return refuse(channel, opened.error());
  ChunkStream& stream = **opened;
  Encoder print;
  encode(print, stream.print());
  PERDURE_TRY(peer::send(channel, peer::Kind::opened, print.bytes()));

  while (true) {
    PERDURE_ASSIGN(const peer::Message range,
                   peer::receive(channel, store_->address().timeout, buffer));
    Decoder in(range.body);
    const std::uint64_t offset = in.number();
    std::uint64_t left = in.number();
    if (range.kind != peer::Kind::range || !in.finished()) return {};
    if (const Status found = stream.seek(offset, left); !found.ok()) {
      return refuse(channel, found.error());
    }
    while (left > 0) {
      note_demand();
      const Result<ByteView> bytes = stream.next();
      if (!bytes.ok()) return refuse(channel, bytes.error());
      PERDURE_TRY(peer::send(channel, peer::Kind::data, *bytes, stream.hash_of(*bytes)));
      left -= bytes->size();
    }
  }
}

}  // namespace perdure
