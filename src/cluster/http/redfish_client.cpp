#include "cluster/http/redfish_client.hpp"

#include "base/text.hpp"

namespace perdure::http {
namespace {

constexpr std::size_t most_pages = 10'000;
/// More often, a password that has been changed would lock its account.
constexpr Duration between_refused_logins = std::chrono::minutes(1);

/// A service may name itself by another address than the one that we know.
std::string path_of(const std::string& location) {
  return location.starts_with('/') ? location : Url::parse(location).value_or({}).path;
}

Error refusal_in(const Response& response, const std::string& what) {
  const Document body = parse_document(response.body).value_or(Document());
  std::string message = text_at(body, "error/message");
  const auto& details = items_at(body, "error/@Message.ExtendedInfo");
  if (!details.empty() && details[0].contains("Message")) message = text_at(details[0], "Message");
  if (message.empty()) message = fmt::format("{} gave status {}", what, response.status);
  const unsigned status = response.status;
  const ErrorKind kind = status == 404                    ? ErrorKind::not_found
                         : status == 401 || status == 403 ? ErrorKind::denied
                         : status == 409                  ? ErrorKind::busy
                         : status < 500                   ? ErrorKind::invalid_argument
                                                          : ErrorKind::io;
  return {kind, printable(message)};
}

ClientOptions without_login(ClientOptions options) {
  options.user.clear();
  return options;
}

}  // namespace

RedfishClient::RedfishClient(Options options)
    : options_(std::move(options)), client_(without_login(options_.connection)) {}

RedfishClient::~RedfishClient() {
  if (!session_.empty()) (void)call_once("DELETE", session_, nullptr);
}

Result<Response> RedfishClient::call_once(const std::string& method, const std::string& path,
                                          const Document& body) {
  // Anything else could lead to another host.
  if (!path.starts_with('/')) {
    return make_error(ErrorKind::invalid_argument, "{} links to {}, which is not a path",
                      options_.origin, in_quotes(path));
  }
  Request request{method, options_.origin + path, {{"Accept", "application/json"}}};
  if (!token_.empty()) request.headers["X-Auth-Token"] = token_;
  if (!body.is_null()) {
    request.headers["Content-Type"] = "application/json";
    request.body = text_of(body);
  }
  return client_.call(request);
}

Status RedfishClient::log_in() {
  if (real_clock().now() < next_login_) return refused_login_;
  token_.clear();
  session_.clear();
  const ClientOptions& login = options_.connection;
  PERDURE_ASSIGN(const Response response,
                 call_once("POST", "/redfish/v1/SessionService/Sessions",
                           {{"UserName", login.user}, {"Password", login.password}}));
  if (!response.is_success()) {
    refused_login_ =
        refusal_in(response, "the login")
            .within(fmt::format("cannot log in to {} as {}", options_.origin, login.user));
    if (response.status == 401) next_login_ = real_clock().now() + between_refused_logins;
    return refused_login_;
  }
  token_ = header_of(response.headers, "x-auth-token");
  session_ = path_of(header_of(response.headers, "location"));
  return {};
}

Result<Response> RedfishClient::call(const std::string& method, const std::string& path,
                                     const Document& body) {
  const bool logs_in = !options_.connection.user.empty();
  if (!logs_in || !token_.empty()) {
    PERDURE_ASSIGN(Response response, call_once(method, path, body));
    if (response.status != 401 || !logs_in) return response;
  }
  PERDURE_TRY(log_in());
  return call_once(method, path, body);
}

Result<Response> RedfishClient::await_task(Response response) {
  Clock& clock = real_clock();
  const std::string monitor = path_of(header_of(response.headers, "location"));
  const Instant start = clock.now();
  while (response.status == 202) {
    const Duration waited = clock.now() - start;
    const Document task = parse_document(response.body).value_or(Document());
    if (waited > options_.task_limit || (options_.on_task && !options_.on_task(task))) {
      (void)call("DELETE", monitor, nullptr);
      return make_error(ErrorKind::timeout, "gave up waiting for {}, and asked to cancel it",
                        monitor);
    }
    clock.sleep(
        std::clamp<Duration>(waited / 4, std::chrono::milliseconds(20), std::chrono::seconds(1)));
    PERDURE_ASSIGN(response, call("GET", monitor, nullptr));
  }
  return response;
}

Result<Resource> RedfishClient::send(const std::string& method, const std::string& path,
                                     const Document& body) {
  PERDURE_ASSIGN(Response response, call(method, path, body));
  if (response.status == 202) {
    PERDURE_ASSIGN(response, await_task(std::move(response)));
  }
  if (!response.is_success()) return refusal_in(response, method + ' ' + path);
  Resource resource{nullptr, path_of(header_of(response.headers, "location"))};
  if (response.body.empty()) return resource;
  Result<Document> parsed = parse_document(response.body);
  if (!parsed.ok()) return parsed.error().within("cannot read " + options_.origin + path);
  resource.body = *std::move(parsed);
  return resource;
}

Result<Document> RedfishClient::get(const std::string& path) {
  PERDURE_ASSIGN(Resource resource, send("GET", path));
  return std::move(resource.body);
}

Result<std::vector<std::string>> RedfishClient::members(const std::string& collection) {
  std::vector<std::string> paths;
  std::string next = collection;
  for (std::size_t pages = 0; !next.empty(); ++pages) {
    PERDURE_ASSIGN(const Document page, get(next));
    // An empty list would say that all hardware has gone.
    if (!part_at(page, "Members").is_array() || pages == most_pages) {
      return make_error(ErrorKind::damaged, "{}{} is not a collection", options_.origin, next);
    }
    for (std::string& path : links_at(page, "Members")) paths.push_back(std::move(path));
    next = text_at(page, "Members@odata.nextLink");
  }
  return paths;
}

}  // namespace perdure::http
