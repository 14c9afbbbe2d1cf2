// Composed systems, and the jobs on them.

#include <algorithm>

#include "cluster/fabric/amendments.hpp"
#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/system_request.hpp"
#include "cluster/redfish/views.hpp"

namespace perdure::fabric {
namespace {

using Orders = Answer<std::vector<Order>>;

Answer<const System*> system_of(const Call& call, const State& state) {
  return look_up(state.systems(), "system", call.ids[0]);
}

Answer<Document> get_systems(const Call& call, const State& state) {
  Document body =
      collection("ComputerSystem", call.path, within(call.path, keys_of(state.systems())));
  body["@Redfish.CollectionCapabilities"] = composition_capabilities();
  return body;
}

Answer<Document> get_capabilities(const Call& call, const State&) {
  Document fields{{"Name@Redfish.OptionalOnCreate", true},
                  {"Name@Redfish.SetOnlyOnCreate", true},
                  {"Description@Redfish.OptionalOnCreate", true},
                  {"Description@Redfish.UpdatableAfterCreate", true}};
  if (call.path.ends_with("/Capabilities")) {
    fields["Links@Redfish.RequiredOnCreate"] = true;
    fields["Links"] = {{"ResourceBlocks@Redfish.RequiredOnCreate", true},
                       {"ResourceBlocks@Redfish.UpdatableAfterCreate", true}};
  } else {
    for (const std::string key :
         {"Processors", "Memory", "Storage", "SimpleStorage", "NetworkInterfaces"}) {
      fields[key + "@Redfish.OptionalOnCreate"] = true;
    }
  }
  return resource("ComputerSystem", call.path, "What a request for a system may have", fields);
}

Answer<Document> get_system(const Call& call, const State& state) {
  PERDURE_ASSIGN(const System* system, system_of(call, state));
  return system_body(*system, state.blocks_of(system->id));
}

Answer<Document> get_system_parts(const Call& call, const State& state) {
  PERDURE_TRY(system_of(call, state));
  const std::string type = http::last_segment(call.path);
  Names parts;
  for (const Block* block : state.blocks_of(call.ids[0])) {
    std::ranges::move(parts_of(*block, type), std::back_inserter(parts));
  }
  return collection(type == "Memory" ? type : "Processor", call.path, parts);
}

Answer<Response> post_system(Call& call) {
  Fields fields(call.body);
  Terms terms;
  const Order order = read_system_request(fields, call.parts.options.advisor, terms.patience);
  PERDURE_TRY(fields.verdict());
  PERDURE_ASSIGN(const Plan plan,
                 call.submit([&](const State&) -> Orders { return std::vector{order}; }, terms));
  call.subject = plan.steps[0].system.id;
  Document body = call.parts.composer->read([&](const State& state) {
    return system_body(plan.steps[0].system, state.blocks_of(call.subject));
  });
  body["@Message.ExtendedInfo"] = fields.warnings();
  return resource_response(201, std::move(body));
}

Answer<Response> delete_system(Call& call) {
  const Order order{.action = Order::Action::destroy, .system = call.ids[0]};
  PERDURE_TRY(call.submit([&](const State&) -> Orders { return std::vector{order}; }));
  return Response{204};
}

/// In a PATCH, {} keeps the element in its place, null removes it, and so does leaving it out.
void patch_blocks(std::vector<Fields> links, const Names& before, Order& order) {
  Names after;
  for (std::size_t index = 0; index < links.size(); ++index) {
    if (!links[index].document().empty()) {
      after.push_back(links[index].member_of(uri::blocks));
    } else if (!links[index].document().is_null() && index < before.size()) {
      after.push_back(before[index]);
    }
  }
  const std::set<std::string> kept(after.begin(), after.end());
  std::ranges::set_difference(kept, before, std::back_inserter(order.named));
  std::ranges::set_difference(before, kept, std::back_inserter(order.removed));
}

Answer<Response> patch_system(Call& call) {
  const auto draft = [&](const State& state) -> Orders {
    PERDURE_ASSIGN(const System* system, system_of(call, state));
    Order order{.action = Order::Action::change, .system = system->id, .profile = system->profile};
    Fields fields(call.body);
    Fields links = fields.object("Links");
    Fields own = fields.own();
    order.profile->description = fields.text("Description", system->profile.description);
    order.profile->stack = own.text("Stack", system->profile.stack);
    read_profile(own, *order.profile);
    for (Fields& need : own.objects("Add")) order.needs.push_back(read_need(need));
    if (links.has("ResourceBlocks")) {
      patch_blocks(links.objects("ResourceBlocks"), ids_of(state.blocks_of(system->id)), order);
    }
    for (Fields* one : {&links, &own, &fields}) one->close();
    PERDURE_TRY(fields.verdict());
    return std::vector{order};
  };
  PERDURE_TRY(call.submit(draft));
  return call.show();
}

Answer<Response> post_block_change(Call& call) {
  Fields fields(call.body);
  const std::string id = fields.object(fields.required("ResourceBlock")).member_of(uri::blocks);
  const std::string block_tag = fields.text("ResourceBlockETag", "*");
  const std::string system_tag = fields.text("ComputerSystemETag", "*");
  fields.close();
  PERDURE_TRY(fields.verdict());
  call.subject = id;
  const auto draft = [&](const State& state) -> Orders {
    PERDURE_ASSIGN(const Document system, get_system(call, state));
    const Block* const block = find_in(state.blocks(), id);
    if (!names_etag(system_tag, etag_of(system)) ||
        (block && !names_etag(block_tag, etag_of(block_body(state, *block))))) {
      return Refusal(reason::stale_parameter,
                     "the system or the block has changed since it had that ETag");
    }
    Order order{.action = Order::Action::change, .system = call.ids[0]};
    (call.path.ends_with(".AddResourceBlock") ? order.named : order.removed) = {id};
    return std::vector{order};
  };
  PERDURE_TRY(call.submit(draft));
  return Response{204};
}

Answer<Response> post_import(Call& call) {
  Fields fields(call.body);
  const std::string owner = fields.text("Owner", call.user.name);
  if (!call.parts.accounts->all().contains(owner)) fields.refuse("Owner", "has no account");
  fields.close();
  PERDURE_TRY(fields.verdict());
  const auto adopt = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_ASSIGN(const System* system, system_of(call, state));
    return import_system(state, edit, *system, owner);
  };
  PERDURE_TRY(call.amend(adopt));
  return Response{204};
}

/// The fabric of a system that the user may change.
Answer<std::string> fabric_of_own(const Call& call) {
  return call.parts.composer->read([&](const State& state) -> Answer<std::string> {
    PERDURE_ASSIGN(const System* system, system_of(call, state));
    PERDURE_TRY(check_owner(*system, call.user.client()));
    return system->fabric;
  });
}

Answer<Response> post_inspect(Call& call) {
  PERDURE_ASSIGN(const std::string fabric, fabric_of_own(call));
  call.parts.composer->refresh(fabric);
  return Response{204};
}

Answer<> take_readings(const Call& call, Fields& fields) {
  Fields use = fields.object("Use");
  std::map<std::string, double> readings;
  for (const auto& [metric, value] : http::fields_at(use.document(), "")) {
    if (!is_identifier(metric)) fields.refuse("Use", "takes plain names");
    readings[metric] = use.number(metric, 0, 1);
  }
  fields.close();
  PERDURE_TRY(fields.verdict());
  PERDURE_TRY(fabric_of_own(call));
  call.parts.warden->report(call.ids[0], readings);
  return {};
}

Answer<Response> post_use(Call& call) {
  Fields fields(call.body);
  fields.required("Use");
  PERDURE_TRY(take_readings(call, fields));
  return Response{204};
}

Answer<Response> post_attend(Call& call) {
  Fields fields(call.body);
  const JobReport report{
      fields.identifier(fields.required("Id")), fields.text(fields.required("Name")),
      fields.text("Host"),
      static_cast<JobReport::State>(fields.choice("State", {"Running", "Stopped", "Ended"}))};
  PERDURE_TRY(take_readings(call, fields));
  Composer& composer = *call.parts.composer;
  PERDURE_ASSIGN(const JobOrder order, composer.attend(call.ids[0], call.user.client(), report));
  Document answer{{"Blocks", Document::array()}, {"Cause", order.cause}};
  if (order.stop_within) answer["StopWithinSeconds"] = to_seconds(*order.stop_within);
  composer.read([&](const State& state) {
    if (const System* system = find_in(state.systems(), call.ids[0])) {
      answer.update({{"FarLocal", system->profile.far_local}, {"Holder", system->holder}});
    }
    for (const Block* block : state.blocks_of(call.ids[0])) {
      Device device = block->device;
      answer["Blocks"].push_back(
          {{"Kind", device.kind}, {"Handle", device.handle}, {"Node", device.labels["node"]}});
    }
  });
  return json_response(200, answer);
}

}  // namespace

std::vector<Route> system_routes() {
  using enum Route::Pace;
  const std::string system = uri::systems / "*";
  return {getting(uri::systems, get_systems),
          {"POST", uri::systems, Role::operating, post_system, slow},
          getting(uri::systems / "Capabilities", get_capabilities),
          getting(uri::systems / "ConstrainedCapabilities", get_capabilities),
          getting(system, get_system),
          {"PATCH", system, Role::operating, patch_system, slow},
          {"DELETE", system, Role::operating, delete_system, slow},
          getting(system / "Processors", get_system_parts),
          getting(system / "Memory", get_system_parts),
          {"POST", system / "Actions/ComputerSystem.AddResourceBlock", Role::operating,
           post_block_change, slow},
          {"POST", system / "Actions/ComputerSystem.RemoveResourceBlock", Role::operating,
           post_block_change, slow},
          {"POST", system / "Actions/Oem/Perdure.Import", Role::administering, post_import},
          {"POST", system / "Actions/Oem/Perdure.Inspect", Role::operating, post_inspect, slow},
          {"POST", system / "Actions/Oem/Perdure.ReportUse", Role::operating, post_use, quiet},
          {"POST", system / "Actions/Oem/Perdure.Attend", Role::operating, post_attend, quiet}};
}

}  // namespace perdure::fabric
