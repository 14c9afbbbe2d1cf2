#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analysis/history/history.hpp"
#include "storage/arrays/array_file.hpp"
#include "storage/format/global_array.hpp"

namespace perdure::analysis {
namespace {

using PartsByName = std::map<std::string, std::vector<Part>>;

/// A flat array with up to this many numbers for each id has a row for each.
constexpr std::uint64_t most_numbers_in_flat_row = 9;
constexpr std::uint64_t most_bytes_in_row = mib;

void spell_out_bytes(RegionInfo& region) {
  if (region.type != ElementType::opaque || region.element_size == 1) return;
  region.shape.push_back(region.element_size);
  if (region.is_box()) {
    region.global_shape.push_back(region.element_size);
    region.offset.push_back(0);
  }
  if (region.has_ghosts()) {
    region.ghosts_before.push_back(0);
    region.ghosts_after.push_back(0);
  }
  region.element_size = 1;
}

RegionInfo whole_of(const RegionInfo& part, Extents shape) {
  return {part.name, part.kind, part.type, part.element_size, std::move(shape)};
}

Field field_of_one(Part part, std::optional<std::uint32_t> rank) {
  part.start.assign(part.info.shape.size(), 0);
  Field field{whole_of(part.info, box_of(part.info).shape), rank};
  field.parts.push_back(std::move(part));
  return field;
}

std::optional<Field> join_array(const std::vector<Part>& parts, bool as_list) {
  std::vector<GlobalArray::Part> boxes;
  for (const Part& part : parts) {
    if (as_list && part.info.has_ghosts()) return std::nullopt;
    boxes.push_back({part.rank, part.info});
  }
  const auto array =
      as_list ? GlobalArray::of_lists(std::move(boxes)) : GlobalArray::of_boxes(std::move(boxes));
  if (!array.ok()) return std::nullopt;
  Field field{.info = whole_of(parts.front().info, array->shape()), .parts = parts};
  for (std::size_t index = 0; index < parts.size(); ++index) {
    field.parts[index].start = array->parts()[index].info.offset;
  }
  return field;
}

Result<bool> are_copies(const std::vector<Part>& parts) {
  Bytes buffer;
  const auto hash_of = [&](const Part& part, std::uint64_t piece) -> Result<Hash> {
    PERDURE_ASSIGN(const std::optional<Hash> known, part.pieces->hash(piece));
    if (known) return *known;
    PERDURE_ASSIGN(const ByteView bytes, part.pieces->read(piece, buffer));
    return hash_bytes(bytes);
  };
  const Part& first = parts.front();
  for (const Part& part : parts) {
    if (part.info != first.info) return false;
    for (std::uint64_t piece = 0; piece < piece_count(first.info); ++piece) {
      PERDURE_ASSIGN(const Hash one, hash_of(first, piece));
      PERDURE_ASSIGN(const Hash other, hash_of(part, piece));
      if (one != other) return false;
    }
  }
  return true;
}

std::string_view group_of(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

/// Whether each rank has a row for each of its ids. A flat array is given that shape.
bool fit_to_ids(std::vector<Part>& parts, const std::vector<Part>& ids) {
  if (parts.size() != ids.size() || group_of(parts[0].info.name) != group_of(ids[0].info.name)) {
    return false;
  }
  std::uint64_t numbers = 0;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const RegionInfo& info = parts[index].info;
    const RegionInfo& id = ids[index].info;
    if (parts[index].rank != ids[index].rank || info.kind != RegionKind::array ||
        info.shape.empty() || id.shape.empty() || info.is_box() != id.is_box() ||
        (id.is_box() && info.offset[0] != id.offset[0])) {
      return false;
    }
    const std::uint64_t rows = box_of(info).shape[0];
    const std::uint64_t particles = box_of(id).shape[0];
    if (numbers == 0 && particles > 0) numbers = std::max<std::uint64_t>(rows / particles, 1);
    if (rows != numbers * particles || (rows > 0 && info.size_bytes() / rows > most_bytes_in_row))
      return false;
    if (numbers > 1 && (numbers > most_numbers_in_flat_row || info.shape.size() > 1 ||
                        info.is_box() || info.has_ghosts())) {
      return false;
    }
  }
  for (std::size_t index = 0; numbers > 1 && index < parts.size(); ++index) {
    parts[index].info.shape = {ids[index].info.shape[0], numbers};
  }
  return true;
}

/// The region of ids that each region goes with, if any.
std::map<std::string, std::string> find_keys(PartsByName& regions,
                                             const std::vector<std::string>& ids) {
  std::map<std::string, std::string> keys;
  for (const std::string& id : ids) {
    if (regions.contains(id)) keys[id] = id;
  }
  for (const std::string& id : ids) {
    for (auto& [name, parts] : regions) {
      if (keys.contains(id) && !keys.contains(name) && fit_to_ids(parts, regions.at(id)))
        keys[name] = id;
    }
  }
  return keys;
}

Result<std::optional<Field>> join_region(std::vector<Part>& parts, bool is_alone, bool is_keyed,
                                         const JoinOptions& options) {
  const RegionInfo& first = parts.front().info;
  if (first.is_box() || is_keyed || first.distribution == Distribution::list) {
    if (auto joined = join_array(parts, /*as_list=*/!first.is_box())) return joined;
  }
  // Only rank 0 stores a replicated region, so another rank's part is that rank's own.
  bool is_one = is_alone || (parts.size() == 1 && first.distribution == Distribution::replicated);
  if (!is_one && options.merge_copies) {
    PERDURE_ASSIGN(is_one, are_copies(parts));
  }
  return is_one ? std::optional(field_of_one(std::move(parts.front()), {})) : std::nullopt;
}

/// Gives the arrays that ranks' own regions were exported as back to those regions, and names them.
std::set<std::string> regroup_exported(PartsByName& regions) {
  std::map<RanksRegion, Part> exported;
  std::erase_if(regions, [&](const auto& named) {
    const auto region = exported_from(named.second.front().info);
    return region && exported.emplace(*region, named.second.front()).second;
  });
  std::set<std::string> names;
  for (auto& [region, part] : exported) {
    part.rank = region.rank;
    part.info.name = region.name;
    part.info.attributes.clear();
    names.insert(region.name);
    regions[region.name].push_back(std::move(part));
  }
  return names;
}

/// False if it keeps the type that it has.
bool borrow_type(Part& part, const std::map<std::string, ElementType>& given) {
  const auto region = exported_from(part.info);
  const auto found = given.find(region ? region->name : part.info.name);
  if (found == given.end() || part.info.type != ElementType::opaque) return false;
  Result<RegionInfo> typed =
      Typing{.by_region = {{part.info.name, found->second}}}.apply(part.info);
  if (!typed.ok()) return false;
  part.info = *std::move(typed);
  part.grid.reset();
  return true;
}

}  // namespace

void lend_types(const Snapshot& from, Snapshot& to) {
  std::map<std::string, ElementType> given;
  for (const ShardParts& shard : from.shards) {
    for (const Part& part : shard.parts) {
      if (has_given_type(part.info)) given.emplace(part.info.name, part.info.type);
    }
  }
  for (ShardParts& shard : to.shards) {
    for (Part& part : shard.parts) borrow_type(part, given);
  }
  for (Field& field : to.whole) {
    if (!field.parts.empty() && borrow_type(field.parts.front(), given)) field.array = nullptr;
  }
}

Result<std::vector<Field>> join(Snapshot snapshot, const JoinOptions& options) {
  std::vector<Field> fields;
  PartsByName regions;
  std::map<std::string, std::shared_ptr<Array>> arrays;
  for (Field& field : snapshot.whole) {
    if (field.parts.empty()) {
      fields.push_back(std::move(field));
      continue;
    }
    arrays[field.info.name] = field.array;
    regions[field.info.name] = std::move(field.parts);
  }
  for (ShardParts& shard : snapshot.shards) {
    for (Part& part : shard.parts) {
      spell_out_bytes(part.info);
      regions[part.info.name].push_back(std::move(part));
    }
  }
  const std::set<std::string> exported = regroup_exported(regions);
  std::map<std::string, std::string> keys = find_keys(regions, options.ids);
  for (auto& [name, parts] : regions) {
    const bool is_alone = snapshot.ranks == 1 && !exported.contains(name);
    PERDURE_ASSIGN(auto joined, join_region(parts, is_alone, keys.contains(name), options));
    if (!joined) {
      for (const Part& part : parts) fields.push_back(field_of_one(part, part.rank));
      continue;
    }
    if (!exported.contains(name) && arrays[name] &&
        arrays[name]->info().shape == joined->info.shape)
      joined->array = arrays[name];
    if (keys.contains(name)) joined->keyed_by = keys[name];
    fields.push_back(*std::move(joined));
  }
  std::ranges::sort(fields, {},
                    [](const Field& field) { return std::tie(field.rank, field.info.name); });
  return fields;
}

}  // namespace perdure::analysis
