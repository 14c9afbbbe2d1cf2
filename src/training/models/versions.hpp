#pragma once

// The models on the persistent tier, where each is a version of the cache's series.

#include <functional>
#include <map>
#include <unordered_set>

#include "training/models/journal.hpp"
#include "training/models/shelf.hpp"

namespace perdure::models {

/// What brings the roster in line with the tier: versions that somebody has removed, and those that
/// came by `perdure copy` or have outlived the journal, which count as kept.
Result<Change> survey_versions(const Site& site, const Roster& roster);

/// Pins the kept models that a crash has left without.
Status pin_kept(const Site& site, const Roster& roster);

/// Deletes the writes that the roster has dropped, unless they are being read.
Status delete_dropped(const Site& site, const Roster& roster);

/// Writes models from a node's shelf. One thread uses it at a time.
class VersionWriter {
 public:
  VersionWriter(const Site& site, Journal& journal, Shelf& shelf)
      : site_(site), journal_(journal), shelf_(shelf) {}

  /// Succeeds, with nothing left on the tier, if the model stops being due meanwhile. `carry_on` is
  /// asked before each chunk.
  Status flush(std::uint64_t number, const std::function<Status()>& carry_on);
  /// Takes the best-so-far that have been beaten off the tier.
  Status retire_beaten();

 private:
  using Contents = std::unordered_set<ChunkKey, ChunkKey::Hasher>;

  Result<std::optional<Model>> claim(std::uint64_t number);
  Status write(const Model& model, const Shelf::Held& held,
               const std::function<Status()>& carry_on);
  std::vector<WriteId> choose_bases(const Roster& roster, const Model& model,
                                    const Manifest& manifest);

  const Site& site_;
  Journal& journal_;
  Shelf& shelf_;
  std::map<WriteId, Contents> contents_;
};

}  // namespace perdure::models
