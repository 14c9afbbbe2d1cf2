#include "checkpoint/client/peers.hpp"

#include <algorithm>
#include <numeric>

#include "base/log.hpp"
#include "checkpoint/redundancy/parity_file.hpp"

namespace perdure {
namespace {

constexpr Duration linger_step = std::chrono::milliseconds(20);

}  // namespace

Status Peers::join() {
  if (member_.topology.nodes == 1) return {};
  const Settings& settings = member_.settings;
  const Result<net::Secret> secret = member_.rank == 0 ? net::make_secret() : net::Secret{};
  PERDURE_TRY(group_.agree(status_of(secret)));
  options_ = {*secret, std::min(settings.peer_timeout, settings.timeout / 4), settings.transport};
  PERDURE_TRY(group_.broadcast(options_.secret, 0));
  if (member_.topology.scheme.parity == 0) return {};

  Status usable = serve();
  if (usable.ok()) usable = assign_duty();
  if (usable.ok()) usable = group_.agree(without_exceptions([&] { return reach_duty(); }));
  if (usable.ok()) return {};
  duty_.reset();
  const std::string advice = "`listen` chooses the network, and `redundancy = none` does without";
  if (!member_.topology.is_automatic) {
    Error error = usable.error().within("cannot set up redundancy");
    error.message += "; " + advice;
    return error;
  }
  warn_once(fmt::format("checkpoints get no redundancy: {}; {}", usable.error().message, advice));
  return {};
}

Status Peers::serve() {
  if (served_) return *served_;
  const Result<Addresses> mine = without_exceptions([&] { return start_servers(); });
  served_ = group_.agree(status_of(mine));
  Encoder out;
  encode(out, mine.value_or({}));
  PERDURE_ASSIGN(const std::vector<Bytes> all, group_.gather(out.bytes()));
  for (const Bytes& one : all) {
    Decoder in(one);
    addresses_.push_back(decode_addresses(in));
  }
  return *served_;
}

/// The daemon's outlives the ranks, and the rank's outlives the daemon.
Result<Addresses> Peers::start_servers() {
  Addresses addresses;
  if (!member_.leads_node()) return addresses;
  const std::string& chosen = member_.settings.listen;
  const std::string where = chosen.empty() && member_.topology.is_one_host ? "127.0.0.1" : chosen;
  PERDURE_ASSIGN(server_, PeerServer::start(member_.store, where, options_));
  if (member_.topology.scheme.parity > 0) {
    if (auto daemon = dispatcher_.have_daemon_serve(where, options_)) addresses.push_back(*daemon);
  }
  addresses.push_back(server_->address());
  return addresses;
}

Stripes Peers::stripes_for(std::span<const std::uint32_t> home_of) const {
  return plan_stripes(member_.topology.scheme, member_.topology.domain_of, home_of);
}

std::vector<Bytes> Peers::encode_duties(const Stripes& stripes,
                                        std::span<const std::uint32_t> home_of) const {
  std::vector<Bytes> duties;
  for (std::uint32_t rank = 0; rank < stripes.by_rank.size(); ++rank) {
    Duty duty{{rank, stripes.layout}, stripes.by_rank[rank]};
    for (const ParityPiece& piece : duty.pieces) {
      for (const Segment& segment : piece.stripe) {
        duty.servers[segment.rank] = addresses_[member_.topology.node_of[home_of[segment.rank]]];
      }
    }
    Encoder out;
    encode(out, duty);
    duties.push_back(std::move(out).bytes());
  }
  return duties;
}

Status Peers::assign_duty() {
  std::vector<Bytes> duties;
  if (member_.rank == 0) {
    std::vector<std::uint32_t> home_of(member_.ranks);
    std::iota(home_of.begin(), home_of.end(), 0);
    duties = encode_duties(stripes_for(home_of), home_of);
  }
  PERDURE_ASSIGN(const Bytes mine, group_.scatter(duties));
  Decoder in(mine);
  duty_ = decode_duty(in);
  return {};
}

Status Peers::reach_duty() const {
  if (!parity_role(*member_.store)) {
    return Error{ErrorKind::no_space, "its node has neither staging nor scratch"};
  }
  std::set<std::string> servers;
  for (const auto& [rank, addresses] : duty_->servers) servers.insert(addresses.back());
  for (const std::string& server : servers) {
    PERDURE_TRY(member_.store->environment().network->connect(server, options_));
  }
  return {};
}

void Peers::linger() {
  if (!duty_) return;
  dispatcher_.leave_in_haste();
  // The daemon, if there is one, is asked first, and lingers by itself.
  const Instant deadline = std::chrono::steady_clock::now() + member_.settings.timeout;
  while (server_ && server_->is_in_demand() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(linger_step);
  }
}

void Peers::warn_once(const std::string& message) {
  if (member_.rank == 0 && warned_.insert(message).second) warn(message);
}

}  // namespace perdure
