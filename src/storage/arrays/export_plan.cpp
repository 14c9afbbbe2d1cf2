#include "storage/arrays/export_plan.hpp"

#include <algorithm>
#include <set>

#include "base/escapes.hpp"
#include "base/text.hpp"
#include "storage/arrays/origin.hpp"
#include "storage/arrays/safetensors.hpp"
#include "storage/arrays/tiles.hpp"
#include "storage/format/typing.hpp"

namespace perdure {
namespace {

/// Leaves room for the suffixes.
constexpr std::size_t longest_exported_name = max_region_name - 32;

std::string fit_name(std::string_view name, ArrayFormat format) {
  // In HDF5 and in an archive a name is a path, which must not lead anywhere else.
  const bool is_odd_path =
      format != ArrayFormat::safetensors && std::ranges::any_of(split(name, '/'), [](auto part) {
        return part.empty() || part == "." || part == "..";
      });
  const bool is_dots = is_odd_path && name.find('/') == std::string_view::npos;
  std::string fit;
  for (std::string_view rest = name; !rest.empty();) {
    const char c = rest.front();
    const std::size_t length = utf8_length(rest);
    const bool is_unfit = length == 0 || static_cast<unsigned char>(c) < ' ' || is_dots ||
                          (c == '/' && is_odd_path) || (c == '\\' && format == ArrayFormat::npz);
    fit += is_unfit ? percent_escape(c) : std::string(rest.substr(0, length));
    rest.remove_prefix(is_unfit ? 1 : length);
  }
  if (fit.starts_with(file_prefix)) fit.replace(1, 1, percent_escape('/'));
  if (fit.size() <= longest_exported_name) return fit;
  return fit_name(name.substr(0, longest_exported_name / 3), format);
}

void choose_name(OutputArray& output, ArrayFormat format) {
  const RegionInfo& info = output.region.array->info();
  const std::string natural =
      info.name.starts_with(file_prefix) ? "files" + info.name.substr(1) : info.name;
  output.name = fit_name(natural, format);
  output.is_renamed = output.name != natural;
  if (output.region.rank) output.name += fmt::format("/rank{}", *output.region.rank);
}

/// The names that no array may have, given those that arrays want.
std::set<std::string> reserved_names(const std::vector<OutputArray>& outputs, ArrayFormat format) {
  if (format == ArrayFormat::safetensors) return {std::string(arrays::safetensors_metadata)};
  std::set<std::string> reserved;
  for (const OutputArray& output : outputs) {
    const std::string& name = output.name;
    if (format == ArrayFormat::npz) {
      reserved.insert(name + ".npy");  // NumPy takes this for the same array.
      continue;
    }
    for (std::size_t at = 0; (at = name.find('/', at + 1)) != std::string::npos;) {
      reserved.insert(name.substr(0, at));  // A group.
    }
  }
  return reserved;
}

void settle_collisions(std::vector<OutputArray>& outputs, ArrayFormat format) {
  std::set<std::string> taken = reserved_names(outputs, format);
  std::vector<OutputArray*> losers;
  for (const bool is_own_name : {true, false}) {
    for (OutputArray& output : outputs) {
      if ((output.name == output.region.array->info().name) != is_own_name) continue;
      if (!taken.insert(output.name).second) losers.push_back(&output);
    }
  }
  for (OutputArray* const output : losers) {
    const std::string wanted = output->name;
    for (int number = 2; !taken.insert(output->name).second; ++number) {
      output->name = fmt::format("{}~{}", wanted, number);
    }
    output->is_renamed = true;
  }
}

Status choose_cells(OutputArray& output, ArrayFormat format) {
  const RegionInfo& info = output.region.array->info();
  output.type = info.type;
  output.shape = info.shape;
  if (info.type == ElementType::opaque) {
    output.type = ElementType::uint8;
    if (info.element_size != 1) output.shape.push_back(info.element_size);
  } else if (is_complex(info.type) && format == ArrayFormat::safetensors) {
    output.type = info.type == ElementType::complex64 ? ElementType::float32 : ElementType::float64;
    output.shape.push_back(2);
  } else if (info.type == ElementType::bfloat16 && format == ArrayFormat::npz) {
    output.type = ElementType::float32;
  }
  if (output.shape.size() <= max_dimensions) return {};
  return make_error(ErrorKind::unsupported,
                    "region {} would have more than {} dimensions in this format",
                    in_quotes(info.name), max_dimensions);
}

}  // namespace

std::uint64_t OutputArray::size_bytes() const { return cells_in(shape) * size_of(type); }

Result<std::vector<OutputArray>> plan_export(std::vector<ExportedRegion> regions,
                                             ArrayFormat format) {
  std::vector<OutputArray> outputs;
  for (ExportedRegion& region : regions) {
    outputs.push_back({std::move(region)});
    choose_name(outputs.back(), format);
    PERDURE_TRY(choose_cells(outputs.back(), format));
  }
  settle_collisions(outputs, format);
  for (OutputArray& output : outputs) {
    const RegionInfo& info = output.region.array->info();
    if (output.name != info.name || output.type != info.type) {
      output.origin = arrays::origin_note(info, output.region.rank);
    }
  }
  return outputs;
}

}  // namespace perdure
