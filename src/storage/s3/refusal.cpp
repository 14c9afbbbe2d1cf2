#include "storage/s3/refusal.hpp"

#include <algorithm>

#include "storage/s3/xml.hpp"

namespace perdure::s3 {
namespace {

constexpr std::size_t most_quoted_bytes = 300;

/// Servers quote the requests that they refuse, and libcurl a proxy that it can't parse.
std::string safe_to_quote(std::string text, const AwsConfig& config) {
  constexpr std::string_view stand_in = "[hidden]";
  const Credentials& keys = config.credentials;
  for (const std::string& secret : {keys.token, keys.secret, keys.key_id, config.network.proxy}) {
    if (secret.size() < 4) continue;  // Hiding each such run of letters would give it away.
    for (std::size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + stand_in.size())) {
      text.replace(at, secret.size(), stand_in);
    }
  }
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, ' ');
  return text.size() > most_quoted_bytes ? text.substr(0, most_quoted_bytes) + "..." : text;
}

/// The kind of a refusal, and what to do about it.
Error judge(const Reply& reply, const AwsConfig& config) {
  const auto is = [&](std::initializer_list<std::string_view> codes) {
    return std::ranges::count(codes, reply.code) > 0;
  };
  const std::string& origin = config.credentials_origin;
  if (is({"ExpiredToken", "TokenRefreshRequired"})) {
    return {ErrorKind::denied, "renew the credentials in " + origin};
  }
  if (is({"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"})) {
    return {ErrorKind::denied, "check the credentials in " + origin};
  }
  if (is({"RequestTimeTooSkewed"})) return {ErrorKind::denied, "set this node's clock"};
  if (is({"InvalidObjectState"})) {
    return {ErrorKind::denied, "restore the object from its archive storage class"};
  }
  if (reply.status == 507 || is({"EntityTooLarge", "QuotaExceeded"})) return {ErrorKind::no_space};
  if (reply.status == 401 || reply.status == 403) {
    return {ErrorKind::denied, fmt::format("check what the credentials in {} may do", origin)};
  }
  if (reply.status / 100 == 3 || is({"AuthorizationHeaderMalformed"})) {
    return {ErrorKind::io, "set AWS_REGION and AWS_ENDPOINT_URL to where the bucket is"};
  }
  if (reply.status == 501) return {ErrorKind::unsupported};
  if (reply.code.empty() && reply.status / 100 == 4) {
    return {ErrorKind::io, "check that AWS_ENDPOINT_URL names an S3 server"};
  }
  return {ErrorKind::io};
}

}  // namespace

Error explain_refusal(const Reply& reply, const AwsConfig& config, const std::string& bucket) {
  const std::string server = address_of(config.route, bucket, "").origin();
  if (reply.breakdown != Breakdown::none) {
    return make_error(reply.breakdown == Breakdown::stalled ? ErrorKind::timeout : ErrorKind::io,
                      "the request to {} failed: {}", server, safe_to_quote(reply.cause, config));
  }
  if (reply.code == "NoSuchKey") return {ErrorKind::not_found, "no such object"};
  if (reply.code == "NoSuchUpload") {
    return {ErrorKind::not_found, "its upload was removed before it was complete"};
  }
  if (reply.code == "NoSuchBucket") {
    return make_error(ErrorKind::io,
                      "{} has no bucket {}; check the name and AWS_ENDPOINT_URL, or make it with "
                      "`aws s3 mb s3://{}`",
                      server, bucket, bucket);
  }
  const Error advice = judge(reply, config);
  std::string text = fmt::format("{} answered {}", server, reply.status);
  if (!reply.code.empty()) text += ' ' + safe_to_quote(reply.code, config);
  if (const std::string said = xml_text(reply.body, "Message"); !said.empty()) {
    text += fmt::format(" ({})", safe_to_quote(said, config));
  }
  return {advice.kind, advice.message.empty() ? text : text + "; " + advice.message};
}

}  // namespace perdure::s3
