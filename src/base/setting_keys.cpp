#include "base/setting_keys.hpp"

#include <algorithm>
#include <array>

#include "base/setting_peers.hpp"
#include "base/setting_sections.hpp"
#include "base/setting_values.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace perdure {
namespace {

template <auto member, auto parse>
Status set(SettingsDraft& draft, std::string_view value) {
  PERDURE_ASSIGN(draft.settings.*member, parse(value));
  return {};
}

template <auto member, auto parse>
Status set_unless_auto(SettingsDraft& draft, std::string_view value) {
  return is_word(value, {"auto"}) ? Status{} : set<member, parse>(draft, value);
}

template <std::string Settings::*member, auto parse>
Status set_path(SettingsDraft& draft, std::string_view value) {
  if (is_word(value, {"", "none", "off", "auto"})) return {};
  PERDURE_ASSIGN(draft.settings.*member, parse(value, draft.home));
  draft.remark = remark_on_path(value, draft.settings.*member);
  return {};
}

template <std::string Settings::*member, auto parse = parse_path>
constexpr SettingKey path_key(std::string_view name, std::string_view default_value) {
  return {name, default_value, set_path<member, parse>, member};
}

Status set_modules(SettingsDraft& draft, std::string_view value) {
  PERDURE_ASSIGN(draft.settings.modules, parse_module_list(value, draft.home));
  return {};
}

Status set_failure_domain(SettingsDraft& draft, std::string_view value) {
  if (!is_word(value, {"auto"})) draft.settings.failure_domain = trimmed(value);
  return {};
}

Status set_dtype(SettingsDraft& draft, std::string_view value) {
  if (!is_word(value, {"none"})) draft.settings.dtype = trimmed(value);
  return {};
}

Status set_threaded(SettingsDraft& draft, std::string_view value) {
  PERDURE_ASSIGN(draft.threaded, parse_switch(value));
  return {};
}

Status set_listen(SettingsDraft& draft, std::string_view value) {
  PERDURE_ASSIGN(const ListenPlace place, parse_listen(value));
  if (place != ListenPlace{}) draft.settings.listen = trimmed(value);
  return {};
}

Status check_switch(SettingsDraft& /*draft*/, std::string_view value) {
  return status_of(parse_switch(value));
}

Status report_back_end(SettingsDraft& draft, std::string_view value) {
  if (!is_word(value, {"", "none"})) {
    draft.remark = "is not used: Perdure writes to the persistent directory itself";
  }
  return {};
}

constexpr auto keys = std::to_array<SettingKey>({
    path_key<&Settings::persistent, parse_location>("persistent", "./perdure-store"),
    path_key<&Settings::scratch>("scratch", "none"),
    path_key<&Settings::staging_dir>("staging_dir", "/dev/shm"),
    {"mode", "async", set<&Settings::mode, parse_mode>},
    {"staging_size", "auto", set_unless_auto<&Settings::staging_size, parse_positive_size>},
    {"max_versions", "0", set<&Settings::max_versions, parse_version_count>},
    {"scratch_versions", "auto", set_unless_auto<&Settings::scratch_versions, parse_version_count>},
    {"interval", "auto", set_unless_auto<&Settings::interval, parse_duration>},
    {"mtbf", "24h", set<&Settings::mtbf, parse_positive_duration>},
    {"persistent_interval", "0", set<&Settings::persistent_interval, parse_level_interval>},
    {"timeout", "10min", set<&Settings::timeout, parse_positive_duration>},
    {"daemon_timeout", "20s", set<&Settings::daemon_timeout, parse_positive_duration>},
    {"watchdog_interval", "0", set<&Settings::watchdog_interval, parse_duration>},
    {"max_parallelism", "4", set_unless_auto<&Settings::max_parallelism, parse_thread_count>},
    {"failure_domain", "auto", set_failure_domain},
    path_key<&Settings::log_prefix>("log_prefix", "auto"),
    path_key<&Settings::daemon>("daemon", "auto"),
    {"persistent_bandwidth", "none", set<&Settings::persistent_bandwidth, parse_rate_limit>},
    {"placement", "adaptive", set<&Settings::placement, parse_placement>},
    {"aggregated", "auto", set_unless_auto<&Settings::aggregated, parse_switch>},
    {"incremental", "true", set<&Settings::incremental, parse_switch>},
    {"max_chunk_age", "7d", set<&Settings::max_chunk_age, parse_age_limit>},
    {"write_tracking", "false", set<&Settings::write_tracking, parse_switch>},
    {"check_changes", "false", set<&Settings::check_changes, parse_switch>},
    {"compression", "auto", set<&Settings::compression, parse_compression>},
    {"modules", "none", set_modules},
    {"redundancy", "auto", set_unless_auto<&Settings::redundancy, parse_scheme>},
    {"ec_interval", "0", set<&Settings::ec_interval, parse_level_interval>},
    {"listen", "auto", set_listen},
    {"transport", "auto", set<&Settings::transport, parse_transport>},
    {"peer_timeout", "20s", set<&Settings::peer_timeout, parse_positive_duration>},
    {"fingerprint_atol", "none", set<&Settings::fingerprint_atol, parse_tolerance_bound>},
    {"fingerprint_rtol", "none", set<&Settings::fingerprint_rtol, parse_tolerance_bound>},
    {"dtype", "none", set_dtype},
    {"keep_fingerprints", "true", set<&Settings::keep_fingerprints, parse_switch>},
    path_key<&Settings::reference, parse_location>("reference", "none"),
    {"model_rank", "none", set<&Settings::model_rank, parse_ranking>},
    {"model_keep", "0", set<&Settings::model_keep, parse_model_count>},
    {"model_capacity", "auto", set_unless_auto<&Settings::model_capacity, parse_positive_size>},
    {"model_eviction", "score", set<&Settings::model_eviction, parse_eviction>},
    {"model_linger", "1h", set<&Settings::model_linger, parse_duration>},
    {"time_limit", "auto", set_unless_auto<&Settings::time_limit, parse_age_limit>},
    {"stop_signals", "auto", set_unless_auto<&Settings::stop_signals, parse_switch>},
    {"check_first", "true", set<&Settings::check_first, parse_switch>},

    // VeloC's other keys. Checksums are always on, so `chksum` has nothing left to ask for.
    {"threaded", "false", set_threaded},
    {"chksum", "true", check_switch},
    path_key<&Settings::meta>("meta", "none"),
    {"axl_type", "none", report_back_end},
    {"daos_pool", "none", report_back_end},
    {"daos_cont", "none", report_back_end},
});

}  // namespace

std::span<const SettingKey> setting_keys() { return keys; }

const SettingKey* find_setting_key(std::string_view name) {
  const auto* const found = std::ranges::find(keys, name, &SettingKey::name);
  return found == keys.end() ? nullptr : found;
}

std::string_view nearest_setting_key(std::string_view name) {
  std::array<std::string_view, keys.size()> names;
  std::ranges::transform(keys, names.begin(), &SettingKey::name);
  return nearest_word(name, names);
}

}  // namespace perdure
