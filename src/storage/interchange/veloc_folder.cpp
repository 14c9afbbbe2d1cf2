#include "storage/interchange/veloc_folder.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"

namespace perdure {
namespace {

constexpr std::string_view data_suffix = ".dat";
constexpr std::string_view aggregate_id = "agg";

/// Takes what follows the last dash off `text`.
std::string_view pop_field(std::string_view& text) {
  const std::size_t dash = text.rfind('-');
  if (dash == std::string_view::npos) return std::exchange(text, "");
  return std::exchange(text, text.substr(0, dash)).substr(dash + 1);
}

/// A checksum shows that a rank existed, also when its data has gone.
Status count_checksums(const VelocFolder& folder, VelocListing& listing) {
  const auto entries = folder.files->list(folder.meta);
  if (entries.is(ErrorKind::not_found)) return {};
  PERDURE_TRY(entries);
  for (const DirectoryEntry& entry : *entries) {
    for (const std::string_view suffix : veloc_checksum_suffixes) {
      if (!entry.name.ends_with(suffix)) continue;
      const auto name = parse_veloc_name(entry.name.substr(0, entry.name.size() - suffix.size()));
      if (!name || !name->id || !listing.series.contains(name->series)) continue;
      auto& versions = listing.series.at(name->series).versions;
      if (const auto found = versions.find(name->version); found != versions.end()) {
        found->second.ranks_seen = std::max(found->second.ranks_seen, *name->id + 1);
      }
    }
  }
  return {};
}

}  // namespace

std::string to_string(const VelocName& name) {
  return fmt::format("{}-{}-{}{}", name.series,
                     name.id ? std::to_string(*name.id) : std::string(aggregate_id), name.version,
                     data_suffix);
}

std::optional<VelocName> parse_veloc_name(std::string_view file) {
  if (!file.ends_with(data_suffix)) return std::nullopt;
  std::string_view rest = file.substr(0, file.size() - data_suffix.size());
  const auto version = whole_number<std::int32_t>(pop_field(rest));
  const auto id = whole_number<std::int32_t>(pop_field(rest));
  if (!version || rest.empty()) return std::nullopt;
  VelocName name{std::string(rest), id, static_cast<std::uint64_t>(*version)};
  if (to_string(name) != file) return std::nullopt;
  return name;
}

VelocFolder make_veloc_folder(std::string path, std::string meta, bool prefers_aggregated) {
  std::error_code ignored;
  if (meta.empty()) {
    meta = std::filesystem::is_directory(path + "/meta", ignored) ? path + "/meta" : path;
  }
  if (std::filesystem::equivalent(meta, path, ignored)) meta = path;
  return {std::move(path), std::move(meta), prefers_aggregated};
}

std::uint32_t VelocSeries::ranks_seen() const {
  std::uint32_t most = 0;
  for (const auto& [number, version] : versions) most = std::max(most, version.ranks_seen);
  return most;
}

bool VelocSeries::has_all_ranks_once() const {
  const std::uint32_t ranks = ranks_seen();
  return std::ranges::any_of(versions, [&](const auto& version) {
    return !version.second.is_aggregated() && version.second.ids.size() == ranks;
  });
}

Result<VelocListing> list_veloc_folder(const VelocFolder& folder) {
  PERDURE_ASSIGN(const auto entries, folder.files->list(folder.path));
  VelocListing listing;
  std::vector<VelocVersion*> aggregated;
  for (const DirectoryEntry& entry : entries) {
    const std::optional<VelocName> name = parse_veloc_name(entry.name);
    if (!name) {
      if (lower_case(entry.name).ends_with(data_suffix)) listing.strangers.push_back(entry.name);
      continue;
    }
    VelocSeries& series = listing.series[name->series];
    series.name = name->series;
    VelocVersion& version = series.versions[name->version];
    if (name->id) {
      version.ids.insert(*name->id);
      version.ranks_seen = std::max(version.ranks_seen, *name->id + 1);
    } else if (folder.prefers_aggregated) {
      aggregated.push_back(&version);
    }
  }
  for (VelocVersion* version : aggregated) *version = {};
  std::ranges::sort(listing.strangers);
  if (!listing.series.empty()) PERDURE_TRY(count_checksums(folder, listing));
  return listing;
}

}  // namespace perdure
