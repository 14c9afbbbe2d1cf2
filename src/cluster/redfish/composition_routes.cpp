// The composition service: manifests, reservations and stacks.

#include <algorithm>

#include "cluster/fabric/amendments.hpp"
#include "cluster/fabric/converge.hpp"
#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/system_request.hpp"
#include "cluster/redfish/views.hpp"

namespace perdure::fabric {
namespace {

const std::string compose_action = uri::composition / "Actions/CompositionService.Compose";

Answer<Document> get_composition(const Call& call, const State&) {
  const ComposerOptions& options = call.parts.options.composer;
  const auto term = std::chrono::ceil<std::chrono::seconds>(options.reservation_term);
  Document body = resource("CompositionService", call.path, "Composition",
                           {{"ServiceEnabled", !options.is_read_only},
                            {"Status", status()},
                            {"AllowOverprovisioning", true},
                            {"AllowZoneAffinity", true},
                            {"ReservationDuration", fmt::format("PT{}S", term.count())},
                            {"Actions",
                             {{"#CompositionService.Compose", {{"target", compose_action}}},
                              {"Oem", own_actions(call.path, {"Converge"})}}}});
  for (const char* const name :
       {"ResourceBlocks", "ResourceZones", "FreePool", "ActivePool", "CompositionReservations"}) {
    body[name] = link_to(call.path / name);
  }
  return body;
}

Answer<const Reservation*> own_reservation(const Call& call, const State& state,
                                           const std::string& id) {
  const Reservation* const found = find_in(state.reservations(), id);
  if (found && call.user.client().may_change(found->client)) return found;
  return missing("reservation", id);
}

Answer<Document> get_reservations(const Call& call, const State& state) {
  Names ids = keys_of(state.reservations());
  std::erase_if(ids, [&](const std::string& id) { return !own_reservation(call, state, id).ok(); });
  return collection("CompositionReservation", call.path, within(call.path, ids));
}

Answer<Document> get_reservation(const Call& call, const State& state) {
  PERDURE_ASSIGN(const Reservation* reservation, own_reservation(call, state, call.ids[0]));
  Names ids;
  for (const Names& some : reservation->blocks) ids.insert(ids.end(), some.begin(), some.end());
  // The schema lets a request hold anything, but the DMTF's validator fails whatever is in one.
  Document manifest = Document::parse(reservation->manifest);
  for (Document& stanza : manifest["Stanzas"]) stanza.erase("Request");
  return resource("CompositionReservation", call.path, "Reservation",
                  {{"Client", reservation->client},
                   {"ReservationTime", format_moment(reservation->made)},
                   {"ReservedResourceBlocks", links_to(within(uri::blocks, ids))},
                   {"Manifest", std::move(manifest)}});
}

Answer<Response> delete_reservation(Call& call) {
  const auto end = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_ASSIGN(const Reservation* reservation, own_reservation(call, state, call.ids[0]));
    end_reservation(state, edit, *reservation);
    return {};
  };
  PERDURE_TRY(call.amend(end));
  return Response{204};
}

Answer<std::vector<Order>> read_stanzas(const Call& call, const Document& manifest,
                                        Duration& patience, Document& warnings) {
  Fields fields(manifest);
  std::vector<Fields> stanzas = fields.objects("Stanzas");
  PERDURE_TRY(fields.verdict());
  const auto is_empty = [](const Fields& one) {
    return http::part_at(one.document(), "Request").empty();
  };
  if (stanzas.empty() || std::ranges::any_of(stanzas, is_empty)) {
    return Refusal(reason::empty_manifest, "the manifest needs stanzas, each with a Request");
  }
  std::vector<Order> orders;
  for (Fields& stanza : stanzas) {
    Fields request = stanza.object("Request");
    if (stanza.choice(stanza.required("StanzaType"), {"ComposeSystem", "DecomposeSystem"}) == 0) {
      orders.push_back(read_system_request(request, call.parts.options.advisor, patience));
      if (!request.has("Name")) orders.back().profile->name = stanza.text("StanzaId", "system");
    } else {
      orders.push_back(
          {.action = Order::Action::destroy, .system = request.member_of(uri::systems)});
    }
    if (const Answer<> read = fields.verdict(); !read.ok()) {
      Refusal refusal = read.error();
      refusal.order = orders.size() - 1;
      return refusal;
    }
  }
  warnings = fields.warnings();
  return orders;
}

/// With a reservation, the stanzas get the blocks that it holds.
Answer<Plan> submit_manifest(const Call& call, Document& answer, Terms terms) {
  Document warnings;
  PERDURE_ASSIGN(std::vector<Order> orders,
                 read_stanzas(call, answer["Manifest"], terms.patience, warnings));
  if (!warnings.empty()) answer["@Message.ExtendedInfo"] = warnings;
  terms.manifest = http::text_of(answer["Manifest"]);
  const auto draft = [&](const State& state) -> Answer<std::vector<Order>> {
    if (terms.reservation.empty()) return orders;
    PERDURE_ASSIGN(const Reservation* reservation, own_reservation(call, state, terms.reservation));
    for (std::size_t index = 0; index < orders.size(); ++index) {
      orders[index].needs.clear();
      orders[index].named = reservation->blocks.at(index);
    }
    return orders;
  };
  return call.submit(draft, terms);
}

Answer<Response> post_compose(Call& call) {
  Fields fields(call.body);
  fields.choice(fields.required("RequestFormat"), {"Manifest"});
  Terms terms{.reservation = fields.text("ReservationId")};
  terms.mode = static_cast<Terms::Mode>(
      fields.choice(fields.required("RequestType"), {"Apply", "Preview", "PreviewReserve"}));
  if (terms.reservation.empty()) fields.object(fields.required("Manifest"));
  if (!terms.reservation.empty() && terms.mode != Terms::Mode::apply)
    fields.refuse("ReservationId", "goes only with Apply");
  PERDURE_TRY(fields.verdict());
  call.subject = http::text_at(call.body, "RequestType");

  Document answer = call.body;
  const Composer& composer = *call.parts.composer;
  if (!terms.reservation.empty()) {
    PERDURE_ASSIGN(
        const std::string kept, composer.read([&](const State& state) -> Answer<std::string> {
          const Answer<const Reservation*> found = own_reservation(call, state, terms.reservation);
          if (found.ok()) return (*found)->manifest;
          return Refusal(reason::wrong_value, found.error().message + "; it may have expired",
                         {"ReservationId"});
        }));
    answer["Manifest"] = Document::parse(kept);
  }
  const Answer<Plan> plan = submit_manifest(call, answer, terms);
  if (!plan.ok()) {
    const Document error = error_of(plan.error());
    const auto& stanzas = http::items_at(answer, "Manifest/Stanzas");
    const std::size_t index = plan.error().order;
    if (index < stanzas.size() && stanzas[index].is_object())
      answer["Manifest"]["Stanzas"][index]["Response"] = error;
    answer.update(error);
    call.subject += ", " + plan.error().message;
    return json_response(plan.error().reason.status, answer);
  }
  composer.read([&](const State& state) {
    for (std::size_t index = 0; index < plan->steps.size(); ++index) {
      const Plan::Step& step = plan->steps[index];
      std::vector<const Block*> blocks;
      for (const std::string& id : step.blocks) {
        if (const Block* block = find_in(state.blocks(), id)) blocks.push_back(block);
      }
      answer["Manifest"]["Stanzas"][index]["Response"] =
          blocks.empty() ? link_to(uri::systems / step.system.id)
                         : system_body(step.system, blocks);
    }
  });
  if (!plan->reservation.empty()) answer["ReservationId"] = plan->reservation;
  return json_response(200, answer);
}

Answer<Response> post_converge(Call& call) {
  Fields fields(call.body);
  const std::string stack = call.subject = fields.identifier(fields.required("Stack"));
  Terms terms{.mode = fields.flag("DryRun") ? Terms::Mode::preview : Terms::Mode::apply,
              .patience = fields.seconds("WaitSeconds", Duration(0)),
              .stack = stack};
  std::vector<Order> wanted;
  for (Fields& system : fields.objects(fields.required("Systems"))) {
    Order order = read_system_request(system, call.parts.options.advisor, terms.patience);
    order.system = system.identifier(system.required("Name"));
    order.profile->stack = stack;
    order.profile->source = http::text_of(system.document()) + order.profile->far_local;
    if (std::ranges::count(wanted, order.system, &Order::system) > 0)
      system.refuse("Name", "is given twice");
    wanted.push_back(std::move(order));
  }
  fields.close();
  PERDURE_TRY(fields.verdict());
  Names subjects;
  const auto draft = [&](const State& state) {
    Answer<std::vector<Order>> orders = converge(state, call.user.name, stack, wanted);
    subjects.clear();
    for (std::size_t index = 0; orders.ok() && index < orders->size(); ++index)
      subjects.push_back((*orders)[index].system);
    return orders;
  };
  const Answer<Plan> plan = call.submit(draft, terms);
  if (!plan.ok()) {
    Refusal refusal = plan.error();
    if (!refusal.constraint.empty() && refusal.order < subjects.size() &&
        refusal.constraint != "quota") {
      refusal.message = fmt::format("system {}: {}", subjects[refusal.order], refusal.message);
    }
    return refusal;
  }
  Document changes = Document::array();
  for (const Plan::Step& step : plan->steps) {
    constexpr std::array actions{"Create", "Change", "Destroy"};
    changes.push_back({{"System", step.system.id},
                       {"Action", actions.at(static_cast<std::size_t>(step.order.action))},
                       {"Added", step.added},
                       {"Removed", step.removed},
                       {"Drift", step.order.is_drift}});
  }
  return json_response(200, {{"Changes", std::move(changes)}});
}

}  // namespace

std::vector<Route> composition_routes() {
  return {getting(uri::composition, get_composition),
          {"POST", compose_action, Role::operating, post_compose, Route::Pace::slow},
          {"POST", uri::composition / "Actions/Oem/Perdure.Converge", Role::operating,
           post_converge, Route::Pace::slow},
          getting(uri::reservations, get_reservations),
          getting(uri::reservations / "*", get_reservation),
          {"DELETE", uri::reservations / "*", Role::operating, delete_reservation}};
}

}  // namespace perdure::fabric
