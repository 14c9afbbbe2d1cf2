#include "storage/s3/http.hpp"

#include <curl/curl.h>
#include <openssl/crypto.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure::s3 {
namespace {

constexpr std::size_t most_idle_connections = 16;
constexpr std::size_t most_body_bytes = 16 * mib;  // A page of 1,000 of the longest keys is 4 MiB.
constexpr std::size_t most_headers = 256;
constexpr long transfer_buffer_bytes = 256 * kib;
constexpr int poll_ms = 50;

/// Some builds of libcurl let their TLS library raise SIGPIPE, whose handler isn't ours to change.
class SigpipeHeld {
 public:
  SigpipeHeld() {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
  }
  ~SigpipeHeld() {
    if (sigismember(&before_, SIGPIPE) == 1) return;
    const timespec no_wait{};
    sigtimedwait(&pipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_UNBLOCK, &pipe_, nullptr);
  }
  SigpipeHeld(const SigpipeHeld&) = delete;
  SigpipeHeld& operator=(const SigpipeHeld&) = delete;

 private:
  sigset_t pipe_{};
  sigset_t before_{};
};

/// What libcurl's callbacks work on. A count that they don't expect ends the exchange.
struct Transfer {
  const HttpRequest& request;
  HttpReply reply;
  std::size_t piece = 0;  ///< With `offset`, the next byte to send.
  std::size_t offset = 0;
  std::uint64_t moved = 0;
  bool filled = false;  ///< There was more than `into` holds.
  std::array<char, CURL_ERROR_SIZE> error{};

  std::size_t send(char* to, std::size_t room) {
    std::size_t count = 0;
    while (count < room && piece < request.body.size()) {
      const ByteView rest = request.body[piece].subspan(offset);
      const std::size_t step = std::min(rest.size(), room - count);
      if (step > 0) std::memcpy(to + count, rest.data(), step);
      count += step;
      offset = step == rest.size() ? 0 : offset + step;
      piece += step == rest.size();
    }
    return count;
  }

  std::size_t take_header(char* from, std::size_t count) {
    const std::string_view line(from, count);
    if (line.starts_with("HTTP/")) {
      reply.status = whole_number<int>(line.substr(line.find(' ') + 1, 3)).value_or(0);
      reply.headers.clear();
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      reply.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    }
    return reply.headers.size() > most_headers ? 0 : count;
  }

  std::size_t take_body(char* from, std::size_t count) {
    if (request.into.empty() || !reply.succeeded()) {
      reply.body.append(from, count);
      return reply.body.size() > most_body_bytes ? 0 : count;
    }
    const std::size_t step = std::min(count, request.into.size() - reply.received);
    std::memcpy(request.into.data() + reply.received, from, step);
    reply.received += step;
    filled = step < count;
    return step;
  }
};

template <std::size_t (Transfer::*Step)(char*, std::size_t)>
std::size_t callback(char* bytes, std::size_t size, std::size_t count, void* state) {
  try {
    auto& transfer = *static_cast<Transfer*>(state);
    const std::size_t done = (transfer.*Step)(bytes, size * count);
    transfer.moved += done;
    return done;
  } catch (...) {
    return 0;
  }
}

/// libcurl starts again when a kept connection turns out to be closed.
int rewind_body(void* state, curl_off_t offset, int origin) {
  if (offset != 0 || origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
  auto& transfer = *static_cast<Transfer*>(state);
  transfer.piece = transfer.offset = 0;
  return CURL_SEEKFUNC_OK;
}

curl_socket_t open_socket(void*, curlsocktype, curl_sockaddr* address) {
  return ::socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

void set_network(CURL* easy, const NetworkOptions& options) {
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "perdure/" PERDURE_VERSION_TEXT);
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, transfer_buffer_bytes);
  curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, transfer_buffer_bytes);
  // Also when empty, or libcurl would look in this process's environment.
  curl_easy_setopt(easy, CURLOPT_PROXY, options.proxy.c_str());
  curl_easy_setopt(easy, CURLOPT_NOPROXY, options.no_proxy.c_str());
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (options.ca_bundle.empty()) return;
  curl_easy_setopt(easy, CURLOPT_CAINFO, options.ca_bundle.c_str());
  curl_easy_setopt(easy, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
}

void set_transfer(CURL* easy, Transfer& transfer) {
  const HttpRequest& request = transfer.request;
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer.error.data());
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, callback<&Transfer::take_header>);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, callback<&Transfer::take_body>);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
  if (request.method != "PUT" && request.method != "POST") return;
  std::size_t size = 0;
  for (const ByteView piece : request.body) size += piece.size();
  curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size));
  curl_easy_setopt(easy, CURLOPT_READFUNCTION, callback<&Transfer::send>);
  curl_easy_setopt(easy, CURLOPT_READDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, rewind_body);
  curl_easy_setopt(easy, CURLOPT_SEEKDATA, &transfer);
}

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

HeaderList header_list(const Fields& headers) {
  // Without this, each upload would wait a round trip for leave to start.
  HeaderList list(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    const std::string line = name + ": " + value;
    if (!list || curl_slist_append(list.get(), line.c_str()) == nullptr) throw std::bad_alloc();
  }
  return list;
}

/// Drives the exchange itself, since libcurl's own limits look only once a second.
CURLcode drive(CURLM* multi, Transfer& transfer) {
  const HttpRequest& request = transfer.request;
  std::uint64_t moved_then = 0;
  for (Instant then = std::chrono::steady_clock::now();;) {
    int count = 0;
    if (curl_multi_perform(multi, &count) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
    if (const CURLMsg* done = curl_multi_info_read(multi, &count)) return done->data.result;
    if (request.cancelled != nullptr && *request.cancelled) return CURLE_ABORTED_BY_CALLBACK;
    const Instant now = std::chrono::steady_clock::now();
    if (transfer.moved >= moved_then + kib) {
      moved_then = transfer.moved;
      then = now;
    } else if (now - then > request.stall_limit) {
      return CURLE_OPERATION_TIMEDOUT;
    }
    curl_multi_poll(multi, nullptr, 0, poll_ms, nullptr);
  }
}

std::pair<Breakdown, std::string> explain(CURLcode code, const Transfer& transfer) {
  std::string cause = transfer.error[0] != '\0' ? transfer.error.data() : curl_easy_strerror(code);
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return {Breakdown::stalled,
              "it stalled for " + format_duration(transfer.request.stall_limit)};
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return {Breakdown::unreachable, cause};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return {Breakdown::hopeless,
              cause +
                  "; AWS_CA_BUNDLE must name the file of the authority that signed the "
                  "server's certificate"};
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_ABORTED_BY_CALLBACK:
      return {Breakdown::hopeless, cause};
    case CURLE_PARTIAL_FILE:
      return {Breakdown::interrupted, "its reply was cut short"};
    default:
      return {Breakdown::interrupted, cause};
  }
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<WallTime> HttpReply::date() const {
  const std::time_t seconds = curl_getdate(header("date").c_str(), nullptr);
  if (seconds < 0 || seconds > Duration::max().count() / std::nano::den) return std::nullopt;
  return WallTime(std::chrono::seconds(seconds));
}

/// The multi handle is what keeps the socket open.
struct Http::Connection {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};
};

Http::Http(NetworkOptions options) : options_(std::move(options)) {
  static std::once_flag started;
  std::call_once(started, [] {
    // A job may flush from its own exit handlers, after OpenSSL's would have run.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    curl_global_init(CURL_GLOBAL_DEFAULT);
  });
}

Http::~Http() {
  const SigpipeHeld held;
  idle_.clear();
}

std::unique_ptr<Http::Connection> Http::take_connection() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Connection>();
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

HttpReply Http::exchange(const HttpRequest& request) {
  const SigpipeHeld held;
  Transfer transfer{request};
  const HeaderList headers = header_list(request.headers);
  std::unique_ptr<Connection> connection = take_connection();
  CURLM* const multi = connection->multi.get();
  CURL* const easy = connection->easy.get();
  if (multi == nullptr || easy == nullptr) throw std::bad_alloc();
  set_network(easy, options_);
  set_transfer(easy, transfer);
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());

  if (curl_multi_add_handle(multi, easy) != CURLM_OK) throw std::bad_alloc();
  const CURLcode code = drive(multi, transfer);
  curl_multi_remove_handle(multi, easy);
  curl_easy_reset(easy);

  if (code == CURLE_OK) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < most_idle_connections) idle_.push_back(std::move(connection));
  } else if (!transfer.filled) {
    std::tie(transfer.reply.breakdown, transfer.reply.cause) = explain(code, transfer);
  }
  return std::move(transfer.reply);
}

}  // namespace perdure::s3
