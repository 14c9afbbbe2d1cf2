#pragma once

#include <optional>
#include <span>
#include <string>

#include "storage/s3/endpoint.hpp"
#include "storage/s3/signature.hpp"

namespace perdure::s3 {

struct NetworkOptions {
  std::string ca_bundle;  ///< Empty for the system's.
  std::string proxy;      ///< Empty for none. It may hold a password.
  std::string no_proxy;
};

struct AwsConfig {
  Credentials credentials;
  std::string credentials_origin;  ///< For messages.
  Route route;
  NetworkOptions network;
  std::optional<int> most_tries;
};

/// From these "NAME=value" entries and the profile files that they lead to, and nothing else.
Result<AwsConfig> load_aws_config(std::span<const std::string> environment);

}  // namespace perdure::s3
