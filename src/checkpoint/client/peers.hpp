#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "checkpoint/client/membership.hpp"
#include "checkpoint/engine/dispatcher.hpp"
#include "checkpoint/redundancy/duty.hpp"
#include "checkpoint/redundancy/peer_server.hpp"
#include "checkpoint/redundancy/stripes.hpp"

namespace perdure {

/// A rank's link to the other nodes of its job, if there are any. Rank 0 alone knows them all. For
/// the application's thread.
class Peers {
 public:
  Peers(const Membership& member, Group& group, Dispatcher& dispatcher)
      : member_(member), group_(group), dispatcher_(dispatcher) {}

  /// Collective. Shares a secret and, if the job has redundancy, gives each rank its duty and
  /// checks that it reaches its nodes. If one doesn't, `auto` does without, and any other scheme
  /// fails.
  Status join();
  /// Collective. Starts the nodes' servers, unless that has been tried. Returns how it went.
  Status serve();
  /// Serves on until the others seem to have what they need. For a rank that leaves on its own.
  void linger();

  const Membership& member() const { return member_; }
  const net::Options& options() const { return options_; }
  /// Unset if the job has no redundancy.
  const std::optional<Duty>& duty() const { return duty_; }
  /// Has a duty done for a write of an earlier attempt.
  std::function<void(const Series&, const WriteId&, const Duty&)> protect_restored;

  // On rank 0. A node goes by the rank that leads it.

  Addresses addresses_of(std::uint32_t node) const {
    return node < addresses_.size() ? addresses_[node] : Addresses();
  }
  /// Each rank's duty, encoded, for shards that are on the nodes of the ranks in `home_of`.
  std::vector<Bytes> encode_duties(const Stripes& stripes,
                                   std::span<const std::uint32_t> home_of) const;
  Stripes stripes_for(std::span<const std::uint32_t> home_of) const;
  void warn_once(const std::string& message);

 private:
  Result<Addresses> start_servers();
  Status assign_duty();
  Status reach_duty() const;

  const Membership& member_;
  Group& group_;
  Dispatcher& dispatcher_;
  net::Options options_;
  std::optional<Status> served_;
  std::unique_ptr<PeerServer> server_;
  std::vector<Addresses> addresses_;
  std::optional<Duty> duty_;
  std::set<std::string> warned_;
};

}  // namespace perdure
