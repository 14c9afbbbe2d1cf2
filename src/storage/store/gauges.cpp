#include "storage/store/gauges.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "kernels/hash.hpp"
#include "storage/store/calibration.hpp"
#include "storage/tiers/bounded_tier.hpp"
#include "storage/tiers/capped_tier.hpp"
#include "storage/tiers/metered_tier.hpp"

namespace perdure {
namespace {

constexpr std::string_view gauge_suffix = ".gauge";

/// Keeps a directory from taking space ahead of the data. That would overshoot a capacity, and
/// stall a writer for longer than it may make up for under a cap.
class WithoutPreallocation final : public TierWrapper {
 public:
  using TierWrapper::TierWrapper;

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override {
    PutOptions unhinted = options;
    unhinted.expected_size = 0;
    return inner().begin_put(key, unhinted);
  }
};

/// Releases may lay their state out differently, so each has files of its own.
std::string gauge_path(const StoreAddress& address, std::string_view kind, std::string_view of) {
  if (address.staging.empty()) return "";
  const Hash hash = hash_bytes(bytes_of(fmt::format("{} {}", PERDURE_VERSION_TEXT, of)));
  return fmt::format("{}/{}-{:016x}{}", address.staging, kind, hash.low, gauge_suffix);
}

/// Whose files a node answers for on a tier.
struct Share {
  bool is_all() const { return node_ranks.empty() || node_ranks.size() >= ranks; }

  bool counts(const std::string& key) const {
    const std::string name = key.substr(key.rfind('/') + 1);
    // A full tier must still take what it takes to read it and to prune it.
    if (parse_record(name) || parse_hold(name) || parse_damage_note(name)) return false;
    if (is_all()) return true;
    if (const auto maker = parse_transient(name, calibration_suffix)) {
      return maker->machine == this_process().machine;
    }
    const std::optional<ShardFileName> file = parse_shard_file(name);
    // An earlier job may have had more ranks.
    return std::ranges::binary_search(node_ranks, file ? file->rank % ranks : 0);
  }

  std::uint32_t ranks = 1;
  std::vector<std::uint32_t> node_ranks;
};

Capacity capacity_of(const NamedTier& tier, const StoreAddress& address) {
  const Share share = tier.shared ? Share{address.ranks, address.node_ranks} : Share{};
  Capacity capacity{tier.capacity,
                    fmt::format("the tier's capacity of {}", format_size(tier.capacity))};
  if (!share.is_all()) {
    capacity.bytes = tier.capacity / share.ranks * share.node_ranks.size();
    capacity.description = fmt::format("{}, this node's share of {}", format_size(capacity.bytes),
                                       capacity.description);
  }
  capacity.counts = [share](const std::string& key) { return share.counts(key); };
  capacity.state_path = gauge_path(
      address, "space",
      fmt::format("{} {} {}", tier.path, share.ranks, share.is_all() ? 0 : share.node_ranks[0]));
  return capacity;
}

}  // namespace

bool is_gauge_file(std::string_view name) { return name.ends_with(gauge_suffix); }

std::unique_ptr<Tier> add_gauges(std::unique_ptr<Tier> tier, const Store& store, Role role) {
  const StoreAddress& address = store.address();
  const NamedTier* named = store.named(role);
  const std::string path = tier->locate("");
  const auto processes = static_cast<std::uint32_t>(address.node_ranks.size());
  const bool has_capacity = named != nullptr && named->capacity != 0;
  std::uint64_t cap = named != nullptr ? named->bandwidth : 0;
  if (role == Role::persistent) cap = address.persistent_bandwidth;

  if ((cap != 0 || has_capacity) && path.find("://") == std::string::npos) {
    tier = std::make_unique<WithoutPreallocation>(std::move(tier));
  }
  if (cap != 0) {
    tier = std::make_unique<CappedTier>(
        std::move(tier), store.clock(),
        BandwidthCap{cap, gauge_path(address, "cap", path), processes});
  }
  if (has_capacity) {
    Capacity capacity = capacity_of(*named, address);
    capacity.processes = processes;
    tier = std::make_unique<BoundedTier>(std::move(tier), store.clock(), std::move(capacity));
  }
  // With one tier and no cap, no process has a choice to make on another's behalf.
  const bool is_pooled = cap != 0 || !address.named.empty() || !address.scratch.empty();
  const std::string state =
      is_pooled ? gauge_path(address, "speed", fmt::format("{} {}", path, cap)) : "";
  return std::make_unique<MeteredTier>(
      std::move(tier), store.clock(),
      Metering{state, cap, processes, store.level(role) == Level::staged});
}

}  // namespace perdure
