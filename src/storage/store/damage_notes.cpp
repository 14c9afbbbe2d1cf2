#include "storage/store/damage_notes.hpp"

#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

std::optional<std::string> pack_of_note(const TierEntry& entry) {
  return parse_damage_note(entry.unfinished_name.empty() ? entry.name : entry.unfinished_name);
}

}  // namespace

Status note_damage(Tier& tier, const Series& series, const std::string& pack) {
  const std::string key = damage_note_key(series, pack);
  if (tier.exists(key).value_or(false)) return {};
  Encoder out;
  out.attributes({});
  return tier.put(key, seal_envelope(magic::record, out.bytes()));
}

Status forget_damage(Tier& tier, const Series& series, const std::string& pack) {
  PERDURE_ASSIGN(const auto entries, tier.list(damage_folder(series)));
  for (const TierEntry& entry : entries) {
    if (pack_of_note(entry) != pack) continue;
    PERDURE_TRY(tier.remove(damage_folder(series) + '/' + entry.name));
  }
  return tier.remove_folder(damage_folder(series));
}

Result<std::set<std::string>> list_damaged_packs(Tier& tier, const Series& series) {
  PERDURE_ASSIGN(const auto entries, tier.list(damage_folder(series)));
  std::set<std::string> packs;
  for (const TierEntry& entry : entries) {
    if (auto pack = pack_of_note(entry)) packs.insert(*std::move(pack));
  }
  return packs;
}

}  // namespace perdure
