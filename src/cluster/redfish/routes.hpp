#pragma once

#include <atomic>

#include "cluster/redfish/accounts.hpp"
#include "cluster/redfish/fields.hpp"
#include "cluster/redfish/service.hpp"
#include "cluster/redfish/tasks.hpp"

namespace perdure::fabric {

struct Parts {
  Ledger& ledger;
  ServiceOptions options;
  std::string uuid;
  std::unique_ptr<Accounts> accounts;
  std::unique_ptr<Events> events;
  std::unique_ptr<Composer> composer;
  std::unique_ptr<Warden> warden;
  std::unique_ptr<Tasks> tasks;
  std::array<std::atomic<std::uint64_t>, 6> responses{};  ///< By the first digit of the status.
};

struct Call;

/// Called while the state is locked.
using Getter = Answer<Document> (*)(const Call&, const State&);
using Handler = Answer<Response> (*)(Call&);

struct Call {
  Parts& parts;
  http::Request request;
  std::string path;
  Names ids;  ///< What each "*" of the pattern matched.
  Labels query;
  Document body;
  User user;
  Tallies tallies;
  Errand errand;
  Getter getter = nullptr;  ///< Of the same path.
  std::string subject;      ///< For the audit log, besides the path.

  /// Whether If-Match, if there is one, still holds.
  Answer<> check_version(const State& state) const;
  /// The composer's, with that check in the same step.
  Answer<Plan> submit(const Composer::Draft& draft, Terms terms = {}) const;
  Answer<> amend(const std::function<Answer<>(const State&, Edit&)>& change) const;
  /// The resource as it is now.
  Answer<Response> show() const;
};

struct Route {
  enum class Pace : std::uint8_t {
    quick,
    slow,   ///< It may become a task.
    quiet,  ///< It comes too often for the audit log.
  };

  std::string method;
  std::string pattern;
  Role role = Role::read_only;
  Handler handler = nullptr;
  Pace pace = Pace::quick;
  Getter getter = nullptr;  ///< In place of a handler.
};

inline Route getting(std::string pattern, Getter getter, Role role = Role::read_only) {
  return {.method = "GET", .pattern = std::move(pattern), .role = role, .getter = getter};
}

/// Gives a pointer to the record, or a 404.
template <class Record>
Answer<const Record*> look_up(const Records<Record>& records, std::string_view type,
                              const std::string& id) {
  if (const Record* record = find_in(records, id)) return record;
  return missing(type, id);
}

/// The one that the first id names.
Answer<const Fabric*> fabric_of(const Call& call);

std::vector<Route> account_routes();
std::vector<Route> block_routes();
std::vector<Route> composition_routes();
std::vector<Route> event_routes();
std::vector<Route> manager_routes();
std::vector<Route> memory_routes();
std::vector<Route> overview_routes();
std::vector<Route> root_routes();
std::vector<Route> system_routes();
std::vector<Route> topology_routes();

/// Finds the route, checks the login and the request, runs it, and logs it.
void dispatch(Parts& parts, http::Request request, const http::Reply& reply);
Response refuse_fault(Parts& parts, http::Fault fault);

}  // namespace perdure::fabric
