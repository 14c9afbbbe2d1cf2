#include "analysis/live/reference.hpp"

#include <filesystem>

#include "base/location.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prints.hpp"

namespace perdure::analysis {
namespace {

Status check_is_another_store(const Settings& settings) {
  for (const std::string& own : {settings.persistent, settings.scratch}) {
    std::error_code ignored;
    if (without_options(own) == without_options(settings.reference) ||
        std::filesystem::equivalent(own, settings.reference, ignored)) {
      return Error{ErrorKind::invalid_argument,
                   "it is this job's own store; give the job another, or copy the reference run "
                   "with `perdure copy`"};
    }
  }
  return {};
}

/// That of the newest write that has any fingerprints.
Result<std::optional<Tolerance>> tolerance_of_prints(const Store& store, const Series& series) {
  PERDURE_ASSIGN(const auto writes, list_printed_writes(store, series));
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store, series, *write));
    if (printed.files.empty()) continue;
    PERDURE_ASSIGN(const auto file, open_prints(store, series, *write, printed.files.front()));
    return file->tolerance();
  }
  return std::nullopt;
}

Result<std::shared_ptr<const Store>> locate_reference(Settings& settings,
                                                      const std::optional<Series>& wanted,
                                                      std::optional<std::uint32_t> owner) {
  PERDURE_TRY(check_is_another_store(settings));
  Settings theirs;
  theirs.persistent = settings.reference;
  theirs.staging_dir = settings.staging_dir;
  theirs.timeout = settings.timeout;
  theirs.modules = settings.modules;
  PERDURE_ASSIGN(StoreAddress address, locate_store(theirs, {}, IfMissing::fail));
  // What is in one node's memory isn't there for the other ranks.
  if (!address.staging_is_kept) address.staging.clear();
  auto store = std::make_shared<const Store>(std::move(address));

  Tier& tier = store->tier(store->lowest());
  std::vector<Series> all;
  if (wanted) {
    all = {*wanted};
  } else {
    PERDURE_ASSIGN(all, list_series(tier, owner));
  }
  bool has_versions = false;
  for (const Series& series : all) {
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier, series));
    has_versions |= !listing.writes.empty() || listing.has_prints;
    if (settings.takes_fingerprints() || !listing.has_prints) continue;
    PERDURE_ASSIGN(const auto tolerance, tolerance_of_prints(*store, series));
    if (!tolerance) continue;
    settings.fingerprint_atol = tolerance->atol;
    settings.fingerprint_rtol = tolerance->rtol;
  }
  if (!has_versions) {
    return make_error(ErrorKind::not_found, "it has no versions{}; `perdure ls` shows what it has",
                      wanted ? " of " + to_string(*wanted) : "");
  }
  if (!settings.takes_fingerprints()) settings.fingerprint_atol = 0;
  return store;
}

}  // namespace

Result<std::shared_ptr<const Store>> open_reference(Settings& settings,
                                                    const std::optional<Series>& series,
                                                    std::optional<std::uint32_t> owner) {
  if (settings.reference.empty()) return nullptr;
  auto store = without_exceptions([&] { return locate_reference(settings, series, owner); });
  if (store.ok()) return store;
  return store.error().within(fmt::format("cannot use {} as the reference", settings.reference));
}

}  // namespace perdure::analysis
