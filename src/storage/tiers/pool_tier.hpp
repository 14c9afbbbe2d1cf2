#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/tiers/open_tier.hpp"

namespace perdure {

/// This process's secret for pools, as an entry of TierSource::credentials.
std::string pool_credential_of_process();

/// Whether a "NAME=value" entry is that secret.
bool is_pool_credential(std::string_view entry);

/// 32 bytes that only those with the pools' secret can work out, and that don't give it away.
Result<Bytes> derive_from_pool_secret(const std::vector<std::string>& credentials,
                                      std::string_view purpose);

/// A tier in memory pools. Does no I/O: its first use connects, unless another tier of this process
/// has the same URL and secret. Only the tier's own location has the URL's options.
std::unique_ptr<Tier> make_pool_tier(const TierSource& source);

}  // namespace perdure
