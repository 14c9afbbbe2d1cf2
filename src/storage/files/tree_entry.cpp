#include "storage/files/tree_entry.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace perdure {
namespace {

constexpr std::string_view mode_key = "mode";
constexpr std::string_view modified_key = "modified";
constexpr std::string_view link_key = "link";

bool is_plain_step(std::string_view step) {
  return !step.empty() && step != "." && step != ".." && step.find('\0') == std::string_view::npos;
}

/// After a step down, ".." may undo another link and not that step. So it may only come first,
/// where it climbs real folders.
bool stays_inside(std::string_view path, std::string_view target) {
  if (target.empty() || target.front() == '/' || target.find('\0') != std::string_view::npos) {
    return false;
  }
  auto climbs_left = std::ranges::count(path, '/');
  for (const std::string_view step : split(target, '/')) {
    if (step == ".." && --climbs_left < 0) return false;
    if (is_plain_step(step)) climbs_left = 0;
  }
  return true;
}

template <class Integer>
std::optional<Integer> number_in(const Attributes& attributes, std::string_view key) {
  const auto found = attributes.find(key);
  return found == attributes.end() ? std::nullopt : whole_number<Integer>(found->second);
}

}  // namespace

Status check_entry(const TreeEntry& entry) {
  if (!std::ranges::all_of(split(entry.path, '/'), is_plain_step)) {
    return make_error(ErrorKind::invalid_argument, "{} is not a path inside a folder",
                      in_quotes(entry.path));
  }
  if (entry.kind == TreeEntry::Kind::link && !stays_inside(entry.path, entry.target)) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is a link to {}, which may be outside the checkpoint; use a relative "
                      "link with \"..\" only at its start, or a copy",
                      in_quotes(entry.path), in_quotes(entry.target));
  }
  return {};
}

RegionInfo region_for(const TreeEntry& entry) {
  RegionInfo region{
      .name = std::string(file_prefix) + entry.path, .kind = RegionKind::file, .shape = {0}};
  if (entry.kind == TreeEntry::Kind::folder) region.name += '/';
  if (entry.kind == TreeEntry::Kind::link) region.attributes.emplace(link_key, entry.target);
  if (entry.mode) region.attributes.emplace(mode_key, std::to_string(*entry.mode));
  if (entry.modified_ns) {
    region.attributes.emplace(modified_key, std::to_string(*entry.modified_ns));
  }
  return region;
}

Result<TreeEntry> entry_for(const RegionInfo& region) {
  TreeEntry entry{.path = region.name,
                  .mode = number_in<std::uint32_t>(region.attributes, mode_key),
                  .modified_ns = number_in<std::int64_t>(region.attributes, modified_key)};
  // The VeloC API's files have no prefix.
  if (entry.path.starts_with(file_prefix)) entry.path.erase(0, file_prefix.size());
  if (entry.mode) *entry.mode &= 0777U;
  if (entry.path.ends_with('/')) {
    entry.kind = TreeEntry::Kind::folder;
    entry.path.pop_back();
  } else if (const auto link = region.attributes.find(link_key); link != region.attributes.end()) {
    entry.kind = TreeEntry::Kind::link;
    entry.target = link->second;
  }
  const Status checked = check_entry(entry);
  if (checked.ok()) return entry;
  return make_error(ErrorKind::damaged, "a stored file is refused: {}", checked.error().message);
}

}  // namespace perdure
