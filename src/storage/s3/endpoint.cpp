#include "storage/s3/endpoint.hpp"

#include "base/text.hpp"
#include "storage/s3/signature.hpp"

namespace perdure::s3 {
namespace {

constexpr std::string_view digits_and_lower_case = "0123456789abcdefghijklmnopqrstuvwxyz-";

/// Letters, digits, '-' and `others`.
bool is_word(std::string_view text, std::string_view others) {
  const std::string allowed = fmt::format("{}{}", digits_and_lower_case, others);
  return !text.empty() && lower_case(text).find_first_not_of(allowed) == std::string::npos;
}

/// A dot would take the name outside what AWS's certificates cover.
bool fits_in_host_name(std::string_view bucket) {
  return bucket.size() <= 63 &&
         bucket.find_first_not_of(digits_and_lower_case) == std::string_view::npos;
}

Error wrong(std::string why) { return {ErrorKind::invalid_argument, std::move(why)}; }

}  // namespace

Result<BucketName> parse_bucket_url(std::string_view url) {
  constexpr std::string_view scheme = "s3://";
  if (!url.starts_with(scheme)) return wrong("write it as s3://bucket/prefix");
  const std::vector<std::string_view> parts = split(url.substr(scheme.size()), '/');
  BucketName name{std::string(parts.front())};
  if (!is_word(name.bucket, "._") || name.bucket.starts_with('.')) {
    return wrong(
        "write it as s3://bucket/prefix, with letters, digits, '.' and '-' in the "
        "bucket's name; the server goes in AWS_ENDPOINT_URL");
  }
  for (const std::string_view part : std::span(parts).subspan(1)) {
    // Servers and proxies disagree on whether to resolve these.
    if (part == "." || part == "..") return wrong(R"(its prefix can't have "." or ".." in it)");
    if (!part.empty()) name.prefix += fmt::format("{}/", part);
  }
  return name;
}

Result<Endpoint> parse_endpoint(std::string_view url) {
  const std::size_t colon = url.find("://");
  Endpoint endpoint{lower_case(url.substr(0, colon))};
  if (colon == std::string_view::npos ||
      (endpoint.scheme != "http" && endpoint.scheme != "https")) {
    return wrong("it must start with https:// or http://");
  }
  url.remove_prefix(colon + 3);
  if (url.find('@') != std::string_view::npos) {
    return wrong("it can't hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  while (url.ends_with('/')) url.remove_suffix(1);
  std::string_view host = url.substr(0, url.find('/'));
  endpoint.path = url.substr(host.size());
  if (!is_word(host, "._:[]") || !is_word(endpoint.path + '/', "._~/")) {
    return wrong("write it as https://host or https://host:port");
  }
  const std::string_view own_port = endpoint.scheme == "https" ? ":443" : ":80";
  if (host.ends_with(own_port)) host.remove_suffix(own_port.size());
  endpoint.host = lower_case(host);
  return endpoint;
}

bool is_region_name(std::string_view text) { return text.size() <= 63 && is_word(text, "_"); }

Endpoint address_of(const Route& route, const std::string& bucket, std::string_view object) {
  Endpoint address = route.endpoint.value_or(
      Endpoint{"https", fmt::format("s3.{}.amazonaws.com{}", route.region,
                                    route.region.starts_with("cn-") ? ".cn" : "")});
  const bool by_host = route.addressing == Addressing::automatic
                           ? !route.endpoint && fits_in_host_name(bucket)
                           : route.addressing == Addressing::host;
  if (by_host) {
    address.host = bucket + '.' + address.host;
  } else {
    address.path += '/' + bucket;
  }
  if (by_host || !object.empty()) address.path += '/' + encode_path(object);
  return address;
}

}  // namespace perdure::s3
