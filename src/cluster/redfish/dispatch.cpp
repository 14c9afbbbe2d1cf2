#include <algorithm>

#include "base/escapes.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "cluster/http/secrets.hpp"
#include "cluster/redfish/routes.hpp"

namespace perdure::fabric {
namespace {

constexpr Duration patience_before_task = std::chrono::seconds(2);

const std::vector<Route>& all_routes() {
  static const std::vector<Route> routes = [] {
    std::vector<Route> all;
    for (const auto some :
         {root_routes, account_routes, block_routes, composition_routes, event_routes,
          manager_routes, memory_routes, overview_routes, system_routes, topology_routes}) {
      std::ranges::move(some(), std::back_inserter(all));
    }
    return all;
  }();
  return routes;
}

void read_target(Call& call) {
  const std::string_view target = call.request.target;
  const std::size_t question = std::min(target.find('?'), target.size());
  call.path = url_decoded(target.substr(0, question));
  if (call.path.size() > 1 && call.path.ends_with('/')) call.path.pop_back();
  for (const std::string_view item :
       split(target.substr(std::min(question + 1, target.size())), '&')) {
    const std::size_t equals = std::min(item.find('='), item.size());
    if (item.empty()) continue;
    call.query[url_decoded(item.substr(0, equals))] =
        url_decoded(item.substr(std::min(equals + 1, item.size())));
  }
}

std::optional<Names> match(std::string_view pattern, std::string_view path) {
  Names ids;
  for (const char c : pattern) {
    const std::size_t length = c == '*' ? std::min(path.find('/'), path.size()) : 1;
    if (path.empty() || length == 0 || (c != '*' && c != path.front())) return std::nullopt;
    if (c == '*') ids.emplace_back(path.substr(0, length));
    path.remove_prefix(length);
  }
  return path.empty() ? std::optional(ids) : std::nullopt;
}

/// Those of the first pattern that matches.
std::map<std::string, const Route*> routes_for(Call& call) {
  std::map<std::string, const Route*> found;
  for (const Route& route : all_routes()) {
    if (!found.empty() && route.pattern != found.begin()->second->pattern) continue;
    std::optional<Names> ids = match(route.pattern, call.path);
    if (!ids) continue;
    call.ids = *std::move(ids);
    found[route.method] = &route;
    if (route.method == "GET") found["HEAD"] = &route;
    if (route.getter) call.getter = route.getter;
  }
  return found;
}

std::optional<User> authenticate(const Call& call) {
  const http::Headers& headers = call.request.headers;
  Accounts& accounts = *call.parts.accounts;
  if (headers.contains("x-auth-token")) return accounts.by_token(headers.at("x-auth-token"));
  const std::string given = http::header_of(headers, "authorization");
  if (!lower_case(given).starts_with("basic ")) return std::nullopt;
  const std::string pair = http::decode_base64(trimmed(std::string_view(given).substr(6)));
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return accounts.by_password(pair.substr(0, colon), pair.substr(colon + 1), call.request.peer);
}

Answer<> check_headers(const Call& call) {
  const auto header = [&](const char* name) {
    return lower_case(http::header_of(call.request.headers, name));
  };
  if (const std::string version = header("odata-version"); !version.empty() && version != "4.0") {
    return Refusal(reason::wrong_version, "OData-Version must be 4.0", {"OData-Version"});
  }
  const std::string accepted = header("accept");
  const bool takes_json = accepted.empty() || accepted.find("/*") != std::string::npos ||
                          accepted.find("application/json") != std::string::npos;
  if (call.getter && !takes_json)
    return Refusal(reason::not_acceptable, "this is JSON", {"Accept"});
  const bool has_body = call.request.method == "POST" || call.request.method == "PATCH";
  // A browser would send another site's form with the Basic login that it remembers.
  if (has_body && (!call.request.body.empty() || !header("origin").empty()) &&
      !header("content-type").starts_with("application/json")) {
    return Refusal(reason::wrong_media, "the body must be application/json", {"Content-Type"});
  }
  for (const auto& [name, value] : call.query) {
    const bool is_known = name == "$top" || name == "$skip" || (name == "$filter" && !call.getter);
    if (!name.starts_with('$') || is_known) continue;
    return Refusal(reason::unknown_query, in_quotes(name) + " is not supported", {name});
  }
  return {};
}

Answer<const Route*> admit(Call& call, const std::map<std::string, const Route*>& routes) {
  const Route* const* const found = find_in(routes, call.request.method);
  const Role needed = found ? (*found)->role : Role::read_only;
  if (needed != Role::anyone) call.user = authenticate(call).value_or(User());
  if (needed != Role::anyone && call.user.role == Role::anyone) {
    return Refusal(reason::no_login, "log in, and send the session's X-Auth-Token");
  }
  if (routes.empty()) return missing("resource", call.path);
  if (!found) return Refusal(reason::wrong_method, "this takes only " + listed(keys_of(routes)));
  if (call.user.role < needed) {
    return Refusal(reason::forbidden, fmt::format("this needs the role {}", name_of(needed)));
  }
  PERDURE_TRY(check_headers(call));
  call.body = Document::object();
  if (!call.request.body.empty()) {
    Result<Document> body = http::parse_document(call.request.body);
    if (body.ok() && !body->is_object())
      body = Error{ErrorKind::invalid_argument, "it is not an object"};
    if (!body.ok())
      return Refusal(reason::malformed_json, "cannot read the body: " + body.error().message);
    call.body = *std::move(body);
  }
  call.tallies = call.parts.composer->tallies();
  return *found;
}

/// Cuts a collection down to what $skip and $top ask for, unless it has done that itself.
Answer<> page(const Call& call, Document& body) {
  if (!call.query.contains("$skip") && !call.query.contains("$top")) return {};
  std::map<std::string, std::size_t> given{{"$skip", 0}, {"$top", SIZE_MAX / 2}};
  for (auto& [name, value] : given) {
    if (!call.query.contains(name)) continue;
    const auto number = whole_number<std::uint32_t>(call.query.at(name));
    if (!number || !body.contains("Members")) {
      return Refusal(reason::wrong_query, name + " takes a whole number, on a collection", {name});
    }
    value = *number;
  }
  auto& members = body["Members"].get_ref<Document::array_t&>();
  if (members.size() != body["Members@odata.count"]) return {};
  members.erase(members.begin(), members.begin() + static_cast<std::ptrdiff_t>(
                                                       std::min(given["$skip"], members.size())));
  members.resize(std::min(given["$top"], members.size()));
  return {};
}

Answer<Response> run(Call& call, const Route& route) {
  if (route.getter == nullptr) {
    PERDURE_TRY(call.parts.composer->read([&](auto& state) { return call.check_version(state); }));
    return route.handler(call);
  }
  PERDURE_ASSIGN(Response response, call.show());
  const std::string known = http::header_of(call.request.headers, "if-none-match");
  if (!response.headers.contains("ETag") || !names_etag(known, response.headers["ETag"]))
    return response;
  return Response{304, std::move(response.headers)};
}

void audit(const Call& call, const Answer<Response>& answer) {
  const std::string outcome =
      answer.ok() ? std::to_string(answer->status)
                  : fmt::format("{}, {}", answer.error().reason.status, answer.error().message);
  const std::string text =
      fmt::format("{} {}{}{}: {}", call.request.method, call.path.substr(0, 256),
                  call.subject.empty() ? "" : " ", call.subject, outcome);
  const AuditEntry entry{0,
                         real_clock().wall(),
                         call.user.name,
                         call.request.peer,
                         printable(text.substr(0, 1024)),
                         !answer.ok() || !answer->is_success()};
  if (const Status kept = call.parts.ledger.write({}, {&entry, 1}); !kept.ok())
    warn(kept.error().message);
}

Response conclude(Call& call, const Route& route) {
  Answer<Response> answer;
  try {
    answer = run(call, route);
  } catch (...) {
    answer = error_from_exception();
  }
  const bool has_login = !call.user.name.empty() || !call.subject.empty();
  if (route.method != "GET" && route.pace != Route::Pace::quiet && has_login) audit(call, answer);
  return answer.ok() ? *std::move(answer) : error_response(answer.error());
}

Response with_common_headers(Parts& parts, Response response) {
  ++parts.responses.at(response.status / 100 % parts.responses.size());
  response.headers.insert(
      {{"OData-Version", "4.0"},
       {"Cache-Control", "no-store"},
       {"X-Content-Type-Options", "nosniff"},
       {"Content-Security-Policy",
        "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'"}});
  return response;
}

}  // namespace

Answer<> Call::check_version(const State& state) const {
  const std::string expected = http::header_of(request.headers, "if-match");
  if (expected.empty() || getter == nullptr) return {};
  PERDURE_ASSIGN(const Document now, getter(*this, state));
  if (names_etag(expected, etag_of(now))) return {};
  return Refusal(reason::stale, "it has changed since it had that ETag");
}

Answer<Plan> Call::submit(const Composer::Draft& draft, Terms terms) const {
  terms.client = user.client();
  terms.ticket = errand.ticket;
  terms.cancel = errand.cancel;
  const auto checked = [&](const State& state) -> Answer<std::vector<Order>> {
    PERDURE_TRY(check_version(state));
    return draft(state);
  };
  return parts.composer->submit(checked, terms);
}

Answer<> Call::amend(const std::function<Answer<>(const State&, Edit&)>& change) const {
  return parts.composer->amend([&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_TRY(check_version(state));
    return change(state, edit);
  });
}

Answer<Response> Call::show() const {
  PERDURE_ASSIGN(Document shown,
                 parts.composer->read([&](auto& state) { return getter(*this, state); }));
  PERDURE_TRY(page(*this, shown));
  return shown.contains("@odata.type") ? resource_response(200, std::move(shown))
                                       : json_response(200, shown);
}

void dispatch(Parts& parts, http::Request request, const http::Reply& reply) {
  const auto call = std::make_shared<Call>(Call{parts, std::move(request)});
  read_target(*call);
  const auto routes = routes_for(*call);
  // On a 401, a browser would put its own dialogue over the page's.
  const char* const scheme =
      call->request.headers.contains("x-requested-with") ? "Session" : "Basic";
  const http::Reply send = [&parts, reply, scheme,
                            allowed = listed(keys_of(routes))](Response response) {
    if (!allowed.empty() && response.status != 401) response.headers["Allow"] = allowed;
    if (response.status == 401)
      response.headers["WWW-Authenticate"] = fmt::format("{} realm=\"Perdure\"", scheme);
    reply(with_common_headers(parts, std::move(response)));
  };
  try {
    const Answer<const Route*> route = admit(*call, routes);
    if (!route.ok()) {
      if (route.error().reason == reason::forbidden) audit(*call, route.error());
      return send(error_response(route.error()));
    }
    if ((*route)->pace != Route::Pace::slow) return send(conclude(*call, **route));
    const bool is_eager =
        http::header_of(call->request.headers, "prefer").find("respond-async") != std::string::npos;
    const auto work = [call, found = *route](const Errand& errand) {
      call->errand = errand;
      return conclude(*call, *found);
    };
    parts.tasks->start({.client = call->user.name, .what = call->request.method + ' ' + call->path},
                       is_eager ? Duration(0) : patience_before_task, work, send);
  } catch (...) {
    send(error_response(error_from_exception()));
  }
}

Response refuse_fault(Parts& parts, http::Fault fault) {
  // In the order of http::Fault.
  const std::array<Refusal, 5> refusals{{
      {reason::malformed_request, "the request is not well-formed HTTP"},
      {reason::header_too_large,
       fmt::format("the headers are over {} bytes", http::most_header_bytes)},
      {reason::too_large, fmt::format("the body is over {} bytes", http::most_body_bytes)},
      {reason::too_slow, "the request did not arrive whole in time"},
      {reason::overloaded, "there are too many connections", {"5"}},
  }};
  return with_common_headers(parts, error_response(refusals.at(static_cast<std::size_t>(fault))));
}

}  // namespace perdure::fabric
