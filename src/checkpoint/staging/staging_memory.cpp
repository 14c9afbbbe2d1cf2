#include "checkpoint/staging/staging_memory.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/units.hpp"
#include "checkpoint/staging/budget.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/prune.hpp"

namespace perdure {
namespace {

/// Small enough that a checkpoint which interrupts the preparation doesn't wait long for it.
constexpr std::uint64_t growth_step = 16 * mib;
constexpr std::uint64_t page = 4096;

/// Another process may remove an empty folder just after this one has made it.
constexpr int most_tries = 5;

std::string new_spare_key() { return transient_name(this_process(), random_id(), spare_suffix); }

}  // namespace

Status name_slot(const std::string& from, const std::string& to) {
  FileSystem& files = real_file_system();
  Status moved = files.rename(from, to);
  for (int tries = 0; moved.is(ErrorKind::not_found) && tries < most_tries; ++tries) {
    if (!files.exists(from).value_or(false)) break;
    moved = make_directories(files, parent_of(to));
    if (moved.ok()) moved = files.rename(from, to);
  }
  return moved;
}

StagingMemory::StagingMemory(const Store& store, const StagingOptions& options)
    : store_(store),
      options_(options),
      configured_(
          configured_staging(options.staging_size, store.flush_targets().empty(), memory_facts()) /
          options.ranks_on_node) {
  budget_ = std::min(configured_, obtainable_for_slots());
}

std::uint64_t StagingMemory::obtainable() {
  if (!store_.has(Role::staging)) return 0;
  auto volume = store_.tier(Role::staging).facts();
  if (!volume.ok()) volume = real_file_system().volume(parent_of(store_.address().staging));
  return volume.ok() ? obtainable_staging(*volume, memory_facts()) : 0;
}

/// This rank's share, less what the parity of that much will take.
std::uint64_t StagingMemory::obtainable_for_slots() {
  const std::uint64_t share = obtainable() / options_.ranks_on_node;
  const auto [data, parity] = options_.parity_beside;
  return parity == 0 ? share : share / (data + parity) * data;
}

std::uint64_t StagingMemory::room(std::uint64_t used, std::uint64_t wanted) {
  if (used + wanted > budget_ && budget_ < configured_) {
    budget_ = std::clamp(used + obtainable_for_slots(), budget_, configured_);
  }
  return round_down(budget_ - std::min(budget_, used), page);
}

void StagingMemory::warn_if_short(std::uint64_t wanted) {
  if (!store_.has(Role::staging) || budget_ >= std::min(wanted, configured_)) return;
  warn_once(fmt::format(
      "staging shrinks to {} on this node, for lack of free memory or of space in {}; checkpoints "
      "will block for longer",
      format_size(budget_ * options_.ranks_on_node), parent_of(store_.address().staging)));
}

void StagingMemory::warn_once(const std::string& message) {
  if (options_.rank_on_node == 0 && !std::exchange(warned_, true)) warn(message);
}

Result<OwnedSlot> StagingMemory::create() {
  if (!store_.has(Role::staging)) return Error{ErrorKind::no_space, "there is no staging"};
  const std::string key = new_spare_key();
  const std::string path = store_.tier(Role::staging).locate(key);
  Result<std::shared_ptr<SlotFile>> file = Error{ErrorKind::not_found};
  for (int tries = 0; file.is(ErrorKind::not_found) && tries < most_tries; ++tries) {
    const Status made = make_staging_folder(store_);
    file = made.ok() ? SlotFile::create(path) : made.error();
  }
  if (file.ok()) return OwnedSlot{*std::move(file), key};
  warn_once(file.error().message + "; checkpoints go without staging, and will block for longer");
  return file.error();
}

Status StagingMemory::grow_a_step(SlotFile& slot, std::uint64_t size, std::uint64_t most) {
  size = std::min(size, slot.size() + growth_step);
  size = std::min(round_up(size, size > mib ? SlotFile::huge_page : page), round_down(most, page));
  const std::string& folder = store_.address().staging;
  if (size <= slot.size()) {
    return make_error(ErrorKind::no_space, "staging in {} is full at {}", folder,
                      format_size(budget_ * options_.ranks_on_node));
  }
  // The application may have taken the memory since the budget was set.
  Status grown = size - slot.size() > mib && obtainable() < size - slot.size()
                     ? make_error(ErrorKind::no_space, "there is too little memory for {}", folder)
                     : slot.grow(size);
  if (!grown.ok()) warn_once(grown.error().message + "; staging shrinks to what it has");
  return grown;
}

Status StagingMemory::publish(OwnedSlot& slot, const ShardId& shard) {
  Tier& tier = store_.tier(Role::staging);
  std::string key = shard_key(shard, ShardFile::slot);
  PERDURE_TRY(name_slot(tier.locate(slot.key), tier.locate(key)));
  slot.key = std::move(key);
  return {};
}

bool StagingMemory::is_pinned(const ShardId& shard) {
  const std::string pin = record_key(shard.series, shard.write, Record::pin);
  return store_.address().staging_is_kept && store_.tier(Role::staging).exists(pin).value_or(true);
}

bool StagingMemory::recycle(OwnedSlot& slot, const ShardId& shard) {
  if (is_pinned(shard)) return false;
  FileSystem& files = real_file_system();
  Tier& tier = store_.tier(Role::staging);
  const std::string key = new_spare_key();
  if (!files.rename(tier.locate(slot.key), tier.locate(key)).ok()) return false;
  // A pin is written before its shards are looked for, so one of the two sees the other.
  if (is_pinned(shard)) {
    (void)files.rename(tier.locate(key), tier.locate(slot.key));
    return false;
  }
  (void)remove_shard(store_, Role::staging, shard);
  slot.key = key;
  if (slot.file->try_reset()) return true;
  (void)tier.remove(key);  // The memory goes when its reader does.
  return false;
}

void StagingMemory::remove(const OwnedSlot& slot, const std::optional<ShardId>& shard) {
  if (!shard) {
    (void)store_.tier(Role::staging).remove(slot.key);
  } else if (!is_pinned(*shard)) {
    (void)remove_shard(store_, Role::staging, *shard);
  }
}

}  // namespace perdure
