#pragma once

#include <stop_token>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "cluster/http/message.hpp"

namespace perdure::http {

struct Url {
  std::string origin;  ///< "https://host:443", in lower case and always with the port.
  std::string path;    ///< Without dot segments, and with its query.

  /// Only HTTP and HTTPS, and with no user in it.
  static Result<Url> parse(const std::string& text);
  /// Whether it is `prefix`, or below it.
  bool is_within(const Url& prefix) const;
};

struct ClientOptions {
  std::string authority;  ///< A PEM file of whom to trust, in place of the system's list.
  Duration timeout = std::chrono::seconds(30);
  std::string user;  ///< With the next, for Basic authentication.
  std::string password;
  std::stop_token stop;
  bool is_pinned = false;  ///< `authority` is the server's own certificate, whatever names it has.
};

/// Keeps its connection open. It follows no redirect and uses no proxy, so it talks only to whom it
/// is told to. For one thread at a time.
class Client {
 public:
  explicit Client(ClientOptions options);

  /// The target is a whole URL. Any status is a response, and not an error.
  Result<Response> call(const Request& request);

 private:
  ClientOptions options_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace perdure::http
