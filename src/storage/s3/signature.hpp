#pragma once

// AWS Signature Version 4. libcurl 7.88 has its own, but gets some queries and keys wrong.

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/clock.hpp"

namespace perdure::s3 {

/// Headers, with their names in lower case, or a query's parameters before encoding.
using Fields = std::map<std::string, std::string>;

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;  ///< Empty unless they are temporary.

  bool operator==(const Credentials&) const = default;
};

std::string sha256_hex(std::span<const ByteView> pieces);

/// Percent-encodes all but the unreserved characters and slashes.
std::string encode_path(std::string_view path);
/// The one spelling of a query that is both sent and signed.
std::string encode_query(const Fields& query);

struct RequestToSign {
  std::string_view method;
  std::string_view path;   ///< Encoded.
  std::string_view query;  ///< Encoded.
  Fields headers;          ///< With "host".
  std::string_view payload_hash;
};

/// The request's headers, with those that authenticate it.
Fields sign(const RequestToSign& request, const Credentials& credentials, std::string_view region,
            WallTime now);

}  // namespace perdure::s3
