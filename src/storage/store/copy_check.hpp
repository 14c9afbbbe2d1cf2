#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "storage/store/verify.hpp"

namespace perdure {

/// What has been found in the packs that the last few writes to be checked have chunks in.
class CheckedPacks {
 public:
  /// A chunk's offset, as a manifest gives it, and its raw hash.
  using Place = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;

  struct Pack {
    std::optional<Status> index;
    std::set<Place> sound;
    std::map<Place, Error> errors;
    std::uint64_t last_used = 0;
  };

  Pack& at(const std::string& path);
  /// For a pack that has been replaced.
  void forget(const std::string& path) { packs_.erase(path); }
  /// Forgets the packs that no write has used for a while, which bounds its size.
  void begin_write();

 private:
  std::map<std::string, Pack> packs_;
  std::uint64_t writes_ = 0;
};

/// The outcome of reading one copy of one shard in full.
struct CopyCheck {
  bool found = false;
  bool has_manifest = false;
  std::vector<bool> sound_chunks;
  std::uint64_t bytes_read = 0;
  /// One for each file at fault. A slot is itself at fault if a file that it refers to has gone.
  std::vector<Finding> findings;

  bool is_sound() const { return found && findings.empty(); }
};

/// Goes on past bad chunks. The caller holds the write.
CopyCheck check_copy(const Store& store, Role role, const ShardId& shard, CheckedPacks& checked,
                     const OnProgress& on_progress = {});

}  // namespace perdure
