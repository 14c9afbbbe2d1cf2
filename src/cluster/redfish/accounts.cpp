#include "cluster/redfish/accounts.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cluster/http/secrets.hpp"
#include "cluster/redfish/protocol.hpp"

namespace perdure::fabric {
namespace {

constexpr std::size_t most_accounts = 4096;
constexpr std::ptrdiff_t most_sessions_each = 1024;

std::string record_of(const Account& account) {
  return http::text_of({{"hash", account.hash},
                        {"role", name_of(account.role)},
                        {"is_enabled", account.is_enabled},
                        {"quota", account.quota}});
}

Account account_in(const std::string& name, const std::string& text) {
  const Document record = http::parse_document(text).value_or(Document());
  Account account{name, http::text_at(record, "hash")};
  for (const Role role : {Role::operating, Role::administering}) {
    if (http::text_at(record, "role") == name_of(role)) account.role = role;
  }
  account.is_enabled = http::flag_at(record, "is_enabled");
  for (const auto& [kind, most] : http::fields_at(record, "quota")) {
    account.quota[kind] = static_cast<std::uint32_t>(http::count_at(most, ""));
  }
  return account;
}

std::string session_id_of(const std::string& token) { return http::digest_of(token).substr(0, 32); }

}  // namespace

Result<std::unique_ptr<Accounts>> Accounts::open(Ledger& ledger, Clock& clock) {
  std::unique_ptr<Accounts> self(new Accounts(ledger, clock));
  PERDURE_ASSIGN(const auto stored, ledger.read("account"));
  for (const auto& [name, text] : stored) self->accounts_[name] = account_in(name, text);
  PERDURE_ASSIGN(auto settings, ledger.read("setting"));
  if (const auto seconds = whole_number<int>(settings["session_timeout"])) {
    self->timeout_ = std::chrono::seconds(*seconds);
  }
  return self;
}

Records<Account> Accounts::all() const {
  const std::lock_guard lock(mutex_);
  return accounts_;
}

Quota Accounts::quota_of(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const Account* const account = find_in(accounts_, name);
  return account ? account->quota : Quota();
}

Answer<> Accounts::update(const std::string& name,
                          const std::function<Answer<>(std::optional<Account>&)>& change,
                          const std::string& kept) {
  const std::lock_guard lock(mutex_);
  const Account* const old = find_in(accounts_, name);
  std::optional<Account> account = old ? std::optional(*old) : std::nullopt;
  PERDURE_TRY(change(account));
  Records<Account> after = accounts_;
  after.erase(name);
  if (account) after[name] = *account;
  if (std::ranges::none_of(after, [](const auto& one) {
        return one.second.is_enabled && one.second.role == Role::administering;
      })) {
    return Refusal(reason::in_use, "that would leave no administrator");
  }
  if (after.size() > most_accounts) {
    return Refusal(reason::over_limit, fmt::format("there may be {} accounts", most_accounts));
  }
  PERDURE_TRY(ledger_.write({"account", name, account ? record_of(*account) : ""}));
  const bool is_shut_out = !account || !account->is_enabled;
  if (is_shut_out || (old && old->hash != account->hash)) {
    std::erase_if(sessions_, [&](const auto& one) {
      return one.second.user == name && (is_shut_out || one.first != kept);
    });
    proven_.erase(name);
  }
  accounts_ = std::move(after);
  return {};
}

std::optional<User> Accounts::user_of(const std::string& name, const std::string& session) const {
  const Account* const account = find_in(accounts_, name);
  if (account == nullptr || !account->is_enabled) return std::nullopt;
  return User{name, account->role, session, account->hash};
}

std::optional<User> Accounts::by_password(const std::string& name, const std::string& password,
                                          const std::string& peer) {
  std::unique_lock lock(mutex_);
  drop_stale();
  std::optional<User> user = user_of(name, "");
  const std::string attempt = peer + ' ' + (user ? name : "");
  const Failures* const earlier = find_in(failures_, attempt);
  if (earlier && earlier->count >= failures_before_lockout) return std::nullopt;
  const std::string proof = user ? http::digest_of(user->hash + password) : "";
  if (user && proven_[name] == proof) return user;

  lock.unlock();
  // An unknown name takes as long.
  const bool is_right =
      user ? http::is_password(password, user->hash) : http::hash_password(password).empty();
  lock.lock();
  if (!is_right) {
    failures_[attempt] = {failures_[attempt].count + 1, clock_.now()};
    return std::nullopt;
  }
  failures_.erase(attempt);
  proven_[name] = proof;
  std::optional<User> now = user_of(name, "");
  return now && now->hash == user->hash ? now : std::nullopt;
}

std::optional<User> Accounts::use_session(const std::string& id) {
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || clock_.now() - found->second.used > timeout_) return std::nullopt;
  found->second.used = clock_.now();
  return user_of(found->second.user, id);
}

std::optional<User> Accounts::by_token(const std::string& token) {
  const std::lock_guard lock(mutex_);
  return use_session(session_id_of(token));
}

bool Accounts::is_current(const User& user) {
  const std::lock_guard lock(mutex_);
  if (!user.session.empty()) return use_session(user.session).has_value();
  return user_of(user.name, "").value_or(User()).hash == user.hash;
}

void Accounts::drop_stale() {
  const Instant now = clock_.now();
  std::erase_if(sessions_, [&](const auto& one) { return now - one.second.used > timeout_; });
  std::erase_if(failures_, [&](const auto& one) { return now - one.second.last > lockout; });
}

Answer<std::pair<Session, std::string>> Accounts::log_in(const User& user,
                                                         const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const auto is_theirs = [&](const auto& one) { return one.second.user == user.name; };
  if (std::ranges::count_if(sessions_, is_theirs) >= most_sessions_each) {
    return Refusal({503, "Base.1.22.SessionLimitExceeded"},
                   fmt::format("an account may have {} sessions", most_sessions_each));
  }
  const std::string token = http::random_token(32);
  const std::string id = session_id_of(token);
  return std::pair(sessions_[id] = {id, user.name, peer, clock_.wall(), clock_.now()}, token);
}

void Accounts::log_out(const std::string& session) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(session);
}

Records<Session> Accounts::sessions() {
  const std::lock_guard lock(mutex_);
  drop_stale();
  return sessions_;
}

std::chrono::seconds Accounts::session_timeout() const {
  const std::lock_guard lock(mutex_);
  return timeout_;
}

Status Accounts::set_session_timeout(std::chrono::seconds timeout) {
  const std::lock_guard lock(mutex_);
  PERDURE_TRY(ledger_.write({"setting", "session_timeout", std::to_string(timeout.count())}));
  timeout_ = timeout;
  return {};
}

}  // namespace perdure::fabric
