#include "compare/side.hpp"

#include <algorithm>
#include <filesystem>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "output/phrases.hpp"
#include "storage/fingerprint/print_file.hpp"
#include "storage/tiers/counted_tier.hpp"
#include "storage/tiers/directory_tier.hpp"

namespace perdure::cli {
namespace {

namespace fs = std::filesystem;

enum class SideKind : std::uint8_t { store, prints, arrays };

/// Enough to reach a zero byte in the header of any format of arrays.
constexpr std::size_t sniffed_bytes = 16;

struct SideRequest {
  const Arguments& arguments;
  GivenTypes types;
  ReadMeter meter;
};

Result<std::unique_ptr<ObjectReader>> open_counted(const fs::path& path, const ReadMeter& meter) {
  const fs::path whole = fs::absolute(path);
  auto folder = make_directory_tier(real_file_system(), whole.parent_path());
  return (meter ? count_reads(std::move(folder), meter) : std::move(folder))
      ->open(whole.filename());
}

/// A settings file may have any name.
bool sets_a_tier(const std::string& path) {
  const std::string text = decode_text(read_small_file(path).value_or("")).value_or("");
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const std::string key = lower_case(trimmed(line.substr(0, line.find('='))));
    return key == "persistent" || key == "scratch";
  });
}

Result<SideKind> kind_of_side(const std::string& argument, const ReadMeter& meter) {
  if (argument.empty()) {
    return Error{ErrorKind::invalid_argument, "a path is empty; give a store or a file"};
  }
  std::error_code error;
  const fs::file_status status = fs::status(argument, error);
  if (fs::is_directory(status) || (!fs::exists(status) && is_url(argument))) return SideKind::store;
  if (error) return system_failure("open", argument, error.value());
  if (!fs::is_regular_file(status)) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is neither a file nor a folder; save it as a file first", argument);
  }
  PERDURE_ASSIGN(const auto file, open_counted(argument, meter));
  std::string head(std::min<std::uint64_t>(file->size(), sniffed_bytes), '\0');
  PERDURE_TRY(file->read(0, std::as_writable_bytes(std::span(head))));
  if (head.starts_with(print_magic)) return SideKind::prints;
  const bool is_settings = looks_like_settings(argument) ||
                           (head.find('\0') == std::string::npos && sets_a_tier(argument));
  return is_settings ? SideKind::store : SideKind::arrays;
}

Status open_as_store(Side& side, const SideRequest& request) {
  PERDURE_ASSIGN(OpenedStore opened,
                 open_store(side.argument, request.arguments, {.bytes_read = request.meter}));
  side.opened = std::make_shared<const OpenedStore>(std::move(opened));
  Typing typing;
  if (const Status added = typing.add(side.opened->settings.dtype); !added.ok()) {
    return added.error().within("the setting dtype");
  }
  side.types.typing.by_region.merge(typing.by_region);
  if (!side.types.typing.usual) side.types.typing.usual = typing.usual;
  // The store counts what comes from its tiers; the history adds what it takes from slots.
  side.history =
      analysis::history_of(std::shared_ptr<const Store>(side.opened, &side.opened->store),
                           {side.types.typing, request.meter});
  return {};
}

Status open_as_arrays(Side& side, const SideRequest& request) {
  PERDURE_ASSIGN(side.arrays,
                 open_array_file(side.argument, {side.types.typing.usual,
                                                 side.types.raw_is_big_endian, request.meter}));
  side.history = analysis::history_of(*side.arrays, side.types.typing);
  return {};
}

/// Null if the data is gone.
Result<std::unique_ptr<analysis::History>> open_printed_source(const Side& side,
                                                               const SideRequest& request) {
  const Attributes& attributes = side.prints->attributes();
  const auto named = attributes.find(source_attribute);
  if (named == attributes.end() || named->second.empty()) return nullptr;
  Side source{.argument = named->second, .types = request.types};
  if (!is_url(source.argument)) {
    source.argument = fs::weakly_canonical(side.argument).parent_path() / source.argument;
  }
  if (const auto type = attributes.find(dtype_attribute); type != attributes.end()) {
    PERDURE_TRY(source.types.add(type->second));
  }
  const Result<SideKind> kind = kind_of_side(source.argument, request.meter);
  if (kind.is(ErrorKind::not_found) || (kind.ok() && *kind == SideKind::prints)) return nullptr;
  PERDURE_TRY(kind);
  const Status opened =
      *kind == SideKind::store ? open_as_store(source, request) : open_as_arrays(source, request);
  if (opened.is(ErrorKind::not_found)) return nullptr;
  PERDURE_TRY(opened);
  return std::move(source.history);
}

Status open_as_prints(Side& side, const SideRequest& request) {
  PERDURE_ASSIGN(auto file, open_counted(side.argument, request.meter));
  PERDURE_ASSIGN(side.prints, PrintFile::open(std::move(file), side.argument));
  auto source = open_printed_source(side, request);
  if (!source.ok()) {
    warn(fmt::format("going by the fingerprints in {} alone: {}", side.argument,
                     source.error().message));
  }
  side.history = analysis::history_of(side.prints, source.ok() ? *std::move(source) : nullptr,
                                      {side.types.typing, request.meter});
  return {};
}

/// "40", "10-50", "10-" or "-50".
bool parse_version_range(std::string_view text, analysis::VersionChoice& choice) {
  const std::size_t dash = text.find('-');
  const std::string_view from = text.substr(0, dash);
  const std::string_view to = dash == std::string_view::npos ? text : text.substr(dash + 1);
  const auto first = from.empty() ? 0 : whole_number<std::uint64_t>(from);
  const auto last = to.empty() ? max_version : whole_number<std::uint64_t>(to);
  if ((from.empty() && to.empty()) || !first || !last || *first > *last || *last > max_version) {
    return false;
  }
  choice.first = *first;
  choice.last = *last;
  return true;
}

}  // namespace

bool Side::has_versions() const {
  if (!prints) return opened != nullptr;
  return std::ranges::none_of(prints->shards(),
                              [](const ShardId& shard) { return shard.series.name.empty(); });
}

Status Side::choose(std::string_view text) {
  if (!has_versions()) {
    return make_error(ErrorKind::invalid_argument,
                      "cannot choose {} in {}, which has no series or versions", in_quotes(text),
                      argument);
  }
  const std::size_t at = text.find('@');
  if (at != std::string_view::npos && !parse_version_range(text.substr(at + 1), choice)) {
    return make_error(ErrorKind::invalid_argument,
                      "in {}, what follows the @ must be a version or a rising range, as in @40, "
                      "@10-50 or @10-",
                      in_quotes(text));
  }
  if (at == 0) return {};
  PERDURE_ASSIGN(choice.series, parse_series(text.substr(0, at)));
  PERDURE_ASSIGN(const std::vector<Series> all, history->series());
  if (std::ranges::find(all, *choice.series) != all.end()) return {};
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Series& series : all) names.push_back(to_string(series));
  return make_error(ErrorKind::not_found, "{} has no series called {}; {}", argument,
                    text.substr(0, at),
                    names.empty() ? "it is empty" : "it has " + first_few(names));
}

Result<Side> open_side(const std::string& argument, const Arguments& arguments,
                       const ReadMeter& meter) {
  PERDURE_ASSIGN(GivenTypes types, parse_types(arguments));
  const SideRequest request{arguments, types, meter};
  PERDURE_ASSIGN(const SideKind kind, kind_of_side(argument, meter));
  Side side{.argument = argument, .types = std::move(types)};
  if (kind == SideKind::store) PERDURE_TRY(open_as_store(side, request));
  if (kind == SideKind::prints) PERDURE_TRY(open_as_prints(side, request));
  if (kind == SideKind::arrays) PERDURE_TRY(open_as_arrays(side, request));
  return side;
}

}  // namespace perdure::cli
