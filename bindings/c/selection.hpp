#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "c/protected_region.hpp"
#include "checkpoint/elastic/stored_version.hpp"

namespace perdure {

/// A version's number, or nothing if there is no such checkpoint.
using Found = Result<std::optional<std::int64_t>>;

/// The reading side of a checkpointer: the version that all ranks have found and checked.
///
/// A `request` is a version's number, PERDURE_NEWEST or PERDURE_SELECTED.
class Selection {
 public:
  Selection(Session& session, Series series) : session_(session), series_(std::move(series)) {}

  /// Whether a restore is the end of the selection, or more may be read from the version.
  enum class Afterwards : std::uint8_t { finish, stay_selected };

  /// Collective.
  Found select(std::int64_t request);
  /// Collective. `wanted` is an error if this rank's arguments were bad.
  Found restore(std::int64_t request, const Result<std::vector<WantedRegion>>& wanted,
                Afterwards afterwards);
  /// Collective.
  Status reject(const char* reason);
  /// Ends the selection on this rank, while others may still be reading.
  void forget();
  /// Collective, as `unpack` must be. Selects a version for the application to read by itself, by
  /// default the one that its regions came from. Until end_trial or the selection's end, the job's
  /// death counts against that version.
  Found lend(std::int64_t request, const std::function<Status(ShardSet&)>& unpack);
  /// Collective. Calls end_trial once every rank is here.
  Status end_lending();
  void end_trial();

  Result<StoredVersion*> selected() const;
  Result<SharedInfo> find(const char* name) const;
  Status read(const char* name, void* buffer, std::size_t capacity);

 private:
  /// Collective. Whether the version that is selected answers the request.
  Result<bool> agree_on(std::int64_t request, const Status& arguments);
  /// Collective. Selects the best version of which `examine` finds no fault, if there is one.
  Status search(std::int64_t request, const std::function<Status()>& examine);
  /// Collective. Comes after a restore's note is withdrawn, which only some ranks do. Any other may
  /// end the job as soon as it returns, and that mustn't count as a failed restore.
  void await_notes();
  /// Collective. Passes on an error that is no fault of the version's, and so isn't counted.
  Error excuse(Error error);
  /// Collective. Returns the storage's failure. If the regions make no `room`, it reads nothing.
  Status fill(Transfer& transfer, const std::vector<WantedRegion>& wanted, Status& room);
  /// Collective.
  Status deserialize(const std::vector<WantedRegion>& wanted);
  /// Ends the selection when every rank is known to have read what it needs.
  void finish();
  bool answers(std::int64_t request) const;
  std::optional<std::int64_t> version() const;

  Session& session_;
  Series series_;
  std::unique_ptr<StoredVersion> version_;
  std::optional<std::int64_t> restored_;  ///< Until the next search, rejection or checkpoint.
  bool is_newest_ = false;
  /// The last restore of it succeeded but left it selected, so the next may still fail.
  bool is_partly_restored_ = false;
};

}  // namespace perdure
