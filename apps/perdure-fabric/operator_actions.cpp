// Looking at a service, and taking blocks in and out of it.

#include "actions.hpp"
#include "base/text.hpp"
#include "cluster/fabric/device.hpp"
#include "connection.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

using namespace http;

constexpr Parameter block_argument{"BLOCK", Arity::required, "As `status --blocks` has it"};
constexpr Parameter system_argument{"SYSTEM", Arity::required, "As `status` has it"};
constexpr Parameter blocks_flag{"--blocks", Arity::flag, "List every block too"};
constexpr Parameter stop_option{"--deadline", Arity::optional,
                                "For a job under `run --on` to stop (default: 30s)", "TIME"};
constexpr Parameter force_flag{"--force", Arity::flag,
                               "Take it even from work that can't be suspended"};
constexpr Parameter no_spare_flag{"--no-replace", Arity::flag,
                                  "Give its system no other in its place"};
constexpr Parameter no_wait_flag{"--no-wait", Arity::flag, "Only begin"};
constexpr Parameter owner_option{"--owner", Arity::optional,
                                 "The account that gets it (default: yours)", "NAME"};

std::string work_on(const Document& system) {
  fabric::Names work;
  if (const std::string occupant = text_at(system, "occupant"); !occupant.empty())
    work.push_back(occupant);
  for (const Document& job : items_at(system, "jobs")) {
    work.push_back(fmt::format("{} ({})", text_at(job, "name"), text_at(job, "state")));
  }
  return joined(work);
}

void print_systems(const Document& all) {
  Table table({{"SYSTEM"}, {"OWNER"}, {"HEALTH"}, {"BLOCKS"}, {"WORK"}});
  for (const Document& system : items_at(all, "systems")) {
    fabric::Names kinds;
    for (const auto& [kind, count] : fields_at(system, "kinds"))
      kinds.push_back(fmt::format("{} {}", count_at(count, ""), kind));
    table.add({text_at(system, "id"),
               flag_at(system, "managed") ? text_at(system, "owner") : "(found)",
               text_at(system, "health"), joined(kinds), work_on(system)});
  }
  items_at(all, "systems").empty() ? fmt::print("no system is composed\n") : table.print();
}

void print_blocks(const Document& all, bool lists_all) {
  Table table({{"BLOCK"}, {"KIND"}, {"MODEL"}, {"STATE"}, {"SYSTEM"}, {"NOTE"}});
  bool has_any = false;
  for (const Document& block : items_at(all, "blocks")) {
    const bool is_well = flag_at(block, "in_service") && text_at(block, "health") == "OK" &&
                         text_at(block, "note").empty();
    if (is_well && !lists_all) continue;
    has_any = true;
    table.add({text_at(block, "id"), text_at(block, "kind"), text_at(block, "model"),
               text_at(block, "state") + (flag_at(block, "draining") ? ", draining" : ""),
               text_at(block, "system"), text_at(block, "note")});
  }
  if (!has_any) return;
  fmt::print("\n");
  table.print();
}

void print_overview(const Document& all, bool lists_blocks) {
  constexpr auto right = Align::right;
  Table pools({{"KIND"},
               {"COMPOSED", right},
               {"RESERVED", right},
               {"FREE", right},
               {"DRAINED", right},
               {"FAILED", right},
               {"STRANDED", right}});
  for (const Document& pool : items_at(all, "pools")) {
    fabric::Names cells{text_at(pool, "kind")};
    for (const char* const key :
         {"composed", "reserved", "free", "drained", "failed", "stranded"}) {
      cells.push_back(std::to_string(count_at(pool, key)));
    }
    pools.add(std::move(cells));
  }
  pools.print();
  fmt::print("\n");
  print_systems(all);
  print_blocks(all, lists_blocks);
  double watts = 0;
  std::size_t powered = 0;
  for (const Document& enclosure : items_at(all, "enclosures")) {
    watts += number_at(enclosure, "watts");
    powered += flag_at(enclosure, "on") ? 1 : 0;
  }
  if (watts > 0)
    fmt::print("\n{} of {} on, rated at {:.1f} kW\n", powered,
               counted(items_at(all, "enclosures").size(), "enclosure"), watts / 1000);
  if (const auto waiting = count_at(all, "waiting"))
    fmt::print("{} waiting for blocks\n", counted(waiting, "request"));
  for (const Document& one : items_at(all, "fabrics")) {
    if (!text_at(one, "trouble").empty()) fmt::print("{}\n", printable(text_at(one, "trouble")));
  }
}

Result<Exit> show_status(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto client, connect(arguments));
  PERDURE_ASSIGN(const Document all, client->get("/overview"));
  arguments.has(json_flag) ? fmt::print("{}\n", text_of(all, 2))
                           : print_overview(all, arguments.has(blocks_flag));
  const auto is_troubled = [](const Document& one) {
    return !text_at(one, "trouble").empty() || text_at(one, "health") == "Critical";
  };
  const bool is_well = std::ranges::none_of(items_at(all, "fabrics"), is_troubled) &&
                       std::ranges::none_of(items_at(all, "systems"), is_troubled);
  return is_well ? Exit::success : Exit::negative;
}

std::string block_path(const Arguments& arguments) {
  return "/redfish/v1/CompositionService/ResourceBlocks/" +
         fabric::as_identifier(arguments.text(block_argument));
}

Result<Exit> take_out(const Arguments& arguments, bool retires) {
  PERDURE_ASSIGN(const Duration deadline, arguments.time(stop_option, std::chrono::seconds(30)));
  PERDURE_ASSIGN(const auto client, connect(arguments));
  PERDURE_ASSIGN(const Document block, client->get(block_path(arguments)));
  const fabric::Names systems = links_at(block, "Links/ComputerSystems");
  const auto blocks_of_system = [&] {
    return systems.empty()
               ? fabric::Names()
               : links_at(client->get(systems[0]).value_or(Document()), "Links/ResourceBlocks");
  };
  const fabric::Names before = blocks_of_system();
  const std::string id = text_at(block, "Id");
  const std::string system = systems.empty() ? "" : last_segment(systems[0]);
  Json::Object fields{{"dry_run", arguments.has(dry_run_flag)},
                      {"block", id},
                      {"system", system.empty() ? Json() : Json(system)}};
  if (arguments.has(dry_run_flag)) {
    return report_result(arguments, fields,
                         fmt::format("block {} would leave service{}", id,
                                     system.empty() ? "" : ", and system " + system));
  }
  PERDURE_TRY(client->send("POST", block_path(arguments) + "/Actions/Oem/Perdure.Drain",
                           {{"DeadlineSeconds", to_seconds(deadline)},
                            {"Force", arguments.has(force_flag)},
                            {"Replace", !arguments.has(no_spare_flag)},
                            {"Retire", retires},
                            {"Wait", !arguments.has(no_wait_flag)}}));
  std::string line =
      fmt::format("block {} is {}{}", id, arguments.has(no_wait_flag) ? "being " : "",
                  retires ? "retired" : "drained");
  Json::Array added;
  for (const std::string& uri : blocks_of_system()) {
    if (std::ranges::count(before, uri) > 0) continue;
    added.emplace_back(last_segment(uri));
    line += fmt::format("; system {} has {} in its place", system, last_segment(uri));
  }
  fields.emplace_back("added", std::move(added));
  return report_result(arguments, fields, line);
}

Result<Exit> undrain_block(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto client, connect(arguments));
  PERDURE_TRY(client->send("POST", block_path(arguments) + "/Actions/Oem/Perdure.Undrain",
                           Document::object()));
  const std::string id = fabric::as_identifier(arguments.text(block_argument));
  return report_result(arguments, {{"block", id}}, fmt::format("block {} is back in service", id));
}

Result<Exit> import_found(const Arguments& arguments) {
  const std::string id = fabric::as_identifier(arguments.text(system_argument));
  Document body = Document::object();
  if (arguments.has(owner_option)) body["Owner"] = arguments.text(owner_option);
  PERDURE_ASSIGN(const auto client, connect(arguments));
  PERDURE_TRY(
      client->send("POST", "/redfish/v1/Systems/" + id + "/Actions/Oem/Perdure.Import", body));
  return report_result(
      arguments, {{"system", id}},
      fmt::format("system {} is imported; it counts as occupied, so a drain waits or needs --force",
                  id));
}

}  // namespace

std::vector<Verb> operator_actions() {
  const auto draining = with_connection({block_argument, stop_option, force_flag, no_spare_flag,
                                         no_wait_flag, dry_run_flag, json_flag});
  return {{"status", "Show pools, systems and what needs attention",
           with_connection({blocks_flag, json_flag}), show_status},
          {"drain", "Swap a block out of its system, and keep it out of service", draining,
           [](const Arguments& arguments) { return take_out(arguments, false); }},
          {"retire", "Drain a block, and forget it once it is unplugged", draining,
           [](const Arguments& arguments) { return take_out(arguments, true); }},
          {"undrain", "Put a block back in service", with_connection({block_argument, json_flag}),
           undrain_block},
          {"import", "Take over a system that was found on a fabric",
           with_connection({system_argument, owner_option, json_flag}), import_found}};
}

}  // namespace perdure::cli
