#include "output/region_list.hpp"

#include <array>

#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

std::string_view kind_name(RegionKind kind) {
  constexpr std::array<std::string_view, 3> names{"array", "serialized", "file"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view distribution_name(Distribution distribution) {
  constexpr std::array<std::string_view, 3> names{"per_rank", "replicated", "list"};
  return names.at(static_cast<std::size_t>(distribution));
}

std::string type_cell(const RegionInfo& info) {
  if (info.kind != RegionKind::array) return std::string(kind_name(info.kind));
  if (info.type == ElementType::opaque) return fmt::format("opaque({})", info.element_size);
  return std::string(name_of(info.type));
}

std::string extents_text(const Extents& extents) {
  std::vector<std::string> numbers;
  for (const std::uint64_t extent : extents) numbers.push_back(std::to_string(extent));
  return '[' + joined(numbers) + ']';
}

std::string box_cell(const RegionInfo& info) {
  if (info.distribution != Distribution::per_rank)
    return std::string(distribution_name(info.distribution));
  if (!info.is_box()) return "-";
  std::string box =
      fmt::format("at {} of {}", extents_text(info.offset), extents_text(info.global_shape));
  if (!info.has_ghosts()) return box;
  return fmt::format("{}, ghosts {} and {}", box, extents_text(info.ghosts_before),
                     extents_text(info.ghosts_after));
}

}  // namespace

Json::Object region_json(const ListedRegion& region) {
  const RegionInfo& info = *region.info;
  const bool has_box = !info.global_shape.empty();
  return {{"rank", region.rank},
          {"name", info.name},
          {"kind", kind_name(info.kind)},
          {"type", name_of(info.type)},
          {"element_size", info.element_size},
          {"shape", json_array(info.shape)},
          {"global_shape", has_box ? Json(json_array(info.global_shape)) : Json()},
          {"offset", has_box ? Json(json_array(info.offset)) : Json()},
          {"ghosts_before", info.has_ghosts() ? Json(json_array(info.ghosts_before)) : Json()},
          {"ghosts_after", info.has_ghosts() ? Json(json_array(info.ghosts_after)) : Json()},
          {"distribution", distribution_name(info.distribution)},
          {"bytes", info.size_bytes()}};
}

void print_regions(const std::vector<ListedRegion>& regions) {
  Table table(
      {{"RANK", Align::right}, {"REGION"}, {"TYPE"}, {"SHAPE"}, {"BOX"}, {"SIZE", Align::right}});
  for (const auto& [rank, info] : regions) {
    table.add({std::to_string(rank), info->name, type_cell(*info),
               info->shape.empty() ? "scalar" : extents_text(info->shape), box_cell(*info),
               format_size(info->size_bytes())});
  }
  table.print();
}

}  // namespace perdure::cli
