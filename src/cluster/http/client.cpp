#include "cluster/http/client.hpp"

#include <curl/curl.h>

#include <array>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace perdure::http {
namespace {

constexpr std::size_t most_response_bytes = 64 * mib;
constexpr std::size_t most_response_headers = 200;

std::size_t take_body(char* data, std::size_t, std::size_t size, void* response) {
  std::string& body = static_cast<Response*>(response)->body;
  if (body.size() + size > most_response_bytes) return 0;
  body.append(data, size);
  return size;
}

std::size_t take_header(char* data, std::size_t, std::size_t size, void* response) {
  Headers& headers = static_cast<Response*>(response)->headers;
  const std::string_view line(data, size);
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
  }
  return headers.size() > most_response_headers ? 0 : size;
}

int is_stopped(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

}  // namespace

Result<Url> Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* value = nullptr;
    curl_url_get(url.get(), which, &value, CURLU_DEFAULT_PORT);
    std::string copy = value == nullptr ? "" : value;
    curl_free(value);
    return copy;
  };
  const bool is_url = text.find('\0') == std::string::npos &&
                      curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  const std::string scheme = part(CURLUPART_SCHEME);
  if (!is_url || (scheme != "http" && scheme != "https")) {
    return make_error(ErrorKind::invalid_argument, "{} is not an http:// or https:// URL",
                      in_quotes(text));
  }
  if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()) {
    return Error{ErrorKind::invalid_argument, "a URL may not hold a user or a password"};
  }
  const std::string query = part(CURLUPART_QUERY);
  return Url{
      fmt::format("{}://{}:{}", scheme, lower_case(part(CURLUPART_HOST)), part(CURLUPART_PORT)),
      part(CURLUPART_PATH) + (query.empty() ? "" : '?' + query)};
}

bool Url::is_within(const Url& prefix) const {
  if (origin != prefix.origin || !path.starts_with(prefix.path)) return false;
  const std::string rest = lower_case(path.substr(prefix.path.size()));
  // The receiver might decode its way out of the prefix.
  if (prefix.path != "/" &&
      (rest.find("%2e") != std::string::npos || rest.find("..") != std::string::npos))
    return false;
  return rest.empty() || prefix.path.ends_with('/') || rest[0] == '/' || rest[0] == '?';
}

Client::Client(ClientOptions options)
    : options_(std::move(options)), handle_(nullptr, curl_easy_cleanup) {
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  handle_.reset(curl_easy_init());
}

Result<Response> Client::call(const Request& request) {
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(curl_slist_append(nullptr, "Expect:"),
                                                           curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    lines.reset(curl_slist_append(lines.release(), (name + ": " + printable(value)).c_str()));
  }
  Response response;
  std::array<char, CURL_ERROR_SIZE> cause{};
  CURL* const easy = handle_.get();
  curl_easy_reset(easy);
  const auto set = [easy](CURLoption option, auto value) { curl_easy_setopt(easy, option, value); };
  set(CURLOPT_URL, request.target.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_HTTPHEADER, lines.get());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "perdure/" PERDURE_VERSION_TEXT);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(to_seconds(options_.timeout) * 1000));
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, is_stopped);
  set(CURLOPT_XFERINFODATA, &options_.stop);
  if (!request.body.empty()) {
    set(CURLOPT_POSTFIELDS, request.body.data());
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
  }
  if (!options_.authority.empty()) {
    set(CURLOPT_CAINFO, options_.authority.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    if (options_.is_pinned) set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (!options_.user.empty()) {
    set(CURLOPT_USERNAME, options_.user.c_str());
    set(CURLOPT_PASSWORD, options_.password.c_str());
  }
  if (const CURLcode code = curl_easy_perform(easy); code != CURLE_OK) {
    const ErrorKind kind = code == CURLE_OPERATION_TIMEDOUT         ? ErrorKind::timeout
                           : code == CURLE_PEER_FAILED_VERIFICATION ? ErrorKind::mismatch
                                                                    : ErrorKind::io;
    return make_error(kind, "cannot reach {}: {}", request.target,
                      cause[0] != '\0' ? cause.data() : curl_easy_strerror(code));
  }
  long status = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<unsigned>(status);
  return response;
}

}  // namespace perdure::http
