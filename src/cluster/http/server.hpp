#pragma once

#include <functional>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "cluster/http/message.hpp"
#include "net/address.hpp"

namespace perdure::http {

inline constexpr std::size_t most_body_bytes = mib;
inline constexpr std::size_t most_header_bytes = 16 * kib;

/// Why a request doesn't reach the handler.
enum class Fault : std::uint8_t { malformed, header_too_large, body_too_large, too_slow, too_many };

/// May be called once, from any thread, while the server exists.
using Reply = std::function<void(Response)>;

struct ServerOptions {
  net::Endpoint listen;
  std::string certificate;  ///< With the next, a PEM file.
  std::string key;
  Duration patience = std::chrono::seconds(10);  ///< For a request to arrive whole.
  std::size_t most_connections = 2048;
  std::function<void(Request, Reply)>
      handle;  ///< On one of a few threads, so it may block briefly.
  std::function<Response(Fault)> refuse;
};

/// HTTP/1.1 over TLS. One thread serves all connections.
class Server {
 public:
  /// It listens, but takes no connection before `start`.
  static Result<std::unique_ptr<Server>> open(ServerOptions options);
  virtual ~Server() = default;

  virtual net::Endpoint endpoint() const = 0;
  virtual void start() = 0;
  /// Has each feed asked for more soon. They are also asked every few seconds.
  virtual void wake_feeds() = 0;
  /// No handler runs once it returns, and replies are dropped.
  virtual void stop() = 0;
};

}  // namespace perdure::http
