#pragma once

// Turns orders into moves, or refuses them all. It does no I/O.

#include <functional>

#include "cluster/fabric/refusal.hpp"
#include "cluster/fabric/state.hpp"

namespace perdure::fabric {

/// The most blocks of each kind; "systems" limits those.
using Quota = std::map<std::string, std::uint32_t>;

struct Client {
  std::string name;
  bool is_privileged = false;  ///< It may change the systems of others.

  bool may_change(const std::string& owner) const { return is_privileged || name == owner; }
};

struct Order {
  enum class Action : std::uint8_t { create, change, destroy };

  Action action = Action::create;
  std::string system;  ///< Without it, a new system's id comes from its name.
  std::optional<Profile> profile;
  Names named;
  std::vector<Need> needs;
  Names removed;
  std::string chunk;      ///< Whose blocks may be named, or that new ones join.
  bool is_drift = false;  ///< It mends what has changed since the system was applied.
};

struct Plan {
  struct Step {
    Order order;
    System system;  ///< As it will be.
    Names added;
    Names removed;
    Names blocks;
  };

  std::vector<Step> steps;
  std::vector<Move> moves;
  std::string reservation;
};

/// Supposes blocks to be taken or free until it is destroyed.
class Loan {
 public:
  explicit Loan(State& state) : state_(state) {}
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  void suppose(const std::string& block, bool is_taken);

 private:
  State& state_;
  std::set<std::string> blocks_;
};

struct Circumstances {
  Client client;
  std::string reservation;  ///< Whose blocks may be named.
  std::function<Quota(const std::string& owner)> quota_of;
  Instant now;
};

/// Leaves `state` as it was. What an earlier order frees, a later one can have.
Answer<Plan> make_plan(State& state, const std::vector<Order>& orders, const Circumstances& given);

/// Takes what those orders are waiting for, as far as it is free.
void earmark(State& state, Loan& loan, const std::vector<Order>& orders, bool is_everywhere);

/// Whether that client may hold those blocks too, and that many more systems.
Answer<> check_quota(const State& state, const std::string& owner, const Quota& quota,
                     const Names& added, const Names& removed, int more_systems);

/// Whether the quotas would allow those orders if they got the fewest blocks that could do.
Answer<> check_least_quota(const State& state, const std::vector<Order>& orders,
                           const Circumstances& given);

/// Whether the client may change that system at all.
Answer<> check_owner(const System& system, const Client& client);

/// Whether its `perdure run` has been heard from lately.
bool is_attended(const Job& job, Instant now);

}  // namespace perdure::fabric
