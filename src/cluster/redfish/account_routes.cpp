// Sessions, accounts and roles.

#include <algorithm>

#include "base/text.hpp"
#include "cluster/http/secrets.hpp"
#include "cluster/redfish/routes.hpp"

namespace perdure::fabric {
namespace {

Document session_body(const Session& session) {
  return resource("Session", uri::sessions / session.id, "Session of " + session.user,
                  {{"UserName", session.user},
                   {"Password", nullptr},
                   {"SessionType", "Redfish"},
                   {"ClientOriginIPAddress", session.peer},
                   {"CreatedTime", format_moment(session.made)}});
}

Records<Session> visible_sessions(const Call& call) {
  Records<Session> all = call.parts.accounts->sessions();
  std::erase_if(all,
                [&](const auto& one) { return !call.user.client().may_change(one.second.user); });
  return all;
}

Answer<Document> get_session_service(const Call& call, const State&) {
  return resource("SessionService", call.path, "Sessions",
                  {{"ServiceEnabled", true},
                   {"SessionTimeout", call.parts.accounts->session_timeout().count()},
                   {"Sessions", link_to(uri::sessions)}});
}

Answer<Response> patch_session_service(Call& call) {
  Fields fields(call.body);
  const std::uint64_t seconds = fields.count(fields.required("SessionTimeout"), 0, 30, 86400);
  fields.close();
  PERDURE_TRY(fields.verdict());
  PERDURE_TRY(call.parts.accounts->set_session_timeout(std::chrono::seconds(seconds)));
  return call.show();
}

Answer<Document> get_sessions(const Call& call, const State&) {
  return collection("Session", call.path, within(call.path, keys_of(visible_sessions(call))));
}

Answer<Document> get_session(const Call& call, const State&) {
  const Records<Session> all = visible_sessions(call);
  PERDURE_ASSIGN(const Session* session, look_up(all, "session", call.ids[0]));
  return session_body(*session);
}

Answer<Response> post_session(Call& call) {
  Fields fields(call.body);
  const std::string name = fields.text(fields.required("UserName"));
  const std::string password = fields.text(fields.required("Password"));
  PERDURE_TRY(fields.verdict());
  Accounts& accounts = *call.parts.accounts;
  // An unknown name may be a mistyped password, so it isn't logged.
  if (accounts.all().contains(name)) call.subject = "as " + name;
  const std::optional<User> user = accounts.by_password(name, password, call.request.peer);
  if (!user)
    return Refusal(reason::no_login, "the name or the password is wrong, or the account is locked");
  call.user = *user;
  PERDURE_ASSIGN(const auto opened, accounts.log_in(*user, call.request.peer));
  Response response = resource_response(201, session_body(opened.first));
  response.headers["X-Auth-Token"] = opened.second;
  return response;
}

Answer<Response> delete_session(Call& call) {
  if (!visible_sessions(call).contains(call.ids[0])) return missing("session", call.ids[0]);
  call.parts.accounts->log_out(call.ids[0]);
  return Response{204};
}

Answer<Document> get_account_service(const Call& call, const State&) {
  return resource("AccountService", call.path, "Accounts",
                  {{"ServiceEnabled", true},
                   {"MinPasswordLength", shortest_password},
                   {"AccountLockoutThreshold", failures_before_lockout},
                   {"AccountLockoutDuration", lockout.count()},
                   {"Accounts", link_to(uri::accounts)},
                   {"Roles", link_to(uri::roles)}});
}

Document account_body(const Account& account) {
  return resource("ManagerAccount", uri::accounts / account.name, "Account of " + account.name,
                  {{"UserName", account.name},
                   {"Password", nullptr},
                   {"RoleId", name_of(account.role)},
                   {"Enabled", account.is_enabled},
                   {"AccountTypes", Document::array({"Redfish"})},
                   {"Links", {{"Role", link_to(uri::roles / name_of(account.role))}}},
                   {"Oem", extension({{"Quota", account.quota}})}});
}

Refusal not_theirs() { return {reason::forbidden, "this needs the role Administrator"}; }

Answer<Document> get_accounts(const Call& call, const State&) {
  const bool sees_all = call.user.role == Role::administering;
  return collection(
      "ManagerAccount", call.path,
      within(call.path, sees_all ? keys_of(call.parts.accounts->all()) : Names{call.user.name}));
}

Answer<Document> get_account(const Call& call, const State&) {
  if (!call.user.client().may_change(call.ids[0])) return not_theirs();
  const Records<Account> all = call.parts.accounts->all();
  PERDURE_ASSIGN(const Account* account, look_up(all, "account", call.ids[0]));
  return account_body(*account);
}

/// "" if none is given.
std::string hashed_password(Fields& fields) {
  const std::string password = fields.text("Password");
  if (!fields.has("Password")) return "";
  if (password.size() >= shortest_password) return http::hash_password(password);
  fields.refuse("Password", fmt::format("needs at least {} characters", shortest_password));
  return "";
}

/// All but the name and the password.
Answer<> read_account(Fields& fields, Account& account) {
  const std::size_t role =
      fields.choice("RoleId", role_names, static_cast<std::size_t>(account.role) - 1);
  account.role = static_cast<Role>(role + 1);
  account.is_enabled = fields.flag("Enabled", account.is_enabled);
  Fields own = fields.own();
  Fields quota = own.object("Quota");
  for (const auto& [kind, value] : http::fields_at(quota.document(), "")) {
    account.quota[kind] = static_cast<std::uint32_t>(quota.count(kind, 0, 0, UINT32_MAX));
    if (value.is_null()) account.quota.erase(kind);
    if (!is_identifier(kind) || account.quota.size() > 64)
      own.refuse("Quota", "takes up to 64 kinds");
  }
  own.close();
  fields.close();
  return fields.verdict();
}

Answer<Response> post_account(Call& call) {
  Fields fields(call.body);
  Account made{fields.identifier(fields.required("UserName"))};
  fields.required("Password");
  fields.required("RoleId");
  made.hash = hashed_password(fields);
  PERDURE_TRY(read_account(fields, made));
  call.subject = fmt::format("{} as {}", made.name, name_of(made.role));
  const auto add = [&](std::optional<Account>& account) -> Answer<> {
    if (account) {
      return Refusal(reason::exists, "there is an account " + made.name,
                     {"ManagerAccount", "UserName", made.name});
    }
    account = made;
    return {};
  };
  PERDURE_TRY(call.parts.accounts->update(made.name, add));
  return resource_response(201, account_body(made));
}

Answer<Response> patch_account(Call& call) {
  const bool is_own_password =
      call.ids[0] == call.user.name && keys_of(http::fields_at(call.body, "")) == Names{"Password"};
  if (call.user.role != Role::administering && !is_own_password) return not_theirs();
  Fields fields(call.body);
  const std::string hash = hashed_password(fields);
  call.subject = listed(keys_of(http::fields_at(call.body, "")));
  const auto change = [&](std::optional<Account>& account) -> Answer<> {
    if (!account) return missing("account", call.ids[0]);
    if (!hash.empty()) account->hash = hash;
    return read_account(fields, *account);
  };
  PERDURE_TRY(call.parts.accounts->update(call.ids[0], change, call.user.session));
  return call.show();
}

Answer<Response> delete_account(Call& call) {
  const auto remove = [&](std::optional<Account>& account) -> Answer<> {
    if (!account) return missing("account", call.ids[0]);
    account.reset();
    return {};
  };
  PERDURE_TRY(call.parts.accounts->update(call.ids[0], remove));
  for (const auto& [id, subscription] : call.parts.events->subscriptions()) {
    if (subscription.client == call.ids[0]) PERDURE_TRY(call.parts.events->unsubscribe(id));
  }
  return Response{204};
}

Answer<Document> get_roles(const Call& call, const State&) {
  return collection("Role", call.path, within(call.path, role_names));
}

Answer<Document> get_role(const Call& call, const State&) {
  const std::string& name = call.ids[0];
  if (std::ranges::count(role_names, name) == 0) return missing("role", name);
  Names privileges{"Login", "ConfigureSelf"};
  if (name != name_of(Role::read_only)) privileges.emplace_back("ConfigureComponents");
  if (name == name_of(Role::administering)) {
    privileges.insert(privileges.end(),
                      {"ConfigureManager", "ConfigureUsers", "ConfigureCompositionInfrastructure"});
  }
  return resource("Role", call.path, name,
                  {{"RoleId", name}, {"IsPredefined", true}, {"AssignedPrivileges", privileges}});
}

}  // namespace

std::vector<Route> account_routes() {
  return {getting(uri::root / "SessionService", get_session_service),
          {"PATCH", uri::root / "SessionService", Role::administering, patch_session_service},
          getting(uri::sessions, get_sessions),
          {"POST", uri::sessions, Role::anyone, post_session},
          {"POST", uri::sessions / "Members", Role::anyone, post_session},
          getting(uri::sessions / "*", get_session),
          {"DELETE", uri::sessions / "*", Role::read_only, delete_session},
          getting(uri::root / "AccountService", get_account_service),
          getting(uri::accounts, get_accounts),
          {"POST", uri::accounts, Role::administering, post_account},
          getting(uri::accounts / "*", get_account),
          {"PATCH", uri::accounts / "*", Role::read_only, patch_account},
          {"DELETE", uri::accounts / "*", Role::administering, delete_account},
          getting(uri::roles, get_roles),
          getting(uri::roles / "*", get_role)};
}

}  // namespace perdure::fabric
