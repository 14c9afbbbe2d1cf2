#include "output/export_report.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t exported_arrays_shown = 40;

/// How the array differs from its region, or "".
std::string conversion_of(const OutputArray& array) {
  const RegionInfo& info = array.region.array->info();
  if (info.kind == RegionKind::file) return "a file's bytes";
  if (info.kind == RegionKind::serialized) return "serialized bytes";
  if (info.type == array.type) return "";
  if (info.type == ElementType::opaque) return "untyped bytes; see --dtype";
  if (info.type == ElementType::bfloat16) return "bfloat16, widened";
  return fmt::format("{}, as real and imaginary parts", name_of(info.type));
}

Json::Object exported_json(const OutputArray& array) {
  const std::string conversion = conversion_of(array);
  return {{"name", array.name},
          {"region", array.region.array->info().name},
          {"rank", array.region.rank},
          {"type", name_of(array.type)},
          {"shape", json_array(array.shape)},
          {"bytes", array.size_bytes()},
          {"note", conversion.empty() ? Json() : Json(conversion)}};
}

void print_exported(std::span<const OutputArray> arrays) {
  Table table({{"ARRAY"}, {"TYPE"}, {"SHAPE"}, {"SIZE", Align::right}, {"NOTE"}});
  for (const OutputArray& array : arrays.first(std::min(arrays.size(), exported_arrays_shown))) {
    table.add({array.name, std::string(name_of(array.type)),
               array.shape.empty() ? "scalar" : fmt::format("[{}]", fmt::join(array.shape, ", ")),
               format_size(array.size_bytes()), conversion_of(array)});
  }
  table.print();
  if (arrays.size() > exported_arrays_shown) {
    fmt::print("and {} more; --json lists all\n", arrays.size() - exported_arrays_shown);
  }
}

}  // namespace

std::uint64_t ExportReport::bytes() const {
  std::uint64_t total = 0;
  for (const OutputArray& array : arrays) total += array.size_bytes();
  return total;
}

void ExportReport::print(bool as_json) const {
  std::string_view last_renamed;
  for (const OutputArray& array : arrays) {
    const std::string& region = array.region.array->info().name;
    if (!array.is_renamed || std::exchange(last_renamed, region) == region) continue;
    warn(fmt::format("region {} is called {} in {}, which can't take its own name",
                     in_quotes(region), in_quotes(array.name), path));
  }
  if (as_json) {
    print_json(write_fields(series, write,
                            {{"file", path},
                             {"format", name_of(format)},
                             {"bytes", bytes()},
                             {"arrays", json_array(arrays, exported_json)}}));
    return;
  }
  print_exported(arrays);
  fmt::print("exported {} to {} ({}, {})\n", label(series, write), path,
             counted(arrays.size(), "array"), format_size(bytes()));
}

}  // namespace perdure::cli
