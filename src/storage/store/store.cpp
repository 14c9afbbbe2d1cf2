#include "storage/store/store.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/location.hpp"
#include "storage/store/gauges.hpp"
#include "storage/tiers/bounded_tier.hpp"
#include "storage/tiers/counted_tier.hpp"
#include "storage/tiers/metered_tier.hpp"
#include "storage/tiers/open_tier.hpp"

namespace perdure {

std::string_view name_of(Role role) {
  if (role == Role::staging) return "staging";
  if (role == Role::scratch) return "scratch";
  if (role == Role::peers) return "peers";
  return role == Role::persistent ? "persistent" : "named";
}

std::string_view name_of(Level level) {
  constexpr std::array<std::string_view, 5> names{"none", "staged", "local", "redundant",
                                                  "durable"};
  return names.at(static_cast<std::size_t>(level));
}

struct Store::Shared {
  std::once_flag modules_loaded;
  Result<std::shared_ptr<const Modules>> modules = nullptr;
  std::mutex mutex;
  /// By series and rank.
  std::map<std::pair<Series, std::uint32_t>, std::pair<WriteId, ShardFileName>> packs;
};

Store::Store(StoreAddress address, Environment environment)
    : address_(std::move(address)),
      environment_(std::move(environment)),
      shared_(std::make_unique<Shared>()) {
  add_tier(Role::staging, address_.staging, /*is_flushed_to=*/false);
  add_tier(Role::scratch, address_.scratch, /*is_flushed_to=*/true);
  for (std::size_t index = 0; index < address_.named.size(); ++index) {
    const NamedTier& named = address_.named[index];
    add_tier(named_role(index), named.path, named.keep.has_value());
  }
  add_tier(Role::persistent, address_.persistent, !address_.persistent_is_off);
}

Store::Store(Store&& other) noexcept = default;
Store& Store::operator=(Store&& other) noexcept = default;
Store::~Store() = default;

void Store::add_tier(Role role, const std::string& path, bool is_flushed_to) {
  if (path.empty()) return;
  FileSystem* files = role == Role::staging ? &real_file_system() : environment_.files;
  tiers_[role] =
      open_tier({path, files, environment_.clock, address_.credentials, address_.timeout});
  if (environment_.bytes_read) {
    tiers_[role] = count_reads(std::move(tiers_[role]), environment_.bytes_read);
  }
  if (role != Role::staging) tiers_[role] = add_gauges(std::move(tiers_[role]), *this, role);
  roles_.push_back(role);
  if (is_flushed_to) flush_targets_.push_back(role);
}

const NamedTier* Store::named(Role role) const {
  if (role < Role::first_named || role >= named_role(address_.named.size())) return nullptr;
  return &address_
              .named[static_cast<std::size_t>(role) - static_cast<std::size_t>(Role::first_named)];
}

std::string_view Store::name_of(Role role) const {
  const NamedTier* tier = named(role);
  return tier != nullptr ? tier->name : perdure::name_of(role);
}

std::optional<Role> Store::find_role(std::string_view name) const {
  for (const Role role : roles_) {
    if (name_of(role) == name) return role;
  }
  return std::nullopt;
}

bool Store::is_shared(Role role) const {
  const NamedTier* tier = named(role);
  return tier != nullptr ? tier->shared : role == Role::persistent;
}

Level Store::level(Role role) const {
  const NamedTier* tier = named(role);
  const bool in_memory = tier != nullptr ? tier->in_memory
                                         : role == Role::staging || (role == Role::persistent &&
                                                                     address_.persistent_in_memory);
  if (in_memory) return Level::staged;
  return is_shared(role) ? Level::durable : Level::local;
}

std::optional<double> Store::write_speed(Role role) const {
  MeteredTier* meter = has(role) ? find_wrapper<MeteredTier>(tier(role)) : nullptr;
  return meter != nullptr ? meter->speed() : std::nullopt;
}

std::uint64_t Store::room(Role role) const {
  const Result<VolumeFacts> facts = tier(role).facts();
  if (!facts.ok()) return 0;
  const std::uint64_t free = facts->total_bytes == 0 ? UINT64_MAX : facts->free_bytes;
  BoundedTier* bounded = find_wrapper<BoundedTier>(tier(role));
  return bounded != nullptr ? std::min(free, bounded->room().value_or(0)) : free;
}

void Store::note_pack(const ShardId& shard, const ShardFileName& file) const {
  const std::lock_guard lock(shared_->mutex);
  shared_->packs[{shard.series, shard.rank}] = {shard.write, file};
}

std::optional<ShardFileName> Store::noted_pack(const ShardId& shard) const {
  const std::lock_guard lock(shared_->mutex);
  const auto found = shared_->packs.find({shard.series, shard.rank});
  if (found == shared_->packs.end() || found->second.first != shard.write) return std::nullopt;
  return found->second.second;
}

Result<const Modules*> Store::modules() const {
  std::call_once(shared_->modules_loaded,
                 [&] { shared_->modules = Modules::load(address_.policy.modules); });
  PERDURE_TRY(shared_->modules);
  return (*shared_->modules).get();
}

Error Store::on_tier(Role role, const Error& error) const {
  // One tier may lie inside another, so the longest root wins.
  std::size_t longest = 0;
  for (const Role other : roles_) {
    const std::string root = std::string(without_options(tier(other).locate(""))) + '/';
    if (root.size() <= longest || !(error.path + '/').starts_with(root)) continue;
    longest = root.size();
    role = other;
  }
  const bool is_named_scratch = role == Role::staging && address_.staging_is_kept;
  return error.within(fmt::format("{} tier", name_of(is_named_scratch ? Role::scratch : role)));
}

}  // namespace perdure
