#include "cluster/redfish/views.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace perdure::fabric {
namespace {

constexpr std::uint32_t most_parts_shown = 256;

bool has_processors(const Device& device) {
  return device.kind == kind::compute || device.kind == kind::gpu || device.kind == kind::fpga ||
         device.kind == "accelerator";
}

const char* block_type(const Device& device) {
  if (device.kind == kind::compute) return "Compute";
  if (has_processors(device)) return "Processor";
  if (device.kind == kind::memory) return "Memory";
  if (device.kind == kind::drive) return "Storage";
  return device.kind == kind::nic ? "Network" : "Expansion";
}

Document block_extension(const Block& block) {
  const Device device = block.labelled();
  const char* const service = block.duty == Duty::active     ? "Active"
                              : block.duty == Duty::draining ? "Draining"
                              : block.drain.retires          ? "Retired"
                                                             : "Drained";
  return extension({{"Kind", device.kind},
                    {"Model", device.model},
                    {"Labels", device.labels},
                    {"FailureDomain", device.domain},
                    {"Units", device.units},
                    {"Cores", device.cores},
                    {"Bytes", device.bytes},
                    {"Watts", device.watts},
                    {"Paths", device.paths},
                    {"Path", device.path},
                    {"Service", service},
                    {"Note", block.note}});
}

Document system_extension(const System& system) {
  const Profile& profile = system.profile;
  Document rules = Document::array();
  for (const Rule& rule : profile.rules) {
    rules.push_back({{"Kind", rule.kind},
                     {"Min", rule.least},
                     {"Max", rule.most},
                     {"Metric", rule.metric},
                     {"GrowAbove", rule.grow_above},
                     {"ShrinkBelow", rule.shrink_below},
                     {"HoldSeconds", to_seconds(rule.hold)}});
  }
  Document jobs = Document::array();
  for (const auto& [id, job] : system.jobs)
    jobs.push_back({{"Name", job.name}, {"Host", job.host}});
  constexpr std::array spreads{"Any", "Together", "Apart"};
  return extension({{"Owner", system.owner},
                    {"Managed", !system.is_found()},
                    {"Stack", profile.stack},
                    {"Occupant", profile.occupant},
                    {"FailureDomains", spreads.at(static_cast<std::size_t>(profile.spread))},
                    {"ApartFrom", profile.apart_from},
                    {"FarLocal", profile.far_local},
                    {"Rules", std::move(rules)},
                    {"Jobs", std::move(jobs)}});
}

}  // namespace

Health health_of(const Block& block) {
  return block.has_failed() ? Health::critical : block.device.health;
}

Health health_of(const std::vector<const Block*>& blocks) {
  Health worst = blocks.empty() ? Health::critical : Health::ok;
  for (const Block* block : blocks) worst = std::max(worst, health_of(*block));
  return worst;
}

Document status_of_block(const Block& block) {
  return status(health_of(block), block.is_absent                ? "Absent"
                                  : block.duty == Duty::draining ? "Deferring"
                                  : block.duty == Duty::drained  ? "Disabled"
                                                                 : "Enabled");
}

const char* composition_state(const State& state, const Block& block) {
  if (state.is_claimed(block.id())) return "Composing";
  if (!block.system.empty()) return "Composed";
  if (block.has_failed()) return "Failed";
  return block.is_usable() ? "Unused" : "Unavailable";
}

bool is_free(const State& state, const Block& block) { return state.stock().is_free(block.id()); }

std::string client_of(const State& state, const Block& block) {
  if (const System* system = find_in(state.systems(), block.system)) return system->owner;
  if (const Reservation* one = find_in(state.reservations(), block.reservation)) return one->client;
  const Chunk* const chunk = find_in(state.chunks(), block.chunk);
  return chunk ? chunk->client : block.reserved_by;
}

Names parts_of(const Block& block, std::string_view type) {
  const Device& device = block.device;
  std::uint32_t count = 0;
  if (type == "Processors" && has_processors(device)) count = device.units;
  if (type == "Drives" && device.kind == kind::drive) count = device.units;
  if (type == "Memory" && device.kind == kind::memory) count = device.units;
  if (type == "Memory" && device.kind == kind::compute && device.bytes > 0) count = 1;
  Names addresses;
  for (std::uint32_t number = 1; number <= std::min(count, most_parts_shown); ++number) {
    addresses.push_back(uri::blocks / block.id() / type / std::to_string(number));
  }
  return addresses;
}

Names ids_of(const std::vector<const Block*>& blocks) {
  Names ids;
  for (const Block* block : blocks) ids.push_back(block->id());
  return ids;
}

Document block_body(const State& state, const Block& block) {
  const std::string address = uri::blocks / block.id();
  const std::string client = client_of(state, block);
  const Names systems = block.system.empty() ? Names() : Names{uri::systems / block.system};
  const char* const pool = block.system.empty() ? (block.is_usable() ? "Free" : "Unassigned")
                                                : (client.empty() ? "Unassigned" : "Active");
  Document body = resource("ResourceBlock", address,
                           block.device.model.empty() ? block.device.kind : block.device.model,
                           {{"ResourceBlockType", Document::array({block_type(block.device)})},
                            {"Status", status_of_block(block)},
                            {"CompositionStatus",
                             {{"CompositionState", composition_state(state, block)},
                              {"Reserved", block.is_kept()},
                              {"SharingCapable", false},
                              {"MaxCompositions", 1},
                              {"NumberOfCompositions", systems.size()}}},
                            {"Pool", pool},
                            {"Client", client.empty() ? Document() : Document(client)},
                            {"Links",
                             {{"ComputerSystems", links_to(systems)},
                              {"Chassis", links_to({uri::chassis / block.device.enclosure})},
                              {"Zones", links_to(within(uri::zones, block.device.zones))}}},
                            {"Actions", {{"Oem", own_actions(address, {"Drain", "Undrain"})}}},
                            {"Oem", block_extension(block)}});
  for (const char* const type : {"Processors", "Memory", "Drives"}) {
    if (const Names parts = parts_of(block, type); !parts.empty()) body[type] = links_to(parts);
  }
  return body;
}

Document system_body(const System& system, const std::vector<const Block*>& blocks) {
  const std::string address = uri::systems / system.id;
  std::uint64_t processors = 0;
  std::uint64_t cores = 0;
  std::uint64_t bytes = 0;
  for (const Block* block : blocks) {
    const Device& device = block->device;
    if (device.kind == kind::memory) bytes += device.bytes * device.units;
    if (device.kind != kind::compute) continue;
    processors += device.units;
    cores += std::uint64_t{device.cores} * device.units;
    bytes += device.bytes;
  }
  Document actions{{"Oem", own_actions(address, {"Attend", "Import", "Inspect", "ReportUse"})}};
  for (const std::string name :
       {"ComputerSystem.AddResourceBlock", "ComputerSystem.RemoveResourceBlock"}) {
    actions['#' + name]["target"] = address / "Actions" / name;
  }
  const std::string& description = system.profile.description;
  return resource("ComputerSystem", address, system.profile.name,
                  {{"Description", description.empty() ? Document() : Document(description)},
                   {"SystemType", "Composed"},
                   {"Status", status(health_of(blocks))},
                   {"Composition", {{"UseCases", Document::array({"ExpandableSystem"})}}},
                   {"ProcessorSummary", {{"Count", processors}, {"CoreCount", cores}}},
                   {"MemorySummary", {{"TotalSystemMemoryGiB", static_cast<double>(bytes) / gib}}},
                   {"Processors", link_to(address / "Processors")},
                   {"Memory", link_to(address / "Memory")},
                   {"Links",
                    {{"ResourceBlocks", links_to(within(uri::blocks, ids_of(blocks)))},
                     {"ManagedBy", links_to({uri::manager})}}},
                   {"Actions", std::move(actions)},
                   {"Oem", system_extension(system)}});
}

Document composition_capabilities() {
  const auto capability = [](const char* object, const char* use) -> Document {
    return {{"CapabilitiesObject", link_to(uri::systems / object)},
            {"UseCase", use},
            {"Links", {{"TargetCollection", link_to(uri::systems)}}}};
  };
  return {{"@odata.type", "#CollectionCapabilities.v1_4_1.CollectionCapabilities"},
          {"Capabilities",
           {capability("Capabilities", "ComputerSystemComposition"),
            capability("ConstrainedCapabilities", "ComputerSystemConstrainedComposition")}}};
}

std::string chunk_id_of(const Block& block) {
  if (!block.chunk.empty()) return block.chunk;
  return block.device.kind == kind::memory && !block.system.empty() ? block.id() : "";
}

}  // namespace perdure::fabric
