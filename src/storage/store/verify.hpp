#pragma once

// Reads every stored byte of a write, and says what is wrong with it.

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/store/catalogue.hpp"

namespace perdure {

enum class Fault : std::uint8_t {
  damaged,
  missing,     ///< A shared tier records the write as complete, or a version has chunks in it.
  unreadable,  ///< It may well be sound: we lack permission, or its format is newer.
};

/// What an error in reading a file says about that file.
Fault fault_of(const Error& error);

/// One file that isn't as it was written.
struct Finding {
  Fault fault = Fault::damaged;
  Role role = Role::persistent;
  WriteId write;           ///< Whose file it is: an earlier write, if its chunks are shared.
  std::uint32_t rank = 0;  ///< The first whose shard it affects.
  std::optional<ShardFileName> file;  ///< Unset for a record.
  Record record = Record::commit;     ///< Which one, if `file` is unset.
  std::string path;
  std::vector<std::string> regions;  ///< Those with bad chunks. None if the index is bad.
  std::string message;               ///< The first error met, which names `path`.
};

struct Verdict {
  /// False if the write was deleted since it was listed, in which case nothing is wrong with it.
  bool present = false;
  std::uint64_t copies = 0;  ///< Of shards, on all tiers.
  std::uint64_t bytes_read = 0;
  std::vector<Finding> findings;
  /// Ranks with a chunk of which no tier has a sound copy.
  std::set<std::uint32_t> lost_ranks;

  bool is_restorable() const { return present && lost_ranks.empty(); }
  bool is_sound() const { return is_restorable() && findings.empty(); }
};

/// Told what part of the work is done, from 0 to 1, on the caller's thread.
using OnProgress = std::function<void(double fraction)>;

class CheckedPacks;

struct VerifyOptions {
  std::optional<Role> only_tier;
  OnProgress on_progress;
  /// Spares later writes of a series from reading the chunks that they share with earlier ones.
  CheckedPacks* checked = nullptr;
};

/// Checks the write's records, and each copy of each shard, under a hold and as it is stored, which
/// needs no modules. Changes nothing but to note damage. Fails only if a tier can't be searched.
Result<Verdict> verify_write(const Store& store, const CatalogueEntry& entry,
                             const VerifyOptions& options = {});

}  // namespace perdure
