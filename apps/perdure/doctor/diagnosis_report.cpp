#include "doctor/diagnosis_report.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "output/json.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr std::string_view indent = "  ";

std::string format_speed(double bytes_per_s) {
  return format_size(static_cast<std::uint64_t>(bytes_per_s)) + "/s";
}

void print_settings(const std::vector<SettingOrigin>& settings) {
  Table table({{"KEY"}, {"VALUE"}, {"FROM"}});
  for (const auto& [key, value, origin] : settings) table.add({key, value, origin});
  fmt::print("Settings\n");
  table.print(indent);
}

void print_tiers(const std::vector<TierDiagnosis>& tiers) {
  Table table({{"TIER"},
               {"LEVEL"},
               {"TYPE"},
               {"FREE", Align::right},
               {"WRITE", Align::right},
               {"READ", Align::right},
               {"O_DIRECT"},
               {"PATH"}});
  for (const TierDiagnosis& tier : tiers) {
    const auto& [role, name, path, level, probe] = tier;
    const bool is_bucket = is_s3_url(path);
    const auto& speeds = probe.speeds;
    const char* const direct_io = !speeds || is_bucket || probe.volume.in_memory ? "-"
                                  : speeds->direct_io                            ? "yes"
                                                                                 : "no";
    table.add({name, std::string(name_of(level)), probe.file_system,
               has_known_size(tier) ? format_size(probe.volume.free_bytes) : "-",
               speeds ? format_speed(speeds->write_bytes_per_s) : "-",
               speeds ? format_speed(speeds->read_bytes_per_s) : "-", direct_io,
               probe.exists ? path : path + " (not made yet)"});
  }
  fmt::print("\nTiers\n");
  table.print(indent);
}

void print_modules(const std::vector<ModuleDiagnosis>& modules) {
  Table table({{"MODULE"}, {"LOADS"}, {"OBSERVES"}, {"TRANSFORM"}, {"PATH"}});
  for (const auto& [name, path, loads, observes, transform] : modules) {
    table.add({name, loads ? "yes" : "no", observes ? "yes" : "-", transform.value_or("-"), path});
  }
  fmt::print("\nModules\n");
  table.print(indent);
}

std::string_view transport_name(const net::TransportForecast& transport) {
  return transport.route == net::Route::tcp ? "tcp" : "ucx";
}

void print_network(const net::ListenPlan& listen,
                   const std::optional<net::TransportForecast>& transport) {
  Table table({{}, {}});
  table.add({"address", fmt::format("{} ({})", listen.bound.text(), listen.reason)});
  table.add({"ports", listen.port == 0 ? "any that are free"
                                       : fmt::format("{} to {}", listen.port, listen.last_port())});
  if (transport) {
    table.add({"transport", fmt::format("{} ({})", transport_name(*transport), transport->reason)});
  }
  fmt::print("\nNetwork\n");
  table.print(indent);
}

void print_machine(const Diagnosis& diagnosis) {
  Table table({{}, {}});
  for (const auto& [name, works, detail] : diagnosis.kernel) {
    table.add({std::string(name), (works ? "yes: " : "no: ") + detail});
  }
  table.add({"SIMD", std::string(diagnosis.simd)});
  table.add({"memory",
             fmt::format("{} free of a limit of {}", format_size(diagnosis.memory.headroom_bytes),
                         format_size(diagnosis.memory.limit_bytes))});
  table.add({"perdured", diagnosis.daemon.value_or("not found")});
  table.add({"MPI launcher", diagnosis.mpi_launcher.value_or("not found; only MPI jobs need one")});
  fmt::print("{}Machine\n", diagnosis.tiers.empty() ? "" : "\n");
  table.print(indent);
}

void print_memory_classes(const Result<std::vector<classes::MemoryClass>>& found) {
  fmt::print("\nClasses of memory\n");
  if (!found.ok()) return fmt::print("{}not known: {}\n", indent, found.error().message);
  Table table({{"CLASS"},
               {"SIZE", Align::right},
               {"LATENCY", Align::right},
               {"BANDWIDTH", Align::right},
               {"DISTANCE", Align::right},
               {"NODES"}});
  for (const auto& [name, nodes, bytes, latency_ns, bandwidth, distance] : *found) {
    std::string list;
    for (const std::uint32_t node : nodes) list += (list.empty() ? "" : ",") + std::to_string(node);
    table.add({name, format_size(bytes), latency_ns == 0 ? "-" : fmt::format("{} ns", latency_ns),
               bandwidth == 0 ? "-" : format_size(bandwidth) + "/s",
               distance == 0 ? "-" : std::to_string(distance), list});
  }
  table.print(indent);
}

void print_list(std::string_view title, const std::vector<std::string>& lines) {
  if (!lines.empty()) fmt::print("\n{}\n", title);
  for (const std::string& line : lines) fmt::print("{}{}\n", indent, printable(line));
}

Json tier_json(const TierDiagnosis& tier) {
  const auto& speeds = tier.probe.speeds;
  return Json::Object{
      {"tier", tier.name},
      {"path", tier.path},
      {"exists", tier.probe.exists},
      {"level", name_of(tier.level)},
      {"file_system", tier.probe.file_system},
      {"free_bytes", has_known_size(tier) ? Json(tier.probe.volume.free_bytes) : Json()},
      {"write_bytes_per_second", speeds ? Json(speeds->write_bytes_per_s) : Json()},
      {"read_bytes_per_second", speeds ? Json(speeds->read_bytes_per_s) : Json()},
      {"direct_io", speeds ? Json(speeds->direct_io) : Json()}};
}

Json module_json(const ModuleDiagnosis& module) {
  return Json::Object{{"name", module.name},
                      {"path", module.path},
                      {"loads", module.loads},
                      {"observes", module.observes},
                      {"transform", module.transform}};
}

Json listen_json(const net::ListenPlan& listen) {
  return Json::Object{{"address", listen.advertised.text()},
                      {"bound", listen.bound.text()},
                      {"first_port", listen.port == 0 ? Json() : Json(std::uint64_t{listen.port})},
                      {"reason", listen.reason}};
}

Json transport_json(const net::TransportForecast& transport) {
  return Json::Object{{"name", transport_name(transport)},
                      {"rdma", transport.route == net::Route::ucx_over_rdma},
                      {"reason", transport.reason}};
}

Json setting_json(const SettingOrigin& setting) {
  return Json::Object{{"key", setting.key}, {"value", setting.value}, {"origin", setting.origin}};
}

Json feature_json(const KernelFeature& feature) {
  return Json::Object{{"name", feature.name}, {"works", feature.works}, {"detail", feature.detail}};
}

Json memory_class_json(const classes::MemoryClass& found) {
  const auto known = [](std::uint64_t figure) { return figure == 0 ? Json() : Json(figure); };
  return Json::Object{
      {"name", found.name},
      {"nodes", json_array(found.nodes, [](std::uint64_t node) { return Json(node); })},
      {"bytes", found.bytes},
      {"latency_ns", known(found.latency_ns)},
      {"bytes_per_second", known(found.bandwidth_bytes_per_s)},
      {"distance", known(found.distance)}};
}

Json leftover_json(const Leftover& leftover) {
  return Json::Object{{"path", leftover.folder.path},
                      {"store", leftover.folder.store},
                      {"bytes", leftover.folder.bytes},
                      {"in_use", leftover.folder.in_use},
                      {"advice", leftover.advice}};
}

}  // namespace

void print_diagnosis(const Diagnosis& diagnosis) {
  if (!diagnosis.settings.empty()) print_settings(diagnosis.settings);
  if (!diagnosis.tiers.empty()) print_tiers(diagnosis.tiers);
  if (!diagnosis.modules.empty()) print_modules(diagnosis.modules);
  if (diagnosis.listen) print_network(*diagnosis.listen, diagnosis.transport);
  print_machine(diagnosis);
  print_memory_classes(diagnosis.memory_classes);
  std::vector<std::string> leftovers;
  leftovers.reserve(diagnosis.leftovers.size());
  for (const auto& [folder, advice] : diagnosis.leftovers) {
    leftovers.push_back(fmt::format("{} ({}): {}", folder.path, format_size(folder.bytes), advice));
  }
  print_list("Staging folders", leftovers);
  print_list("Warnings", diagnosis.warnings);
  print_list("Problems", diagnosis.problems);
  fmt::print("\n{}\n", diagnosis.problems.empty() ? "Checkpoints will work here."
                                                  : counted(diagnosis.problems.size(), "problem") +
                                                        " would stop checkpoints.");
}

void print_diagnosis_as_json(const Diagnosis& diagnosis) {
  print_json(
      {{"ok", diagnosis.problems.empty()},
       {"problems", json_array(diagnosis.problems)},
       {"warnings", json_array(diagnosis.warnings)},
       {"settings", json_array(diagnosis.settings, setting_json)},
       {"tiers", json_array(diagnosis.tiers, tier_json)},
       {"modules", json_array(diagnosis.modules, module_json)},
       {"listen", diagnosis.listen ? listen_json(*diagnosis.listen) : Json()},
       {"transport", diagnosis.transport ? transport_json(*diagnosis.transport) : Json()},
       {"kernel", json_array(diagnosis.kernel, feature_json)},
       {"simd", diagnosis.simd},
       {"memory_limit_bytes", diagnosis.memory.limit_bytes},
       {"memory_headroom_bytes", diagnosis.memory.headroom_bytes},
       {"memory_classes", json_array(diagnosis.memory_classes.value_or({}), memory_class_json)},
       {"daemon", diagnosis.daemon},
       {"mpi_launcher", diagnosis.mpi_launcher},
       {"staging_folders", json_array(diagnosis.leftovers, leftover_json)}});
}

}  // namespace perdure::cli
