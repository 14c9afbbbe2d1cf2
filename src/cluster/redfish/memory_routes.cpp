// Memory chunks and connections, which are another view of blocks of memory and their systems.

#include <algorithm>

#include "cluster/fabric/amendments.hpp"
#include "cluster/http/secrets.hpp"
#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/views.hpp"

namespace perdure::fabric {
namespace {

using Blocks = std::vector<const Block*>;

Blocks blocks_of_chunk(const State& state, const std::string& id) {
  const Block* const single = find_in(state.blocks(), id);
  return single && chunk_id_of(*single) == id ? Blocks{single} : state.blocks_in_chunk(id);
}

Blocks connected_blocks(const State& state, const std::string& fabric, const std::string& id) {
  Blocks blocks = blocks_of_chunk(state, id);
  std::erase_if(blocks,
                [&](const Block* one) { return one->system.empty() || one->fabric != fabric; });
  return blocks;
}

/// "" if there is none.
std::string chunk_address(const State& state, const std::string& id) {
  const Chunk* const chunk = find_in(state.chunks(), id);
  const Blocks blocks = blocks_of_chunk(state, id);
  if (chunk == nullptr && blocks.empty()) return "";
  return uri::chassis / (chunk ? chunk->enclosure : blocks[0]->device.enclosure) /
         "MemoryDomains/1/MemoryChunks" / id;
}

Answer<> check_domain(const Call& call, const State& state) {
  for (const auto& [id, block] : state.blocks()) {
    if (block.device.enclosure == call.ids[0] && block.device.kind == kind::memory) return {};
  }
  return missing("resource", call.path);
}

Answer<Document> get_domains(const Call& call, const State& state) {
  PERDURE_TRY(check_domain(call, state));
  return collection("MemoryDomain", call.path, {call.path / "1"});
}

Answer<Document> get_domain(const Call& call, const State& state) {
  PERDURE_TRY(check_domain(call, state));
  return resource(
      "MemoryDomain", call.path, "Pooled memory",
      {{"AllowsMemoryChunkCreation", true}, {"MemoryChunks", link_to(call.path / "MemoryChunks")}});
}

Answer<Document> get_chunks(const Call& call, const State& state) {
  PERDURE_TRY(check_domain(call, state));
  Names addresses;
  const auto consider = [&](const std::string& id) {
    if (chunk_address(state, id) == call.path / id) addresses.push_back(call.path / id);
  };
  for (const auto& [id, chunk] : state.chunks()) consider(id);
  for (const auto& [id, block] : state.blocks()) {
    if (chunk_id_of(block) == id) consider(id);
  }
  return collection("MemoryChunks", call.path, addresses);
}

Document chunk_body(const State& state, const std::string& id) {
  const Blocks blocks = blocks_of_chunk(state, id);
  const Chunk* const chunk = find_in(state.chunks(), id);
  std::uint64_t bytes = 0;
  Names endpoints;
  for (const Block* block : blocks) {
    bytes += block->device.bytes * block->device.units;
    endpoints.push_back(uri::fabrics / block->fabric / "Endpoints" / block->id());
  }
  return resource("MemoryChunks", chunk_address(state, id), chunk ? chunk->name : id,
                  {{"AddressRangeType", "Volatile"},
                   {"MemoryChunkSizeMiB", bytes / mib},
                   {"Status", status(health_of(blocks))},
                   {"Links", {{"Endpoints", links_to(endpoints)}}}});
}

Answer<Document> get_chunk(const Call& call, const State& state) {
  if (chunk_address(state, call.ids[1]) != call.path) return missing("memory chunk", call.ids[1]);
  return chunk_body(state, call.ids[1]);
}

Answer<Response> post_chunk(Call& call) {
  Fields fields(call.body);
  fields.choice("AddressRangeType", {"Volatile"});
  const std::uint64_t bytes =
      fields.count(fields.required("MemoryChunkSizeMiB"), 1, 1, UINT32_MAX) * mib;
  const Chunk chunk{http::random_token(6), fields.text("Name", "Memory chunk"), call.user.name,
                    call.ids[0]};
  PERDURE_TRY(fields.verdict());
  const auto make = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_TRY(check_domain(call, state));
    return make_chunk(state, edit, chunk, bytes, call.parts.accounts->quota_of(chunk.client));
  };
  PERDURE_TRY(call.amend(make));
  call.subject = chunk.id;
  return resource_response(
      201, call.parts.composer->read([&](auto& state) { return chunk_body(state, chunk.id); }));
}

Answer<const Chunk*> own_chunk(const Call& call, const State& state, const std::string& id) {
  const Chunk* const chunk = find_in(state.chunks(), id);
  if (chunk == nullptr)
    return Refusal(reason::in_use, "the chunk is part of a system, and goes with its connection");
  if (call.user.client().may_change(chunk->client)) return chunk;
  return Refusal(reason::forbidden, "the chunk belongs to " + chunk->client);
}

Answer<Response> delete_chunk(Call& call) {
  const auto remove = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_TRY(get_chunk(call, state));
    PERDURE_ASSIGN(const Chunk* chunk, own_chunk(call, state, call.ids[1]));
    return remove_chunk(state, edit, *chunk);
  };
  PERDURE_TRY(call.amend(remove));
  return Response{204};
}

Answer<Document> get_connections(const Call& call, const State& state) {
  PERDURE_TRY(fabric_of(call));
  std::set<std::string> ids;
  for (const auto& [id, block] : state.blocks()) {
    if (block.fabric == call.ids[0] && !block.system.empty()) ids.insert(chunk_id_of(block));
  }
  ids.erase("");
  return collection("Connection", call.path, within(call.path, {ids.begin(), ids.end()}));
}

Answer<Document> connection_body(const State& state, const std::string& fabric,
                                 const std::string& id) {
  const Blocks blocks = connected_blocks(state, fabric, id);
  if (blocks.empty()) return missing("connection", id);
  Blocks hosts = state.blocks_of(blocks[0]->system);
  std::erase_if(hosts, [](const Block* one) { return one->device.kind != kind::compute; });
  const std::string endpoints = uri::fabrics / fabric / "Endpoints";
  const Document info{{"AccessCapabilities", {"Read", "Write"}},
                      {"MemoryChunk", link_to(chunk_address(state, id))}};
  return resource("Connection", uri::fabrics / fabric / "Connections" / id,
                  "Memory of " + blocks[0]->system,
                  {{"ConnectionType", "Memory"},
                   {"Status", status(health_of(blocks))},
                   {"MemoryChunkInfo", Document::array({info})},
                   {"Links",
                    {{"InitiatorEndpoints", links_to(within(endpoints, ids_of(hosts)))},
                     {"TargetEndpoints", links_to(within(endpoints, ids_of(blocks)))}}}});
}

Answer<Document> get_connection(const Call& call, const State& state) {
  return connection_body(state, call.ids[0], call.ids[1]);
}

Answer<Response> post_connection(Call& call) {
  PERDURE_TRY(fabric_of(call));
  Fields fields(call.body);
  fields.choice("ConnectionType", {"Memory"});
  std::vector<Fields> chunks = fields.objects(fields.required("MemoryChunkInfo"));
  Fields links = fields.object(fields.required("Links"));
  std::vector<Fields> hosts = links.objects(links.required("InitiatorEndpoints"));
  if (chunks.size() != 1) fields.refuse("MemoryChunkInfo", "takes one chunk");
  if (hosts.size() != 1) links.refuse("InitiatorEndpoints", "takes one endpoint");
  PERDURE_TRY(fields.verdict());
  const Names access = chunks[0].texts("AccessCapabilities");
  if (!access.empty() && std::ranges::count(access, "Write") == 0)
    chunks[0].refuse("AccessCapabilities", "must allow writing");
  const std::string address = chunks[0].object(chunks[0].required("MemoryChunk")).text("@odata.id");
  const std::string id = call.subject = http::last_segment(address);
  const std::string host_id = hosts[0].member_of(uri::fabrics / call.ids[0] / "Endpoints");

  const auto draft = [&](const State& state) -> Answer<std::vector<Order>> {
    const Block* const host = find_in(state.blocks(), host_id);
    if (address.empty() || chunk_address(state, id) != address ||
        blocks_of_chunk(state, id).empty()) {
      chunks[0].refuse("MemoryChunk", "is no memory chunk");
    }
    if (!host || host->device.kind != kind::compute || host->fabric != call.ids[0]) {
      links.refuse("InitiatorEndpoints", "has no initiator of this fabric");
    }
    PERDURE_TRY(fields.verdict());
    PERDURE_TRY(own_chunk(call, state, id));
    Order order{Order::Action::change, host->system, {}, ids_of(state.blocks_in_chunk(id))};
    order.chunk = id;
    if (host->system.empty()) {
      order.action = Order::Action::create;
      order.profile = {.name = host_id, .is_implicit = true};
      order.named.push_back(host_id);
    }
    return std::vector{order};
  };
  PERDURE_TRY(call.submit(draft));
  PERDURE_ASSIGN(Document body, call.parts.composer->read([&](auto& state) {
    return connection_body(state, call.ids[0], id);
  }));
  return resource_response(201, std::move(body));
}

Answer<Response> delete_connection(Call& call) {
  const auto draft = [&](const State& state) -> Answer<std::vector<Order>> {
    const Blocks blocks = connected_blocks(state, call.ids[0], call.ids[1]);
    if (blocks.empty()) return missing("connection", call.ids[1]);
    const System& system = state.systems().at(blocks[0]->system);
    const std::size_t left = state.blocks_of(system.id).size() - blocks.size();
    if (left == 0 || (left == 1 && system.profile.is_implicit)) {
      return std::vector{Order{.action = Order::Action::destroy, .system = system.id}};
    }
    return std::vector{
        Order{.action = Order::Action::change, .system = system.id, .removed = ids_of(blocks)}};
  };
  PERDURE_TRY(call.submit(draft));
  return Response{204};
}

}  // namespace

std::vector<Route> memory_routes() {
  const std::string chunks = uri::chassis / "*/MemoryDomains/1/MemoryChunks";
  const std::string connections = uri::fabrics / "*/Connections";
  return {getting(uri::chassis / "*/MemoryDomains", get_domains),
          getting(uri::chassis / "*/MemoryDomains/1", get_domain),
          getting(chunks, get_chunks),
          {"POST", chunks, Role::operating, post_chunk},
          getting(chunks / "*", get_chunk),
          {"DELETE", chunks / "*", Role::operating, delete_chunk},
          getting(connections, get_connections),
          {"POST", connections, Role::operating, post_connection, Route::Pace::slow},
          getting(connections / "*", get_connection),
          {"DELETE", connections / "*", Role::operating, delete_connection, Route::Pace::slow}};
}

}  // namespace perdure::fabric
