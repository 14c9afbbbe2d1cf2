#include <algorithm>

#include "analysis/history/history.hpp"
#include "base/log.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "output/export_report.hpp"
#include "output/phrases.hpp"
#include "output/progress_bar.hpp"
#include "storage/arrays/array_export.hpp"
#include "system/interruption.hpp"
#include "verbs/verbs.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter export_file{"FILE", Arity::required,
                                "The file to write: a .h5, .npz or .safetensors"};
constexpr Parameter export_region{"--region", Arity::repeated,
                                  "Only regions that match, with * and ?; may be repeated",
                                  "PATTERN"};
constexpr Parameter export_dtype{"--dtype", Arity::repeated,
                                 "The type of untyped regions: float64, or REGION=int32", "TYPE"};
constexpr Parameter export_force{"--force", Arity::flag, "Replace FILE if it exists"};

Result<Typing> export_typing(const Settings& settings, const Arguments& arguments) {
  Typing typing;
  PERDURE_TRY(typing.add(settings.dtype));
  for (const std::string& text : arguments.all(export_dtype)) {
    if (const Status added = typing.add(text); !added.ok()) {
      return added.error().within(export_dtype.name);
    }
  }
  return typing;
}

/// Each pattern must match something, so that a slip doesn't leave a region out.
Status keep_matching(std::vector<analysis::Field>& fields,
                     const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::none_of(fields, [&](const analysis::Field& field) {
          return fits_pattern(pattern, field.info.name);
        })) {
      return make_error(ErrorKind::not_found, "no region that matches {}", in_quotes(pattern));
    }
  }
  std::erase_if(fields, [&](const analysis::Field& field) {
    return !patterns.empty() && std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return fits_pattern(pattern, field.info.name);
    });
  });
  return fields.empty() ? Status{Error{ErrorKind::not_found, "no regions"}} : Status{};
}

/// Warns of boxes that make no global array, since the user will expect one.
std::vector<ExportedRegion> regions_to_export(const std::vector<analysis::Field>& fields) {
  std::vector<ExportedRegion> regions;
  std::set<std::string> unjoined;
  for (const analysis::Field& field : fields) {
    regions.push_back({analysis::array_of(field), field.rank});
    const RegionInfo& part = field.parts.front().info;
    if (part.is_box() && (field.rank || part.global_shape != field.info.shape) &&
        unjoined.insert(part.name).second) {
      warn(fmt::format("the boxes of {} overlap or leave gaps, so each is written on its own",
                       in_quotes(part.name)));
    }
  }
  std::ranges::stable_sort(regions, {}, [](const ExportedRegion& region) -> const std::string& {
    return region.array->info().name;
  });
  return regions;
}

Status write_export(const ExportReport& report, bool replace) {
  const auto total = static_cast<double>(report.bytes());
  ProgressBar bar("exporting");
  const auto on_progress = [&](std::uint64_t bytes) -> Status {
    bar.show(static_cast<double>(bytes) / total);
    return was_interrupted() ? Status{Error{ErrorKind::io, "interrupted"}} : Status{};
  };
  defer_interruptions();
  Status written = export_arrays(report.path, report.format, report.arrays, {replace, on_progress});
  bar.erase();
  die_if_interrupted();
  return written;
}

Result<Exit> run_export(const Arguments& arguments) {
  ExportReport report{.path = arguments.text(export_file)};
  PERDURE_ASSIGN(const VersionName name, parse_version_name(arguments.text(version_argument)));
  PERDURE_ASSIGN(report.format, export_format_of(report.path));
  PERDURE_ASSIGN(OpenedStore found, open_store(arguments));
  const auto opened = std::make_shared<const OpenedStore>(std::move(found));
  PERDURE_ASSIGN(const Typing typing, export_typing(opened->settings, arguments));
  PERDURE_ASSIGN(const CatalogueEntry entry, find_complete(*opened, name));
  if (!entry.objection.empty()) {
    warn(fmt::format("restarts pass over {}: {}", label(entry.series, entry.write),
                     printable(entry.objection)));
  }
  report.series = entry.series;
  report.write = entry.write;

  const analysis::HistoryOptions options{typing};
  const std::shared_ptr<const Store> store(opened, &opened->store);
  PERDURE_ASSIGN(analysis::Snapshot snapshot,
                 analysis::open_data(store, entry.series, entry.write, options));
  PERDURE_ASSIGN(auto fields, analysis::join(std::move(snapshot), {.merge_copies = true}));
  if (const Status kept = keep_matching(fields, arguments.all(export_region)); !kept.ok()) {
    const std::string version = label(entry.series, entry.write);
    return make_error(kept.error().kind, "{} has {}; see {}", version, kept.error().message,
                      opened->suggest("show", version));
  }
  PERDURE_ASSIGN(std::vector<OutputArray> arrays,
                 plan_export(regions_to_export(fields), report.format));
  report.arrays = arrays;
  PERDURE_TRY(write_export(report, arguments.has(export_force)));
  report.print(arguments.has(json_flag));
  return Exit::success;
}

}  // namespace

Verb export_verb() {
  return {"export", "Write one version as HDF5, .npz or safetensors",
          with_store({version_argument, export_file, export_region, export_dtype, export_force}),
          run_export};
}

}  // namespace perdure::cli
