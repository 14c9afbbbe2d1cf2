#pragma once

#include "cluster/fabric/warden.hpp"
#include "cluster/http/client.hpp"
#include "net/address.hpp"

namespace perdure::fabric {

/// How much of a workload's memory may be far.
struct FarAdvice {
  std::uint64_t used_bytes = 0;
  std::uint64_t freed_bytes = 0;
  std::uint64_t pooled_bytes = 0;
  std::string far_local;
};

/// `limit` is a slowdown, such as 1.15.
using Advisor = std::function<Result<FarAdvice>(const std::string& workload, double limit)>;

struct ServiceOptions {
  net::Endpoint listen;
  std::string certificate;
  std::string key;
  Duration client_patience = std::chrono::seconds(10);
  std::vector<http::Url> allowed_destinations;
  std::string event_authority;
  ComposerOptions composer;
  WardenOptions warden;
  Advisor advisor;
  bool resets_admin = false;
  /// Called if the account "admin" is to be made or reset.
  std::function<std::string()> admin_password;
};

/// The Redfish service, its page and its metrics. It serves until it is destroyed.
class Service {
 public:
  static Result<std::unique_ptr<Service>> start(Ledger& ledger, std::vector<Fabric> fabrics,
                                                ServiceOptions options);
  virtual ~Service() = default;

  virtual net::Endpoint endpoint() const = 0;
};

}  // namespace perdure::fabric
