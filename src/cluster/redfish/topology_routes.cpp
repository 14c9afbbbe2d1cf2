// Zones, enclosures, fabrics and endpoints.

#include <algorithm>

#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/views.hpp"

namespace perdure::fabric {
namespace {

template <class Test>
std::vector<const Block*> blocks_where(const State& state, Test test) {
  std::vector<const Block*> found;
  for (const auto& [id, block] : state.blocks()) {
    if (test(block)) found.push_back(&block);
  }
  return found;
}

Answer<Document> get_zones(const Call& call, const State& state) {
  std::set<std::string> zones;
  for (const auto& [id, block] : state.blocks())
    zones.insert(block.device.zones.begin(), block.device.zones.end());
  return collection("Zone", call.path, within(call.path, {zones.begin(), zones.end()}));
}

Answer<Document> get_zone(const Call& call, const State& state) {
  const auto blocks = blocks_where(state, [&](const Block& block) {
    return std::ranges::count(block.device.zones, call.ids[0]) > 0;
  });
  if (blocks.empty()) return missing("zone", call.ids[0]);
  return resource("Zone", call.path, "Blocks that can be combined",
                  {{"ZoneType", "ZoneOfResourceBlocks"},
                   {"Status", status()},
                   {"Links", {{"ResourceBlocks", links_to(within(uri::blocks, ids_of(blocks)))}}},
                   {"@Redfish.CollectionCapabilities", composition_capabilities()}});
}

Answer<Document> get_enclosures(const Call& call, const State& state) {
  return collection("Chassis", call.path, within(call.path, keys_of(state.housings())));
}

Answer<Document> get_enclosure(const Call& call, const State& state) {
  PERDURE_TRY(look_up(state.housings(), "chassis", call.ids[0]));
  const Stock::Load& load = state.stock().load(call.ids[0]);
  const auto blocks = blocks_where(
      state, [&](const Block& block) { return block.device.enclosure == call.ids[0]; });
  Document body = resource(
      "Chassis", call.path, call.ids[0],
      {{"ChassisType", "Enclosure"},
       {"PowerState", load.enclosure.is_on ? "On" : "Off"},
       {"Status",
        status(blocks.empty() ? Health::ok : std::min(health_of(blocks), Health::warning))},
       {"Links",
        {{"ResourceBlocks", links_to(within(uri::blocks, ids_of(blocks)))},
         {"ManagedBy", links_to({uri::manager})}}},
       {"Oem",
        extension({{"Watts", load.watts()}, {"BudgetWatts", load.enclosure.budget_watts}})}});
  if (std::ranges::any_of(blocks,
                          [](const Block* one) { return one->device.kind == kind::memory; })) {
    body["MemoryDomains"] = link_to(call.path / "MemoryDomains");
  }
  return body;
}

Answer<Response> patch_enclosure(Call& call) {
  Fields fields(call.body);
  Fields own = fields.own();
  // Null goes back to the driver's.
  const double watts = own.number("BudgetWatts", -1, 1e9);
  if (!own.document().contains("BudgetWatts")) own.required("BudgetWatts");
  own.close();
  fields.close();
  PERDURE_TRY(fields.verdict());
  const auto change = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_ASSIGN(const Housing* housing, look_up(state.housings(), "chassis", call.ids[0]));
    edit.housings[call.ids[0]].emplace(*housing).budget_watts = watts;
    return {};
  };
  PERDURE_TRY(call.amend(change));
  return call.show();
}

Answer<Document> get_fabrics(const Call& call, const State&) {
  Names names;
  for (const Fabric& fabric : call.parts.composer->fabrics()) names.push_back(fabric.name);
  return collection("Fabric", call.path, within(call.path, names));
}

Answer<Document> get_fabric(const Call& call, const State&) {
  PERDURE_ASSIGN(const Fabric* fabric, fabric_of(call));
  const std::string* const trouble = find_in(call.tallies.troubles, fabric->name);
  Document body =
      resource("Fabric", call.path, fabric->name,
               {{"Status", trouble ? status(Health::critical, "UnavailableOffline") : status()},
                {"Endpoints", link_to(call.path / "Endpoints")},
                {"Connections", link_to(call.path / "Connections")},
                {"Oem", extension({{"Driver", fabric->type}, {"Note", trouble ? *trouble : ""}})}});
  if (fabric->type == "liqid" || fabric->type == "simulated") body["FabricType"] = "PCIe";
  return body;
}

Answer<Document> get_endpoints(const Call& call, const State& state) {
  PERDURE_TRY(fabric_of(call));
  const auto blocks =
      blocks_where(state, [&](const Block& block) { return block.fabric == call.ids[0]; });
  return collection("Endpoint", call.path, within(call.path, ids_of(blocks)));
}

Answer<Document> get_endpoint(const Call& call, const State& state) {
  const Block* const block = find_in(state.blocks(), call.ids[1]);
  if (block == nullptr || block->fabric != call.ids[0]) return missing("endpoint", call.ids[1]);
  const bool is_host = block->device.kind == kind::compute;
  Document entity{{"EntityRole", is_host ? "Initiator" : "Target"}};
  for (const auto& [parts, type] :
       {std::pair("Drives", "Drive"), {"Memory", "Memory"}, {"Processors", "Processor"}}) {
    const Names addresses = parts_of(*block, parts);
    if (!addresses.empty())
      entity.update({{"EntityType", type}, {"EntityLink", link_to(addresses[0])}});
  }
  std::set<std::string> connections;
  for (const Block* other : state.blocks_of(block->system)) {
    if ((is_host || other == block) && !chunk_id_of(*other).empty()) {
      connections.insert(uri::fabrics / block->fabric / "Connections" / chunk_id_of(*other));
    }
  }
  return resource(
      "Endpoint", call.path, "Endpoint of " + block->id(),
      {{"Status", status_of_block(*block)},
       {"ConnectedEntities", Document::array({std::move(entity)})},
       {"Links", {{"Connections", links_to({connections.begin(), connections.end()})}}}});
}

}  // namespace

Answer<const Fabric*> fabric_of(const Call& call) {
  for (const Fabric& fabric : call.parts.composer->fabrics()) {
    if (fabric.name == call.ids[0]) return &fabric;
  }
  return missing("fabric", call.ids[0]);
}

std::vector<Route> topology_routes() {
  return {getting(uri::zones, get_zones),
          getting(uri::zones / "*", get_zone),
          getting(uri::chassis, get_enclosures),
          getting(uri::chassis / "*", get_enclosure),
          {"PATCH", uri::chassis / "*", Role::administering, patch_enclosure},
          getting(uri::fabrics, get_fabrics),
          getting(uri::fabrics / "*", get_fabric),
          getting(uri::fabrics / "*/Endpoints", get_endpoints),
          getting(uri::fabrics / "*/Endpoints/*", get_endpoint)};
}

}  // namespace perdure::fabric
