// The only file that compiles Asio and Beast.

#include "cluster/http/server.hpp"

// Boost 1.74's Asio needs it first.
#include <utility>
//
#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <thread>

#include "base/text.hpp"

namespace perdure::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using namespace std::chrono_literals;
using Code = boost::system::error_code;
using Socket = asio::ip::tcp::socket;

constexpr std::size_t handler_threads = 4;
/// Those above the limit that still get an answer.
constexpr std::size_t most_turned_away = 64;
constexpr Duration longest_idle = 60s;
constexpr Duration longest_write = 60s;
/// Closing at once would reset the connection, and could take the answer with it.
constexpr Duration lingering = 2s;
constexpr Duration between_ticks = 500ms;
/// Events go out in batches, so that many streams cost little.
constexpr Duration between_rounds = 100ms;
constexpr Duration between_idle_rounds = 5s;

class Connection;

/// What connections share. Apart from `workers`, it is for the one thread.
struct Site {
  ServerOptions options;
  std::size_t connections = 0;
  std::vector<std::weak_ptr<Connection>> streams;
  asio::ssl::context tls{asio::ssl::context::tls_server};
  asio::io_context io{1};
  asio::thread_pool workers{handler_threads};
};

std::string head_of(const Response& response, bool closes) {
  const auto phrase = beast::obsolete_reason(beast::int_to_status(response.status));
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\n", response.status, std::string(phrase.data(), phrase.size()));
  for (const auto& [name, value] : response.headers)
    head += name + ": " + printable(value) + "\r\n";
  if (!response.feed && response.status != 204 && response.status != 304) {
    head += fmt::format("Content-Length: {}\r\n", response.body.size());
  }
  if (response.feed) head += "Transfer-Encoding: chunked\r\n";
  return head + (closes ? "Connection: close\r\n\r\n" : "\r\n");
}

std::string as_chunk(const std::string& text) {
  return text.empty() ? "" : fmt::format("{:x}\r\n{}\r\n", text.size(), text);
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Site& site, Socket socket)
      : site_(site), stream_(std::move(socket), site.tls), timer_(site.io) {
    is_unwelcome_ = ++site_.connections > site.options.most_connections;
  }
  ~Connection() { --site_.connections; }

  void begin() {
    Code code;
    socket().set_option(asio::ip::tcp::no_delay(true), code);
    peer_ = socket().remote_endpoint(code).address().to_string();
    enter(Phase::handshaking, site_.options.patience);
    tick();
    stream_.async_handshake(asio::ssl::stream_base::server,
                            [self = shared_from_this()](Code failed) {
                              failed ? self->close() : self->await_request();
                            });
  }

  void pull_feed() {
    if (!feed_ || is_writing_) return;
    const std::optional<std::string> text = feed_->next();
    if (text && text->empty()) return;
    closes_ = !text;
    write(text ? as_chunk(*text) : "0\r\n\r\n");
  }

 private:
  enum class Phase : std::uint8_t { handshaking, idle, reading, handling, streaming, lingering };

  Socket& socket() { return stream_.next_layer(); }

  void enter(Phase phase, Duration limit = 24h) {
    phase_ = phase;
    deadline_ = real_clock().now() + limit;
  }

  void close() {
    Code ignored;
    socket().close(ignored);
    timer_.cancel();
    feed_.reset();
  }

  void tick() {
    timer_.expires_after(phase_ == Phase::streaming ? longest_write : between_ticks);
    timer_.async_wait([self = shared_from_this()](Code) {
      if (!self->socket().is_open()) return;
      self->check_deadlines();
      self->tick();
    });
  }

  void check_deadlines() {
    const Instant now = real_clock().now();
    if (is_writing_ && now >= write_deadline_) return close();
    if (is_writing_ || now < deadline_ || phase_ == Phase::streaming) return;
    phase_ == Phase::reading ? refuse(Fault::too_slow) : close();
  }

  void await_request() {
    parser_.emplace();
    parser_->eager(true);
    parser_->header_limit(most_header_bytes);
    parser_->body_limit(most_body_bytes);
    enter(Phase::idle, is_unwelcome_ ? lingering : longest_idle);
    parse();
  }

  void read() {
    if (std::exchange(is_reading_, true)) return;
    stream_.async_read_some(asio::buffer(buffer_),
                            [self = shared_from_this()](Code code, std::size_t size) {
                              self->is_reading_ = false;
                              if (code) return self->close();
                              if (self->phase_ > Phase::reading) return self->read();
                              self->unread_.append(self->buffer_.data(), size);
                              self->parse();
                            });
  }

  void parse() {
    if (phase_ == Phase::idle && !unread_.empty()) enter(Phase::reading, site_.options.patience);
    while (!unread_.empty() && !parser_->is_done()) {
      Code code;
      const std::size_t used = parser_->put(asio::buffer(unread_), code);
      unread_.erase(0, used);
      if (code == beast::error::header_limit) return refuse(Fault::header_too_large);
      // Beast 1.74 overlooks a declared length that comes with some of the body.
      if (code == beast::error::body_limit || unread_.size() > most_body_bytes ||
          (parser_->is_header_done() && parser_->content_length().value_or(0) > most_body_bytes)) {
        return refuse(Fault::body_too_large);
      }
      if (code && code != beast::error::need_more) return refuse(Fault::malformed);
      if (code || used == 0) break;
    }
    if (!parser_->is_done()) return read();
    is_unwelcome_ ? refuse(Fault::too_many) : dispatch();
  }

  void dispatch() {
    enter(Phase::handling);
    auto message = parser_->release();
    Request request{std::string(message.method_string()), std::string(message.target())};
    for (const auto& field : message) {
      request.headers[lower_case(std::string(field.name_string()))] = std::string(field.value());
    }
    request.body = std::move(message.body());
    request.peer = peer_;
    closes_ = !message.keep_alive();
    is_head_ = request.method == "HEAD";
    // The timer keeps it alive, and it must be destroyed on its own thread.
    Reply reply = [&io = site_.io, weak = weak_from_this()](Response response) {
      asio::post(io, [weak, response = std::move(response)] {
        if (const auto self = weak.lock()) self->respond(response);
      });
    };
    asio::post(site_.workers, [&site = site_, request = std::move(request), reply]() mutable {
      site.options.handle(std::move(request), reply);
    });
  }

  void refuse(Fault fault) {
    enter(Phase::handling);
    closes_ = true;
    is_head_ = false;
    respond(site_.options.refuse(fault));
  }

  void respond(const Response& response) {
    const std::string head = head_of(response, closes_);
    if (is_head_ || !response.feed) return write(is_head_ ? head : head + response.body);
    feed_ = response.feed;
    closes_ = false;
    enter(Phase::streaming);
    site_.streams.push_back(weak_from_this());
    write(head + as_chunk(response.body + feed_->next().value_or("")));
    read();
  }

  void write(std::string text) {
    output_ = std::move(text);
    is_writing_ = true;
    write_deadline_ = real_clock().now() + longest_write;
    asio::async_write(stream_, asio::buffer(output_),
                      [self = shared_from_this()](Code code, std::size_t) {
                        self->is_writing_ = false;
                        self->output_ = std::string();
                        if (code || (self->closes_ && self->feed_)) return self->close();
                        if (self->closes_) return self->linger();
                        if (self->phase_ != Phase::streaming) self->await_request();
                      });
  }

  void linger() {
    Code ignored;
    socket().shutdown(Socket::shutdown_send, ignored);
    enter(Phase::lingering, lingering);
    read();
  }

  Site& site_;
  asio::ssl::stream<Socket> stream_;
  asio::steady_timer timer_;
  std::string peer_;
  Phase phase_ = Phase::handshaking;
  Instant deadline_;
  Instant write_deadline_;
  std::optional<beast::request_parser<beast::string_body>> parser_;
  std::array<char, 4096> buffer_{};
  std::string unread_;
  std::string output_;
  std::shared_ptr<Feed> feed_;
  bool is_unwelcome_ = false;
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_head_ = false;
  bool closes_ = false;
};

class AsioServer final : public Server {
 public:
  explicit AsioServer(ServerOptions options) : site_{std::move(options)} {}
  ~AsioServer() override { stop(); }

  Status load_certificate() {
    const ServerOptions& options = site_.options;
    SSL_CTX* const tls = site_.tls.native_handle();
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    // It would otherwise ask the terminal.
    SSL_CTX_set_default_passwd_cb(tls, [](char*, int, int, void*) { return 0; });
    Code code;
    site_.tls.use_certificate_chain_file(options.certificate, code);
    if (code) {
      return make_error(ErrorKind::invalid_argument, "cannot read a PEM certificate from {}",
                        options.certificate);
    }
    site_.tls.use_private_key_file(options.key, asio::ssl::context::pem, code);
    if (!code && SSL_CTX_check_private_key(tls) == 1) return {};
    return make_error(ErrorKind::invalid_argument,
                      "cannot read the key of {} from {}; it must be PEM, with no passphrase",
                      options.certificate, options.key);
  }

  Status listen() {
    const net::Endpoint& wanted = site_.options.listen;
    const asio::ip::tcp::endpoint where(asio::ip::make_address(wanted.host.text()), wanted.port);
    Code code;
    acceptor_.open(where.protocol(), code);
    if (!code) acceptor_.set_option(Socket::reuse_address(true), code);
    if (!code) acceptor_.bind(where, code);
    if (!code) acceptor_.listen(Socket::max_listen_connections, code);
    if (code) return system_failure("listen on", wanted.text(), code.value());
    site_.options.listen.port = acceptor_.local_endpoint().port();
    return {};
  }

  net::Endpoint endpoint() const override { return site_.options.listen; }

  void start() override {
    accept();
    await_round();
    thread_ = std::thread([this] { site_.io.run(); });
  }

  void wake_feeds() override { is_woken_ = true; }

  void stop() override {
    site_.io.stop();
    if (thread_.joinable()) thread_.join();
    site_.workers.stop();
    site_.workers.join();
  }

 private:
  void accept() {
    acceptor_.async_accept([this](Code code, Socket socket) {
      if (!code && site_.connections < site_.options.most_connections + most_turned_away) {
        std::make_shared<Connection>(site_, std::move(socket))->begin();
      }
      if (!code) return accept();
      // Out of descriptors, it would fail again at once.
      accept_timer_.expires_after(100ms);
      accept_timer_.async_wait([this](Code) { accept(); });
    });
  }

  void await_round() {
    round_timer_.expires_after(between_rounds);
    round_timer_.async_wait([this](Code) {
      const Instant now = real_clock().now();
      if (!is_woken_.exchange(false) && now - last_round_ < between_idle_rounds)
        return await_round();
      last_round_ = now;
      std::erase_if(site_.streams, [](const auto& stream) { return stream.expired(); });
      serve_stream(0);
    });
  }

  /// One at a time, with requests served in between.
  void serve_stream(std::size_t index) {
    if (index == site_.streams.size()) return await_round();
    if (const auto stream = site_.streams[index].lock()) stream->pull_feed();
    asio::post(site_.io, [this, index] { serve_stream(index + 1); });
  }

  Site site_;
  asio::ip::tcp::acceptor acceptor_{site_.io};
  asio::steady_timer accept_timer_{site_.io};
  asio::steady_timer round_timer_{site_.io};
  std::atomic<bool> is_woken_ = false;
  Instant last_round_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::open(ServerOptions options) {
  auto server = std::make_unique<AsioServer>(std::move(options));
  PERDURE_TRY(server->load_certificate());
  PERDURE_TRY(server->listen());
  return server;
}

}  // namespace perdure::http
