#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "storage/tiers/tier.hpp"

namespace perdure {

/// Adds every byte that is read from `inner` to `bytes_read`.
std::unique_ptr<Tier> count_reads(std::unique_ptr<Tier> inner,
                                  std::shared_ptr<std::atomic<std::uint64_t>> bytes_read);

}  // namespace perdure
