// A fabric agent, such as Sunfish's. It has no blocks, so each initiator is offered as a host and
// each memory chunk behind a target as memory, and a system is a host with its connections.

#include <algorithm>

#include "cluster/drivers/driver_parts.hpp"

namespace perdure::fabric {
namespace {

using namespace http;

class AgentDriver final : public BufferingDriver {
 public:
  AgentDriver(RedfishClient& client, Notes notes) : client_(client), notes_(std::move(notes)) {}

  Result<Inventory> inventory() override {
    ends_.clear();
    links_.clear();
    absent_hosts_.clear();
    PERDURE_ASSIGN(const Names fabrics, client_.members("/redfish/v1/Fabrics"));
    for (const std::string& uri : fabrics) PERDURE_TRY(read_fabric(uri));
    PERDURE_ASSIGN(const Holders noted, notes_.read());
    for (auto& [id, end] : ends_) {
      if (const std::string* holder = find_in(noted, id)) end.device.holder = *holder;
    }
    for (const Link& link : links_) {
      // What is connected to something that we don't know of is in use all the same.
      std::string holder = "connection-" + as_identifier(last_segment(link.uri));
      if (noted.contains(link.host) && !ends_.contains(link.host)) {
        holder = noted.at(link.host);
        absent_hosts_[link.initiator] = holder;
      }
      for (auto& [id, end] : ends_) {
        if (end.device.kind != kind::compute || end.endpoint != link.initiator) continue;
        if (end.device.holder.empty()) end.device.holder = "host-" + id;
        holder = end.device.holder;
      }
      for (auto& [id, end] : ends_) {
        if (std::ranges::count(link.chunks, end.chunk) > 0) end.device.holder = holder;
      }
    }
    Inventory found;
    for (const auto& [id, end] : ends_) found.devices.push_back(end.device);
    return found;
  }

  /// A host's memory stays in its system, for the next host.
  Status forget(const std::string& device) override {
    PERDURE_TRY(inventory());
    PERDURE_ASSIGN(const Holders noted, notes_.read());
    if (!noted.contains(device)) return {};
    for (const Link& link : links_) {
      if (link.host != device) continue;
      Holders kept;
      for (const auto& [id, end] : ends_) {
        if (std::ranges::count(link.chunks, end.chunk) > 0) kept[id] = noted.at(device);
      }
      PERDURE_TRY(notes_.write(kept));
      PERDURE_TRY(client_.send("DELETE", link.uri));
    }
    return notes_.write({{device, ""}});
  }

 private:
  struct End {
    Device device;
    std::string endpoint;
    std::string connections;  ///< Its fabric's collection.
    std::string chunk;
  };
  struct Link {
    std::string uri;
    std::string initiator;
    Names chunks;
    std::string host;  ///< The initiator's id as a device, even if it is gone.
  };

  Status read_fabric(const std::string& uri) {
    PERDURE_ASSIGN(const Document fabric, client_.get(uri));
    const std::string connections = text_at(fabric, "Connections/@odata.id");
    if (connections.empty()) return {};
    PERDURE_ASSIGN(const Names endpoints, client_.members(text_at(fabric, "Endpoints/@odata.id")));
    for (const std::string& endpoint : endpoints) {
      PERDURE_TRY(read_endpoint(last_segment(uri), {{}, endpoint, connections}));
    }
    PERDURE_ASSIGN(const Names members, client_.members(connections));
    for (const std::string& member : members) {
      PERDURE_ASSIGN(const Document connection, client_.get(member));
      const Names initiators = links_at(connection, "Links/InitiatorEndpoints");
      Link& link = links_.emplace_back(Link{member, initiators.empty() ? "" : initiators[0]});
      link.host = as_identifier(last_segment(uri) + '-' + last_segment(link.initiator));
      for (const Document& info : items_at(connection, "MemoryChunkInfo")) {
        link.chunks.push_back(text_at(info, "MemoryChunk/@odata.id"));
      }
    }
    return {};
  }

  Status read_endpoint(const std::string& fabric, End end) {
    PERDURE_ASSIGN(const Document endpoint, client_.get(end.endpoint));
    const std::string name = as_identifier(fabric + '-' + last_segment(end.endpoint));
    end.device = {.id = name, .enclosure = name, .health = health_in(endpoint)};
    for (const std::string& zone : links_at(endpoint, "Links/Zones")) {
      end.device.zones.push_back(fabric + '-' + last_segment(zone));
    }
    if (end.device.zones.empty()) end.device.zones = {fabric};
    for (const Document& entity : items_at(endpoint, "ConnectedEntities")) {
      End one = end;
      if (text_at(entity, "EntityRole") == "Initiator") {
        one.device.kind = kind::compute;
      } else if (text_at(entity, "EntityType") == "MemoryChunk") {
        one.chunk = text_at(entity, "EntityLink/@odata.id");
        const Result<Document> chunk = client_.get(one.chunk);
        if (chunk.is(ErrorKind::not_found)) continue;
        PERDURE_TRY(chunk);
        one.device.id += '-' + as_identifier(last_segment(one.chunk));
        one.device.kind = kind::memory;
        one.device.bytes = count_at(*chunk, "MemoryChunkSizeMiB") * mib;
        one.device.health = std::max(one.device.health, health_in(*chunk));
      }
      if (!one.device.kind.empty()) ends_[one.device.id] = one;
    }
    return {};
  }

  Status carry_out(const std::vector<Change>& changes) override {
    PERDURE_ASSIGN(const Inventory before, inventory());
    PERDURE_ASSIGN(const Holders after, holders_after(holders_in(before.devices), changes));
    std::set<std::string> systems;
    for (const Change& change : changes) {
      if (change.action > Change::Action::detach) {
        return make_error(ErrorKind::unsupported, "the agent can't switch {}", change.subject);
      }
      systems.insert(change.object);
    }
    // For each chunk that these systems have or will have: the initiator that is to reach it.
    std::map<std::string, std::string> wanted;
    Holders noted;
    for (const auto& [id, end] : ends_) {
      if (!systems.contains(after.at(id)) && !systems.contains(end.device.holder)) continue;
      if (end.chunk.empty()) {
        noted[id] = after.at(id);
      } else {
        PERDURE_ASSIGN(wanted[end.chunk], initiator_of(after.at(id), after));
        noted[id] = wanted[end.chunk].empty() ? after.at(id) : "";
      }
    }
    for (const Link& link : links_) {
      const auto is_wrong = [&](const std::string& chunk) {
        return wanted.contains(chunk) && wanted.at(chunk) != link.initiator;
      };
      if (std::ranges::any_of(link.chunks, is_wrong)) {
        PERDURE_TRY(client_.send("DELETE", link.uri));
      } else {
        for (const std::string& chunk : link.chunks) wanted.erase(chunk);
      }
    }
    PERDURE_TRY(notes_.write(noted));
    for (const auto& [id, end] : ends_) {
      const std::string* const initiator = find_in(wanted, end.chunk);
      if (initiator && !initiator->empty()) PERDURE_TRY(connect(end, *initiator));
    }
    return {};
  }

  /// None for a system without a host, such as one that waits for a spare.
  Result<std::string> initiator_of(const std::string& system, const Holders& holders) const {
    if (system.empty()) return std::string();
    Names found;
    for (const auto& [id, end] : ends_) {
      if (end.chunk.empty() && holders.at(id) == system) found.push_back(end.endpoint);
    }
    for (const auto& [endpoint, holder] : absent_hosts_) {
      if (holder == system) found.push_back(endpoint);
    }
    if (found.size() <= 1) return found.empty() ? std::string() : found[0];
    return make_error(ErrorKind::invalid_argument,
                      "to have memory, system {} needs exactly one compute block", system);
  }

  Status connect(const End& end, const std::string& initiator) {
    const auto only = [](Document item) { return Document::array({std::move(item)}); };
    const Document info{{"AccessCapabilities", {"Read", "Write"}},
                        {"MemoryChunk", link_to(end.chunk)}};
    return status_of(client_.send("POST", end.connections,
                                  {{"ConnectionType", "Memory"},
                                   {"MemoryChunkInfo", only(info)},
                                   {"Links",
                                    {{"InitiatorEndpoints", only(link_to(initiator))},
                                     {"TargetEndpoints", only(link_to(end.endpoint))}}}}));
  }

  RedfishClient& client_;
  /// The holders that the agent knows nothing of: of each host, and of memory that has no host.
  const Notes notes_;
  std::map<std::string, End> ends_;
  std::vector<Link> links_;
  Holders absent_hosts_;  ///< By endpoint: those that are unplugged, but still have connections.
};

}  // namespace

std::unique_ptr<Driver> make_agent_driver(RedfishClient& client, Notes notes) {
  return std::make_unique<AgentDriver>(client, std::move(notes));
}

}  // namespace perdure::fabric
