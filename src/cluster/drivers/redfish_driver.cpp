// Another Redfish service's resource blocks.

#include <algorithm>

#include "cluster/drivers/driver_parts.hpp"

namespace perdure::fabric {
namespace {

using namespace http;

std::string kind_of_block(const Document& block) {
  const Names types = texts_at(block, "ResourceBlockType");
  for (const auto& [type, name] : {std::pair("Compute", kind::compute),
                                   {"ComputerSystem", kind::compute},
                                   {"Processor", "accelerator"},
                                   {"Memory", kind::memory},
                                   {"Storage", kind::drive},
                                   {"Network", kind::nic}}) {
    if (std::ranges::count(types, type) > 0) return name;
  }
  return "other";
}

class RedfishDriver final : public BufferingDriver {
 public:
  RedfishDriver(RedfishClient::Options service, bool switches_power, Notes notes)
      : client_(std::move(service)), switches_power_(switches_power), notes_(std::move(notes)) {}

  Result<Inventory> inventory() override {
    PERDURE_TRY(explore());
    if (agent_) return agent_->inventory();
    PERDURE_ASSIGN(const Names uris, client_.members(blocks_uri_));
    std::vector<Document> blocks;
    std::set<std::string> systems;
    for (const std::string& uri : uris) {
      PERDURE_ASSIGN(Document block, client_.get(uri));
      if (!block.contains("CompositionStatus")) continue;
      block["@odata.id"] = uri;
      for (const std::string& system : links_at(block, "Links/ComputerSystems"))
        systems.insert(system);
      blocks.push_back(std::move(block));
    }
    PERDURE_TRY(name_systems(systems));
    Inventory found;
    for (const Document& block : blocks) {
      PERDURE_ASSIGN(found.devices.emplace_back(), device_of(block));
    }
    for (const auto& [id, uri] : chassis_uris_) {
      if (!switches_power_) break;
      const Document chassis = client_.get(uri).value_or(Document());
      found.enclosures.push_back(
          {.id = id,
           .can_switch = !part_at(chassis, "Actions/#Chassis.Reset").is_null(),
           .is_on = text_at(chassis, "PowerState") != "Off"});
    }
    holders_ = holders_in(found.devices);
    return found;
  }

  Status forget(const std::string& device) override {
    PERDURE_TRY(explore());
    return agent_ ? agent_->forget(device) : Status();
  }

 private:
  Status explore() {
    if (agent_ || !blocks_uri_.empty()) return {};
    PERDURE_ASSIGN(const Document root, client_.get("/redfish/v1/"));
    systems_uri_ = text_at(root, "Systems/@odata.id");
    if (root.contains("CompositionService")) {
      PERDURE_ASSIGN(const Document service,
                     client_.get(text_at(root, "CompositionService/@odata.id")));
      blocks_uri_ = text_at(service, "ResourceBlocks/@odata.id");
    } else if (root.contains("Fabrics")) {
      agent_ = make_agent_driver(client_, notes_);
    }
    if (agent_ || !blocks_uri_.empty()) return {};
    return Error{ErrorKind::unsupported, "the service has neither resource blocks nor fabrics"};
  }

  /// A system goes by the name that we gave it, or else by its own, or else by its id.
  Status name_systems(const std::set<std::string>& uris) {
    PERDURE_ASSIGN(auto ours, notes_.read());
    system_uris_.clear();
    for (auto& [uri, name] : ours) {
      if (uris.contains(uri)) system_uris_[name] = uri;
      if (!uris.contains(uri)) PERDURE_TRY(notes_.write({{uri, ""}}));
    }
    for (const std::string& uri : uris) {
      if (ours.contains(uri)) continue;
      const Result<Document> system = client_.get(uri);
      if (!system.is(ErrorKind::not_found)) PERDURE_TRY(system);
      std::string name = text_at(system.value_or(Document()), "Name");
      if (!is_identifier(name) || system_uris_.contains(name))
        name = as_identifier(last_segment(uri));
      while (system_uris_.contains(name)) name += '_';
      system_uris_[name] = uri;
      // Another system of the same name must not take its place later.
      PERDURE_TRY(notes_.write({{uri, name}}));
    }
    return {};
  }

  Result<Device> device_of(const Document& block) {
    const std::string uri = text_at(block, "@odata.id");
    Device device{.id = as_identifier(last_segment(uri)), .kind = kind_of_block(block)};
    block_uris_[device.id] = uri;
    for (const std::string& zone : links_at(block, "Links/Zones"))
      device.zones.push_back(last_segment(zone));
    for (const std::string& chassis : links_at(block, "Links/Chassis")) {
      device.enclosure = last_segment(chassis);
      chassis_uris_[device.enclosure] = chassis;
    }
    const Names systems = links_at(block, "Links/ComputerSystems");
    for (const auto& [name, system] : system_uris_) {
      if (!systems.empty() && system == systems.front()) device.holder = name;
    }
    const std::string state = text_at(block, "CompositionStatus/CompositionState");
    device.health = state == "Failed" ? Health::critical : health_in(block);
    device.is_changing = state == "Composing";
    device.is_offered = !device.holder.empty() ||
                        (state == "Unused" && !flag_at(block, "CompositionStatus/Reserved"));
    PERDURE_TRY(describe(device, block));
    return device;
  }

  /// From the first of its processors, modules or drives.
  Status describe(Device& device, const Document& block) {
    if (const Document& ours = part_at(block, "Oem/Perdure"); ours.is_object()) {
      device.kind = text_at(ours, "Kind");
      device.model = text_at(ours, "Model");
      device.domain = text_at(ours, "FailureDomain");
      device.units = static_cast<std::uint32_t>(count_at(ours, "Units"));
      device.cores = static_cast<std::uint32_t>(count_at(ours, "Cores"));
      device.bytes = count_at(ours, "Bytes");
      device.watts = number_at(ours, "Watts");
      for (const auto& [key, value] : fields_at(ours, "Labels"))
        device.labels[key] = text_at(value, "");
      return {};
    }
    for (const char* const type : {"Processors", "Memory", "Drives"}) {
      const Names uris = links_at(block, type);
      if (uris.empty()) continue;
      if (!parts_.contains(uris[0])) {
        const Result<Document> read = client_.get(uris[0]);
        if (!read.is(ErrorKind::not_found)) PERDURE_TRY(read);
        parts_[uris[0]] = read.value_or(Document());
      }
      const Document& part = parts_[uris[0]];
      const std::string processor = text_at(part, "ProcessorType");
      if (device.kind == "accelerator" && processor == "GPU") device.kind = kind::gpu;
      if (device.kind == "accelerator" && processor == "FPGA") device.kind = kind::fpga;
      device.model = text_at(part, "Model");
      device.units = static_cast<std::uint32_t>(uris.size());
      device.cores = static_cast<std::uint32_t>(count_at(part, "TotalCores"));
      device.bytes = count_at(part, "CapacityMiB") * mib + count_at(part, "CapacityBytes");
      device.watts = number_at(part, "TDPWatts") * device.units;
      break;
    }
    return {};
  }

  Status carry_out(const std::vector<Change>& changes) override {
    if (holders_.empty() && !agent_) PERDURE_TRY(inventory());
    if (agent_) {
      for (const Change& change : changes) PERDURE_TRY(agent_->stage(change));
      return agent_->commit();
    }
    PERDURE_ASSIGN(const Holders after, holders_after(holders_, changes));
    std::map<std::string, Names> gained;
    std::map<std::string, Names> lost;
    for (const Change& change : changes) {
      if (change.action == Change::Action::attach) gained[change.object].push_back(change.subject);
      if (change.action == Change::Action::detach) lost[change.object].push_back(change.subject);
      if (change.action > Change::Action::detach) PERDURE_TRY(switch_power(change));
    }
    for (const auto& entry : lost) {
      const std::string& system = entry.first;
      const auto held = std::ranges::count(holders_, system, &Holders::value_type::second);
      const bool is_emptied = std::cmp_equal(held, entry.second.size());
      if (is_emptied && !gained.contains(system)) {
        PERDURE_TRY(decompose(system));
        continue;
      }
      // A service may refuse to take a system's last block.
      if (is_emptied) PERDURE_TRY(change_blocks(system, "Add", gained.extract(system).mapped()));
      PERDURE_TRY(change_blocks(system, "Remove", entry.second));
    }
    for (const auto& [system, ids] : gained) {
      PERDURE_TRY(system_uris_.contains(system) ? change_blocks(system, "Add", ids)
                                                : compose(system, ids));
    }
    holders_ = after;
    return {};
  }

  Status compose(const std::string& system, const Names& ids) {
    Document links = Document::array();
    for (const std::string& id : ids) links.push_back(link_to(block_uris_.at(id)));
    PERDURE_ASSIGN(const Resource made,
                   client_.send("POST", systems_uri_,
                                {{"Name", system}, {"Links", {{"ResourceBlocks", links}}}}));
    system_uris_[system] = made.location.empty() ? text_at(made.body, "@odata.id") : made.location;
    return notes_.write({{system_uris_[system], system}});
  }

  Status decompose(const std::string& system) {
    PERDURE_TRY(client_.send("DELETE", system_uris_.at(system)));
    return notes_.write({{system_uris_.extract(system).mapped(), ""}});
  }

  Status change_blocks(const std::string& system, std::string_view verb, const Names& ids) {
    const std::string action =
        fmt::format("{}/Actions/ComputerSystem.{}ResourceBlock", system_uris_.at(system), verb);
    for (const std::string& id : ids) {
      PERDURE_TRY(client_.send("POST", action, {{"ResourceBlock", link_to(block_uris_.at(id))}}));
    }
    return {};
  }

  Status switch_power(const Change& change) {
    if (change.action == Change::Action::reroute || !chassis_uris_.contains(change.subject)) {
      return make_error(ErrorKind::unsupported, "the service can't switch {}", change.subject);
    }
    const char* const type = change.action == Change::Action::power_on ? "On" : "GracefulShutdown";
    return status_of(client_.send("POST", chassis_uris_[change.subject] + "/Actions/Chassis.Reset",
                                  {{"ResetType", type}}));
  }

  RedfishClient client_;
  const bool switches_power_;
  const Notes notes_;
  std::unique_ptr<Driver> agent_;
  std::string blocks_uri_;
  std::string systems_uri_;
  std::map<std::string, std::string> block_uris_;
  std::map<std::string, std::string> system_uris_;
  std::map<std::string, std::string> chassis_uris_;
  std::map<std::string, Document> parts_;
  Holders holders_;
};

}  // namespace

MadeDriver make_redfish_driver(DriverOptions& options, Notes notes) {
  RedfishClient::Options service = options.service();
  const bool switches_power = options.flag("power");
  PERDURE_TRY(options.check());
  return std::make_unique<RedfishDriver>(std::move(service), switches_power, std::move(notes));
}

}  // namespace perdure::fabric
