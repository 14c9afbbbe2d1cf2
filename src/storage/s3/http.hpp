#pragma once

// Single HTTP exchanges over libcurl, with no knowledge of S3.

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/s3/aws_config.hpp"

namespace perdure::s3 {

struct HttpRequest {
  std::string method;
  std::string url;
  Fields headers;
  std::span<const ByteView> body;
  /// If not empty, the body of a successful reply goes here, as far as it fits.
  MutableBytes into;
  Duration stall_limit{};  ///< How long it may go without moving a kibibyte.
  const std::atomic<bool>* cancelled = nullptr;
};

/// Why there is no whole reply.
enum class Breakdown : std::uint8_t {
  none,
  unreachable,
  stalled,
  interrupted,
  hopeless,  ///< Such as a certificate that doesn't check out.
};

struct HttpReply {
  Breakdown breakdown = Breakdown::none;
  std::string cause;  ///< Of the breakdown.
  int status = 0;
  Fields headers;
  std::string body;
  std::size_t received = 0;  ///< How much of `into` is filled.

  bool succeeded() const { return status / 100 == 2; }
  std::string header(const std::string& name) const;
  /// What the server's clock says.
  std::optional<WallTime> date() const;
};

/// Keeps connections open between exchanges. Thread-safe. It never follows a redirect.
class Http {
 public:
  explicit Http(NetworkOptions options);
  ~Http();
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;

  HttpReply exchange(const HttpRequest& request);

 private:
  struct Connection;

  std::unique_ptr<Connection> take_connection();

  NetworkOptions options_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace perdure::s3
