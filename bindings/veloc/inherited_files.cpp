#include "veloc/inherited_files.hpp"

#include <algorithm>
#include <filesystem>

#include "base/location.hpp"
#include "base/log.hpp"
#include "storage/interchange/veloc_shard.hpp"

namespace perdure::drop_in {
namespace {

VelocFolder folder_of(const Settings& settings) {
  const std::string& path = settings.persistent.empty() ? settings.scratch : settings.persistent;
  if (path.empty() || is_tier_url(path)) return {};
  return make_veloc_folder(path, settings.meta, settings.aggregated.value_or(false));
}

Result<VelocSeries> list_series(const VelocFolder& folder, const std::string& name) {
  if (folder.path.empty()) return VelocSeries{};
  PERDURE_ASSIGN(VelocListing listing, list_veloc_folder(folder));
  return std::move(listing.series[name]);
}

std::string describe(const std::string& name, std::uint64_t version) {
  return fmt::format("VeloC's version {} of {}", version, name);
}

/// Rank 0's view of the folder, which it hands out version by version, highest first.
class Candidates {
 public:
  Candidates(const VelocFolder& folder, const InheritedQuery& query, std::uint32_t job_size)
      : folder_(folder), query_(query), job_size_(job_size) {}

  /// Empty when none is left. Those that are plainly unusable are added to `failures`.
  Result<Bytes> next(std::vector<Error>& failures) {
    if (!series_) {
      PERDURE_ASSIGN(series_, list_series(folder_, query_.name));
      left_ = series_->versions.upper_bound(query_.highest);
    }
    while (left_ != series_->versions.begin() && (--left_)->first >= query_.lowest) {
      const auto& [number, version] = *left_;
      const auto layout = query_.id ? for_one(number, version) : for_job(number, version);
      if (layout.is(ErrorKind::damaged)) {
        failures.push_back(
            layout.error().within("cannot restore " + describe(query_.name, number)));
        continue;
      }
      PERDURE_TRY(layout);
      if (*layout) return encode(**layout);
    }
    return Bytes{};
  }

 private:
  using Found = Result<std::optional<VelocLayout>>;

  Error other_size(std::uint64_t number, std::uint32_t ranks) const {
    return make_error(ErrorKind::mismatch,
                      "{} is among the files of {} rank{} in {}, and this job has {}; restart on "
                      "{}, or move away the files of other jobs",
                      describe(query_.name, number), ranks, ranks == 1 ? "" : "s", folder_.path,
                      job_size_, ranks);
  }

  /// Plain files don't record the number of ranks, so a version with fewer than another lacks some.
  Found for_job(std::uint64_t number, const VelocVersion& version) const {
    const std::uint32_t seen = series_->ranks_seen();
    const bool all_plain = std::ranges::none_of(
        series_->versions, [](const auto& other) { return other.second.is_aggregated(); });
    if (!version.is_aggregated() &&
        (seen > job_size_ || (seen < job_size_ && all_plain && series_->has_all_ranks_once()))) {
      return other_size(number, seen);
    }
    PERDURE_ASSIGN(VelocLayout layout,
                   lay_out_job(folder_, *series_, number, {std::max(seen, job_size_)}));
    if (layout.ranks != job_size_) return other_size(number, layout.ranks);
    return layout;
  }

  Found for_one(std::uint64_t number, const VelocVersion& version) const {
    // The ranks of a job must settle on one version, though each asks alone.
    const bool is_of_a_job = !query_.is_independent && series_->has_all_ranks_once();
    if (!version.is_aggregated() && !is_of_a_job) {
      if (!version.ids.contains(*query_.id)) return std::nullopt;
      return lay_out_singly(*series_, number);
    }
    PERDURE_ASSIGN(VelocLayout layout,
                   lay_out_job(folder_, *series_, number, {series_->ranks_seen()}));
    if (*query_.id < layout.ranks) return layout;
    if (query_.is_independent) return std::nullopt;
    return make_error(ErrorKind::mismatch, "{} was written by {} ranks, so it has no rank {}",
                      describe(query_.name, number), layout.ranks, *query_.id);
  }

  const VelocFolder& folder_;
  const InheritedQuery& query_;
  std::uint32_t job_size_;
  std::optional<VelocSeries> series_;
  std::map<std::uint64_t, VelocVersion>::iterator left_;
};

/// Collective.
Status warn_of_doubts(Group& group, const VelocFolder& folder, const VelocLayout& layout,
                      const VelocShard& shard, const std::vector<Error>& failures) {
  std::uint64_t all_checked = shard.had_checksum() ? 1 : 0;
  PERDURE_TRY(group.reduce({&all_checked, 1}, Reduce::minimum));
  if (group.rank() != 0) return {};
  for (const Error& failure : failures) {
    warn(fmt::format("{}; falling back to version {}", failure.message, layout.version));
  }
  if (!layout.remark.empty()) warn(layout.remark);
  if (all_checked == 0) {
    warn(fmt::format("{} lacks checksums in {}, so its data is unchecked",
                     describe(layout.series, layout.version), folder.meta));
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<RestartSource>> InheritedFiles::find(Group& group,
                                                            const InheritedQuery& query) const {
  const VelocFolder folder = folder_of(settings_);
  Candidates candidates(folder, query, group.size());
  std::vector<Error> failures;  // Only rank 0 has them all.
  while (true) {
    Result<Bytes> next = Bytes{};
    if (group.rank() == 0) next = without_exceptions([&] { return candidates.next(failures); });
    PERDURE_TRY(group.agree(status_of(next)));
    PERDURE_TRY(group.share(*next, 0));
    if (next->empty()) break;

    const VelocLayout layout = decode_veloc_layout(*next);
    auto shard = without_exceptions([&]() -> Result<std::unique_ptr<VelocShard>> {
      PERDURE_ASSIGN(const VelocShard checked,
                     VelocShard::check(folder, layout, query.id.value_or(group.rank())));
      return checked.open();
    });
    const Status readable = group.agree(status_of(shard));
    if (readable.ok()) {
      PERDURE_TRY(warn_of_doubts(group, folder, layout, **shard, failures));
      return restart_source_of(*std::move(shard));
    }
    failures.push_back(
        readable.error().within("cannot restore " + describe(query.name, layout.version)));
  }
  Status outcome;
  if (group.rank() == 0 && !failures.empty()) outcome = failures.front();
  PERDURE_TRY(group.agree(outcome));
  return nullptr;
}

void InheritedFiles::warn_if_later(const InheritedQuery& query, const Manifest& own) const {
  const VelocFolder folder = folder_of(settings_);
  const VelocSeries series = list_series(folder, query.name).value_or({});
  auto highest = series.versions.upper_bound(query.highest);
  if (highest == series.versions.begin() || (--highest)->first < query.lowest) return;
  VelocName name{query.name, query.id.value_or(0), highest->first};
  if (highest->second.is_aggregated()) name.id.reset();
  std::error_code failure;
  const auto written =
      std::filesystem::last_write_time(folder.path + '/' + to_string(name), failure);
  if (failure || std::chrono::file_clock::to_sys(written) <= own.written) return;
  warn(
      fmt::format("{} in {} is more recent than this job's own version {}, which goes first; "
                  "restart by its number to use it",
                  describe(query.name, name.version), folder.path, own.shard.write.version));
}

}  // namespace perdure::drop_in
