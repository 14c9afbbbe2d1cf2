#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "storage/s3/retry.hpp"
#include "storage/tiers/s3_plugin.hpp"

namespace perdure::s3 {

struct Request {
  std::string_view action;  ///< For messages: "cannot `action` s3://...".
  std::string method;
  std::string key;  ///< Relative to the tier.
  Fields query;
  Fields headers;
  std::span<const ByteView> body;
  MutableBytes into;          ///< As in HttpRequest.
  std::string_view document;  ///< The XML element that a whole reply consists of, if any.
  bool to_bucket = false;     ///< It goes to the bucket, and `key` is only for messages.
  const std::atomic<bool>* cancelled = nullptr;
};

struct Reply : HttpReply {
  std::string code;  ///< Of S3's error document, which may also come with status 200.

  bool ok() const { return succeeded() && code.empty(); }
};

struct ContentRange {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::uint64_t object_size = 0;
};

/// The part of its object that a successful reply to a GET says that it holds.
std::optional<ContentRange> content_range(const HttpReply& reply);

/// Signs and sends the requests of one tier, and sends them again where that may help.
/// Thread-safe. None of its errors holds a secret.
class Client {
 public:
  Client(BucketSource source, BucketName name, AwsConfig config);

  /// The server's last word, which may be a refusal. An error means that it gave none.
  Result<Reply> exchange(const Request& request);
  /// The same, with a refusal as an error.
  Result<Reply> send(const Request& request);

  /// Of the kind `not_found` only if the bucket is there and the object or upload isn't.
  Error refusal(const Request& request, const Reply& reply) const;
  Error failure(const Request& request, ErrorKind kind, std::string_view why) const;

  std::string locate(const std::string& key) const;
  const std::string& prefix() const { return name_.prefix; }

 private:
  /// What requests are signed with. Replies can correct it.
  struct Identity {
    AwsConfig config;
    Duration clock_error{};
  };

  Identity identity() const;
  Reply try_once(const Request& request, const Identity& identity, std::string_view payload_hash,
                 Duration stall_limit);
  /// Whether a refusal showed something wrong in `used` that is right now.
  bool correct(const Identity& used, const Reply& reply);
  void pause(Duration duration, const Request& request) const;

  BucketSource source_;
  BucketName name_;
  Http http_;
  std::atomic<Health> health_ = Health::unknown;
  mutable std::mutex mutex_;
  Identity identity_;
};

}  // namespace perdure::s3
