#include "storage/arrays/origin.hpp"

#include <array>
#include <map>
#include <set>

#include "base/escapes.hpp"
#include "base/text.hpp"
#include "storage/format/typing.hpp"

namespace perdure::arrays {
namespace {

constexpr std::array<std::string_view, 3> origin_kinds{"array", "serialized", "file"};

/// An array of the same bytes as another, whose last dimension may have become part of its cells.
class RestoredArray final : public Array {
 public:
  RestoredArray(std::shared_ptr<Array> stored, RegionInfo info)
      : stored_(std::move(stored)), info_(std::move(info)) {}

  const RegionInfo& info() const override { return info_; }

  Status read(const Box& box, MutableBytes into) override {
    const Extents& shape = stored_->info().shape;
    if (shape.size() == box.shape.size()) return stored_->read(box, into);
    Box wider = box;
    wider.start.push_back(0);
    wider.shape.push_back(shape.back());
    return stored_->read(wider, into);
  }

  Extents grain() const override {
    Extents grain = stored_->grain();
    if (!grain.empty()) grain.resize(info_.shape.size());
    return grain;
  }

 private:
  std::shared_ptr<Array> stored_;
  RegionInfo info_;
};

/// Gives `info` the cells that the note names, if its own can have been made of those.
bool restore_cells(RegionInfo& info, std::string_view type_name, std::uint64_t size) {
  const ElementType type = parse_element_type(type_name).value_or(ElementType::opaque);
  const bool was_widened = type == ElementType::bfloat16 && info.type == ElementType::float32;
  if (type == info.type || was_widened) return true;
  const bool is_split =
      is_complex(type) ? is_float(info.type) && size == 2 * info.element_size
                       : type == ElementType::opaque && size > 0 && info.type == ElementType::uint8;
  if (!is_split) return false;
  if (size != info.element_size) {
    if (info.shape.empty() || info.shape.back() != size / info.element_size) return false;
    info.shape.pop_back();
  }
  info.type = type;
  info.element_size = size;
  return true;
}

std::optional<RegionInfo> original_info(RegionInfo info) {
  const auto found = info.attributes.extract(std::string(origin_key));
  if (found.empty()) return std::nullopt;
  std::map<std::string_view, std::string_view> facts;
  for (const std::string_view fact : split(found.mapped(), ' ')) {
    const std::size_t sign = fact.find('=');
    if (sign != std::string_view::npos) facts[fact.substr(0, sign)] = fact.substr(sign + 1);
  }
  std::string name_in_file = std::exchange(info.name, percent_decoded(facts["region"]));
  for (std::size_t kind = 0; kind < origin_kinds.size(); ++kind) {
    if (facts["kind"] == origin_kinds[kind]) info.kind = static_cast<RegionKind>(kind);
  }
  const auto size = whole_number<std::uint64_t>(facts["element_size"]);
  if (!size || !restore_cells(info, facts["type"], *size) || !check_region(info).ok()) {
    return std::nullopt;
  }
  if (whole_number<std::uint32_t>(facts["rank"])) {
    info.attributes.emplace(origin_rank_key, facts["rank"]);
    info.attributes.emplace(origin_region_key, std::exchange(info.name, std::move(name_in_file)));
  }
  return info;
}

}  // namespace

std::string origin_note(const RegionInfo& region, std::optional<std::uint32_t> rank) {
  std::string note = "region=";
  for (const char c : region.name) {
    note += c > ' ' && c <= '~' && c != '%' ? std::string(1, c) : percent_escape(c);
  }
  if (rank) note += fmt::format(" rank={}", *rank);
  return fmt::format("{} kind={} type={} element_size={}", note,
                     origin_kinds.at(static_cast<std::size_t>(region.kind)), name_of(region.type),
                     region.element_size);
}

Attributes with_origin(std::string note) {
  if (!note.starts_with("region=")) return {};
  return {{std::string(origin_key), std::move(note)}};
}

void restore_origins(ArrayFile& file) {
  std::set<std::string> names;
  std::set<std::string> unranked;
  std::set<RanksRegion> ranked;
  std::vector<std::optional<RegionInfo>> originals;
  for (const ForeignArray& foreign : file.foreign) names.insert(foreign.name);
  // After a clash, as when an array was copied with its note, the notes don't tell what is what.
  for (const auto& array : file.arrays) {
    const auto& original = originals.emplace_back(original_info(array->info()));
    const RegionInfo& info = original ? *original : array->info();
    const std::optional<RanksRegion> region = exported_from(info);
    if (!names.insert(info.name).second || (region && !ranked.insert(*region).second)) return;
    if (!region) unranked.insert(info.name);
  }
  for (const RanksRegion& region : ranked) {
    if (unranked.contains(region.name)) return;
  }
  for (std::size_t index = 0; index < originals.size(); ++index) {
    if (!originals[index]) continue;
    file.arrays[index] =
        std::make_shared<RestoredArray>(file.arrays[index], *std::move(originals[index]));
  }
}

}  // namespace perdure::arrays
