#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "net/network.hpp"

namespace perdure {

struct Traffic {
  std::uint64_t connections = 0;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  bool operator==(const Traffic&) const = default;
};

/// Another network, with faults on demand and a count of what passes. Both ends of a connection
/// must come from the same one, and it must outlive them. Thread-safe.
///
/// `who` picks connections: those to a listener's address, those to and from a node(), or with ""
/// all. Messages and bytes count in both directions, as they are received. Each `who` has one fault
/// at a time, which counts its bytes from when it is set.
class FaultyNetwork final : public net::Network {
 public:
  explicit FaultyNetwork(net::Network& inner = net::real_network());
  ~FaultyNetwork() override;

  Result<std::unique_ptr<net::Listener>> listen(const std::string& where,
                                                const net::Options& options,
                                                net::Handler handler) override;
  Result<std::unique_ptr<net::Channel>> connect(const std::string& address,
                                                const net::Options& options) override;

  /// This network as one node uses it.
  net::Network& node(const std::string& name);

  /// New connections fail, and those that exist go on.
  void refuse(const std::string& who);
  /// As when a process is killed: its connections break, even within a message, and new ones fail.
  void cut(const std::string& who, std::uint64_t after_bytes = 0);
  /// As when a process is stopped or a cable pulled: calls wait until they time out.
  void freeze(const std::string& who, std::uint64_t after_bytes = 0);
  /// Flips a bit of one byte of one message.
  void corrupt(const std::string& who, std::uint64_t after_bytes = 0);
  /// Whether the fault's bytes have passed, so that it has had its effect.
  bool has_struck(const std::string& who) const;
  void heal(const std::string& who);
  void heal_all();

  /// From now on, a frozen call times out at once.
  void skip_waits();

  Traffic traffic(const std::string& who = "") const;

 private:
  class Node;
  class Link;
  using Names = std::set<std::string>;

  struct Fault {
    enum class Kind : std::uint8_t { refuse, cut, freeze, corrupt } kind = Kind::refuse;
    std::uint64_t bytes_left = 0;
    bool has_struck = false;
  };

  void set_fault(const std::string& who, Fault fault);
  // These need `mutex_`.
  void strike(const std::string& who, Fault& fault);
  bool suffers(const Names& names, Fault::Kind kind) const;
  Status pass(std::unique_lock<std::mutex>& lock, const Names& names, const std::string& address,
              Duration wait, const bool& interrupted);

  net::Network& inner_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool skips_waits_ = false;
  std::map<std::string, std::unique_ptr<Node>> nodes_;
  std::map<std::string, std::string> node_at_;  ///< By address.
  std::map<std::string, Fault> faults_;
  std::map<std::string, Traffic> traffic_;
  std::set<Link*> links_;
};

}  // namespace perdure
