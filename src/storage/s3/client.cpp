#include "storage/s3/client.hpp"

#include <algorithm>

#include "base/host.hpp"
#include "base/text.hpp"
#include "storage/s3/refusal.hpp"
#include "storage/s3/xml.hpp"

namespace perdure::s3 {
namespace {

using namespace std::chrono_literals;

/// The region, the clock and the credentials may each be wrong.
constexpr int most_corrections = 3;
/// AWS allows 15 minutes, and some servers 5.
constexpr Duration harmless_clock_error = 2min;

bool is_cancelled(const Request& request) {
  return request.cancelled != nullptr && *request.cancelled;
}

/// libcurl can tell only if the server gave the reply's length.
bool is_cut_short(const Request& request, const Reply& reply) {
  if (!reply.code.empty()) return false;
  if (!reply.succeeded()) {
    return reply.body.starts_with("<?xml") && reply.header("content-length").empty();
  }
  if (!request.document.empty()) return xml_elements(reply.body, request.document).empty();
  const std::optional<ContentRange> range = content_range(reply);
  return range && reply.received < std::min<std::uint64_t>(range->length, request.into.size());
}

}  // namespace

std::optional<ContentRange> content_range(const HttpReply& reply) {
  if (reply.status == 200) {
    const auto size = whole_number<std::uint64_t>(reply.header("content-length"));
    return size ? std::optional(ContentRange{0, *size, *size}) : std::nullopt;
  }
  std::string text = reply.header("content-range");  // "bytes 0-9/100"
  std::ranges::replace_if(
      text, [](char c) { return c == '-' || c == '/'; }, ' ');
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.size() != 4) return std::nullopt;
  const auto first = whole_number<std::uint64_t>(words[1]);
  const auto last = whole_number<std::uint64_t>(words[2]);
  const auto size = whole_number<std::uint64_t>(words[3]);
  if (!first || !last || !size || *first > *last || *last >= *size) return std::nullopt;
  return ContentRange{*first, *last - *first + 1, *size};
}

Client::Client(BucketSource source, BucketName name, AwsConfig config)
    : source_(std::move(source)),
      name_(std::move(name)),
      http_(config.network),
      identity_{std::move(config)} {}

Result<Reply> Client::exchange(const Request& request) {
  const std::string payload_hash = sha256_hex(request.body);
  const Health health = health_;
  const RetryLimits limits = retry_limits(source_.timeout, health, identity().config.most_tries);
  // A server may be silent for as long as it takes to join an upload's parts.
  const bool joins_parts = request.method == "POST" && !request.body.empty();
  Duration stall_limit = joins_parts ? limits.patience / 2 : limits.stall_limit;
  const Instant start = source_.clock->now();
  for (int tries = 1, corrections = 0;;) {
    const Identity used = identity();
    Reply reply = try_once(request, used, payload_hash, stall_limit);
    if (is_cancelled(request)) return failure(request, ErrorKind::io, "it was cancelled");
    if (reply.breakdown == Breakdown::none) {
      if (!reply.ok() && corrections < most_corrections && correct(used, reply)) {
        ++corrections;
        continue;
      }
      if (!is_transient(reply.status, reply.code)) {
        health_ = Health::working;
        return reply;
      }
    }
    const Duration elapsed = source_.clock->now() - start;
    const auto wait = next_pause(limits, health, {tries, elapsed, reply.breakdown}, random_id());
    if (!wait) {
      health_ = Health::failing;
      Error error = refusal(request, reply);
      if (tries > 1) error.message += fmt::format("; gave up after {} tries", tries);
      return error;
    }
    pause(*wait, request);
    ++tries;
    // It may only be slow.
    if (reply.breakdown == Breakdown::stalled) {
      stall_limit =
          std::max(limits.stall_limit, std::min(2 * stall_limit, limits.patience - elapsed));
    }
  }
}

Result<Reply> Client::send(const Request& request) {
  PERDURE_ASSIGN(Reply reply, exchange(request));
  if (!reply.ok()) return refusal(request, reply);
  return reply;
}

Error Client::refusal(const Request& request, const Reply& reply) const {
  const Error cause = explain_refusal(reply, identity().config, name_.bucket);
  return failure(request, cause.kind, cause.message);
}

Error Client::failure(const Request& request, ErrorKind kind, std::string_view why) const {
  const std::string path = locate(request.key);
  return {kind, fmt::format("cannot {} {}: {}", request.action, path, why), path};
}

std::string Client::locate(const std::string& key) const {
  return key.empty() ? source_.url : source_.url + '/' + key;
}

Client::Identity Client::identity() const {
  const std::lock_guard lock(mutex_);
  return identity_;
}

Reply Client::try_once(const Request& request, const Identity& identity,
                       std::string_view payload_hash, Duration stall_limit) {
  const AwsConfig& config = identity.config;
  const Endpoint to =
      address_of(config.route, name_.bucket, request.to_bucket ? "" : name_.prefix + request.key);
  const std::string query = encode_query(request.query);
  RequestToSign unsigned_request{request.method, to.path, query, request.headers, payload_hash};
  unsigned_request.headers["host"] = to.host;
  const WallTime now = source_.clock->wall() - identity.clock_error;

  Reply reply{
      http_.exchange({request.method, to.origin() + to.path + (query.empty() ? "" : "?") + query,
                      sign(unsigned_request, config.credentials, config.route.region, now),
                      request.body, request.into, stall_limit, request.cancelled})};
  if (reply.breakdown != Breakdown::none) return reply;
  if (const auto errors = xml_elements(reply.body, "Error"); !errors.empty()) {
    reply.code = xml_text(errors.front(), "Code");
  }
  if (is_cut_short(request, reply)) {
    reply.breakdown = Breakdown::interrupted;
    reply.cause = "its reply was cut short, or is not an S3 server's";
  }
  return reply;
}

bool Client::correct(const Identity& used, const Reply& reply) {
  if (reply.status / 100 != 3 && reply.status != 400 && reply.status != 403) return false;

  // Only the region is taken from a redirect, so that a reply can't send us to a host of its own.
  std::string region = reply.header("x-amz-bucket-region");
  if (region.empty()) region = xml_text(reply.body, "Region");
  if (is_region_name(region) && region != used.config.route.region) {
    const std::lock_guard lock(mutex_);
    identity_.config.route.region = region;
    return true;
  }

  if (const std::optional<WallTime> date = reply.date()) {
    const Duration error = source_.clock->wall() - *date;
    if (std::chrono::abs(error - used.clock_error) > harmless_clock_error) {
      const std::lock_guard lock(mutex_);
      identity_.clock_error = error;
      return true;
    }
  }

  // Temporary keys in a file are renewed by whatever wrote them.
  const Result<AwsConfig> fresh = load_aws_config(source_.environment);
  if (!fresh.ok() || fresh->credentials == used.config.credentials) return false;
  const std::lock_guard lock(mutex_);
  identity_.config.credentials = fresh->credentials;
  return true;
}

void Client::pause(Duration duration, const Request& request) const {
  constexpr Duration step = 100ms;
  for (; duration > 0ns && !is_cancelled(request); duration -= step) {
    source_.clock->sleep(std::min(duration, step));
  }
}

}  // namespace perdure::s3
