#pragma once

#include "cluster/fabric/ledger.hpp"
#include "cluster/fabric/planner.hpp"

namespace perdure::fabric {

/// Each may do all that those before it may.
enum class Role : std::uint8_t { anyone, read_only, operating, administering };

/// Redfish's names for them, from `read_only` on.
inline const Names role_names{"ReadOnly", "Operator", "Administrator"};
inline const std::string& name_of(Role role) {
  return role_names.at(static_cast<std::size_t>(role) - 1);
}

inline constexpr std::size_t shortest_password = 8;
inline constexpr std::uint32_t failures_before_lockout = 10;
inline constexpr std::chrono::seconds lockout{30};

struct Account {
  std::string name;
  std::string hash;
  Role role = Role::read_only;
  bool is_enabled = true;
  Quota quota;
};

struct User {
  std::string name;
  Role role = Role::anyone;
  std::string session;  ///< If that is how it came.
  std::string hash;     ///< Of its password then.

  Client client() const { return {name, role == Role::administering}; }
};

struct Session {
  std::string id;
  std::string user;
  std::string peer;
  WallTime made;
  Instant used;
};

/// Accounts, which are stored, and sessions, which end with the service. Thread-safe.
class Accounts {
 public:
  static Result<std::unique_ptr<Accounts>> open(Ledger& ledger, Clock& clock);

  Records<Account> all() const;
  Quota quota_of(const std::string& name) const;
  /// `change` gets nothing if there is none of that name, and may leave nothing. It is refused if
  /// no administrator would be left. A new password ends the account's sessions, but for `kept`.
  Answer<> update(const std::string& name,
                  const std::function<Answer<>(std::optional<Account>&)>& change,
                  const std::string& kept = "");

  /// Too many failures from one address lock that out of the account for a while.
  std::optional<User> by_password(const std::string& name, const std::string& password,
                                  const std::string& peer);
  std::optional<User> by_token(const std::string& token);
  /// Whether its login still holds.
  bool is_current(const User& user);

  /// Returns its token too.
  Answer<std::pair<Session, std::string>> log_in(const User& user, const std::string& peer);
  void log_out(const std::string& session);
  Records<Session> sessions();
  std::chrono::seconds session_timeout() const;
  Status set_session_timeout(std::chrono::seconds timeout);

 private:
  struct Failures {
    std::uint32_t count = 0;
    Instant last;
  };

  Accounts(Ledger& ledger, Clock& clock) : ledger_(ledger), clock_(clock) {}
  std::optional<User> user_of(const std::string& name, const std::string& session) const;
  std::optional<User> use_session(const std::string& id);
  void drop_stale();

  Ledger& ledger_;
  Clock& clock_;
  mutable std::mutex mutex_;
  Records<Account> accounts_;
  Records<Session> sessions_;  ///< The id of each is a digest of its token.
  Records<Failures> failures_;
  Records<std::string> proven_;  ///< Digests of passwords, since Basic sends one with each request.
  std::chrono::seconds timeout_{1800};
};

}  // namespace perdure::fabric
