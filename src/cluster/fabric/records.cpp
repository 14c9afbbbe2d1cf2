#include "cluster/fabric/records.hpp"

#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<perdure::Duration> {
  static void to_json(json& out, perdure::Duration value) { out = value.count(); }
  static void from_json(const json& in, perdure::Duration& value) {
    value = perdure::Duration(in.get<std::int64_t>());
  }
};

template <>
struct nlohmann::adl_serializer<perdure::WallTime> {
  static void to_json(json& out, perdure::WallTime value) { out = value.time_since_epoch(); }
  static void from_json(const json& in, perdure::WallTime& value) {
    value = perdure::WallTime(in.get<perdure::Duration>());
  }
};

namespace perdure::fabric {

// These names, and the numbers of the enumerations, are the stored format. A field that is missing
// has its default, so fields can be added.
#define PERDURE_STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
PERDURE_STORED(Device, id, kind, model, labels, zones, enclosure, domain, units, cores, bytes,
               watts, health, is_offered, is_in_use, holder, paths, path, handle)
PERDURE_STORED(Enclosure, id, budget_watts, base_watts, can_switch, is_on)
PERDURE_STORED(Housing, enclosure, fabric, driver_id, budget_watts)
PERDURE_STORED(Drain, deadline, is_forced, replaces, retires, is_automatic)
PERDURE_STORED(Block, device, fabric, driver_id, labels, asked, system, reservation, reserved_by,
               chunk, duty, drain, note, is_absent)
PERDURE_STORED(Rule, kind, least, most, metric, grow_above, shrink_below, hold)
PERDURE_STORED(Profile, name, description, occupant, stack, source, far_local, zone, spread,
               apart_from, rules, is_implicit)
PERDURE_STORED(Job, name, host)
PERDURE_STORED(System, id, fabric, holder, owner, profile, jobs)
PERDURE_STORED(Reservation, id, client, made, expires, manifest, blocks)
PERDURE_STORED(Chunk, id, name, client, enclosure)
PERDURE_STORED(Move, block, from, to, from_holder, to_holder)
PERDURE_STORED(Intent, id, client, moves, systems)
#undef PERDURE_STORED

namespace {

/// Receipts overwrite each other, so that none needs removing.
constexpr std::uint64_t receipt_slots = 4096;

void for_each_kind(auto& edit, auto visit) {
  visit("enclosure", edit.housings);
  visit("system", edit.systems);
  visit("block", edit.blocks);
  visit("reservation", edit.reservations);
  visit("chunk", edit.chunks);
  visit("intent", edit.intents);
}

template <class Record>
Status load_kind(Ledger& ledger, const char* kind, Edits<Record>& edits) {
  PERDURE_ASSIGN(const auto stored, ledger.read(kind));
  for (const auto& [id, text] : stored) {
    try {
      edits[id] = nlohmann::json::parse(text).template get<Record>();
    } catch (const nlohmann::json::exception&) {
      return make_error(ErrorKind::damaged, "the record of {} {} is damaged; restore a backup",
                        kind, id);
    }
  }
  return {};
}

}  // namespace

std::vector<Ledger::Entry> entries_of(const Edit& edit) {
  constexpr auto leniently = nlohmann::json::error_handler_t::replace;
  std::vector<Ledger::Entry> entries;
  for_each_kind(edit, [&](const char* kind, const auto& edits) {
    for (const auto& [id, record] : edits) {
      entries.push_back(
          {kind, id, record ? nlohmann::json(*record).dump(-1, ' ', false, leniently) : ""});
    }
  });
  if (!edit.ticket.empty()) {
    const std::size_t slot = std::hash<std::string>()(edit.ticket) % receipt_slots;
    entries.push_back({"receipt", std::to_string(slot), edit.ticket + ' ' + edit.made});
  }
  return entries;
}

Result<Edit> load_state(Ledger& ledger) {
  Edit edit;
  Status loaded;
  for_each_kind(
      edit, [&](const char* kind, auto& edits) { loaded.also(load_kind(ledger, kind, edits)); });
  PERDURE_TRY(loaded);
  return edit;
}

Result<std::map<std::string, std::string>> load_receipts(Ledger& ledger) {
  PERDURE_ASSIGN(const auto slots, ledger.read("receipt"));
  std::map<std::string, std::string> receipts;
  for (const auto& [slot, text] : slots) {
    receipts[text.substr(0, text.find(' '))] = text.substr(text.find(' ') + 1);
  }
  return receipts;
}

Status drop_intents(Ledger& ledger) {
  PERDURE_ASSIGN(const auto intents, ledger.read("intent"));
  for (const auto& [id, text] : intents) PERDURE_TRY(ledger.write({"intent", id, ""}));
  return {};
}

}  // namespace perdure::fabric
