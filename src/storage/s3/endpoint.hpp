#pragma once

// From a bucket's URL and a key to the place that a request goes to.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure::s3 {

struct BucketName {
  std::string bucket;
  std::string prefix;  ///< Empty, or with a slash at its end.
};

Result<BucketName> parse_bucket_url(std::string_view url);

struct Endpoint {
  std::string scheme;
  std::string host;  ///< With its port, unless that is the scheme's own.
  std::string path;  ///< Encoded.

  std::string origin() const { return scheme + "://" + host; }
};

/// An error doesn't quote `url`, which may hold a password.
Result<Endpoint> parse_endpoint(std::string_view url);

/// Whether it is safe in a host's name and in a signature.
bool is_region_name(std::string_view text);

enum class Addressing : std::uint8_t { automatic, path, host };

struct Route {
  std::optional<Endpoint> endpoint;  ///< Unset for AWS's own.
  std::string region;
  Addressing addressing = Addressing::automatic;
};

/// An empty `object` is the bucket itself.
Endpoint address_of(const Route& route, const std::string& bucket, std::string_view object);

}  // namespace perdure::s3
