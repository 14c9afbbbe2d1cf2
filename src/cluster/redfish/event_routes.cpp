// Subscriptions, event streams and tasks.

#include <algorithm>

#include "base/text.hpp"
#include "cluster/redfish/routes.hpp"

namespace perdure::fabric {
namespace {

const std::string event_service = uri::root / "EventService";
const std::string test_action = event_service / "Actions/EventService.SubmitTestEvent";

Answer<Document> get_event_service(const Call& call, const State&) {
  return resource(
      "EventService", call.path, "Events",
      {{"ServiceEnabled", true},
       {"Status", status()},
       {"DeliveryRetryAttempts", Events::retries},
       {"EventFormatTypes", Document::array({"Event"})},
       {"RegistryPrefixes", Document::array({"Composition", "ResourceEvent", "TaskEvent"})},
       {"ResourceTypes",
        Document::array({"Chassis", "ComputerSystem", "Fabric", "ResourceBlock", "Task"})},
       {"SubordinateResourcesSupported", true},
       {"ServerSentEventUri", call.path / "SSE"},
       {"SSEFilterPropertiesSupported",
        {{"MessageId", true},
         {"OriginResource", true},
         {"RegistryPrefix", true},
         {"ResourceType", true}}},
       {"Subscriptions", link_to(uri::subscriptions)},
       {"Actions", {{"#EventService.SubmitTestEvent", {{"target", test_action}}}}}});
}

Records<Subscription> visible_subscriptions(const Call& call) {
  Records<Subscription> all = call.parts.events->subscriptions();
  std::erase_if(all,
                [&](const auto& one) { return !call.user.client().may_change(one.second.client); });
  return all;
}

Document subscription_body(const Subscription& one) {
  const bool is_stream = one.destination.empty();
  return resource("EventDestination", uri::subscriptions / one.id, "Subscription of " + one.client,
                  {{"Destination", is_stream ? "redfish-sse://" + one.id : one.destination},
                   {"Protocol", "Redfish"},
                   {"SubscriptionType", is_stream ? "SSE" : "RedfishEvent"},
                   {"EventFormatType", "Event"},
                   {"Context", one.context},
                   {"DeliveryRetryPolicy", one.gives_up || is_stream ? "TerminateAfterRetries"
                                                                     : "RetryForeverWithBackoff"},
                   {"RegistryPrefixes", one.filter.registries},
                   {"MessageIds", one.filter.message_ids},
                   {"ResourceTypes", one.filter.types},
                   {"OriginResources", links_to(one.filter.origins)},
                   {"SubordinateResources", one.filter.includes_subordinates}});
}

Answer<Document> get_subscriptions(const Call& call, const State&) {
  return collection("EventDestination", call.path,
                    within(call.path, keys_of(visible_subscriptions(call))));
}

Answer<Document> get_subscription(const Call& call, const State&) {
  const Records<Subscription> all = visible_subscriptions(call);
  PERDURE_ASSIGN(const Subscription* one, look_up(all, "subscription", call.ids[0]));
  return subscription_body(*one);
}

Answer<Response> post_subscription(Call& call) {
  Fields fields(call.body);
  Subscription one{"", call.user.name, fields.text(fields.required("Destination")),
                   fields.text("Context")};
  fields.choice(fields.required("Protocol"), {"Redfish"});
  fields.choice("SubscriptionType", {"RedfishEvent"});
  fields.choice("EventFormatType", {"Event"});
  one.gives_up = fields.choice("DeliveryRetryPolicy", {"RetryForeverWithBackoff", "RetryForever",
                                                       "TerminateAfterRetries"}) == 2;
  one.filter = {fields.texts("RegistryPrefixes"),
                fields.texts("MessageIds"),
                fields.texts("ResourceTypes"),
                {},
                fields.flag("SubordinateResources")};
  for (Fields& origin : fields.objects("OriginResources"))
    one.filter.origins.push_back(origin.text("@odata.id"));
  for (Fields& headers : fields.objects("HttpHeaders")) {
    for (const auto& [name, value] : http::fields_at(headers.document(), "")) {
      const std::string lower = lower_case(name);
      // They would change who gets the request, or where it ends.
      if (!is_identifier(name) || lower == "host" || lower.starts_with("content-") ||
          lower == "transfer-encoding") {
        headers.refuse(printable(name), "can't be set");
      }
      one.headers[name] = headers.text(name);
    }
  }
  fields.close_leniently();
  PERDURE_TRY(fields.verdict());
  PERDURE_ASSIGN(one, call.parts.events->subscribe(one));
  call.subject = one.id;
  Document body = subscription_body(one);
  body["@Message.ExtendedInfo"] = fields.warnings();
  return resource_response(201, std::move(body));
}

Answer<Response> patch_subscription(Call& call) {
  if (!visible_subscriptions(call).contains(call.ids[0]))
    return missing("subscription", call.ids[0]);
  Fields fields(call.body);
  const std::string context = fields.text(fields.required("Context"));
  fields.close();
  PERDURE_TRY(fields.verdict());
  PERDURE_TRY(call.parts.events->set_context(call.ids[0], context));
  return call.show();
}

Answer<Response> delete_subscription(Call& call) {
  if (!visible_subscriptions(call).contains(call.ids[0]))
    return missing("subscription", call.ids[0]);
  PERDURE_TRY(call.parts.events->unsubscribe(call.ids[0]));
  return Response{204};
}

/// Terms such as "ResourceType eq 'Task'", with "or" within one property and "and" between two.
std::optional<EventFilter> parse_filter(std::string text) {
  std::erase_if(text, [](char c) { return c == '(' || c == ')' || c == '\''; });
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, "");
  EventFilter filter;
  const std::map<std::string_view, Names*> lists{{"RegistryPrefix", &filter.registries},
                                                 {"MessageId", &filter.message_ids},
                                                 {"ResourceType", &filter.types},
                                                 {"OriginResource", &filter.origins}};
  if (!words.empty() && words.size() % 4 != 3) return std::nullopt;
  for (std::size_t index = 0; index < words.size(); index += 4) {
    if (!lists.contains(words[index]) || words[index + 1] != "eq") return std::nullopt;
    Names& list = *lists.at(words[index]);
    const bool goes_on = index > 0 && words[index] == words[index - 4];
    if (index > 0 && (words[index - 1] != (goes_on ? "or" : "and") || goes_on == list.empty()))
      return std::nullopt;
    list.emplace_back(words[index + 2]);
  }
  return filter;
}

Answer<Response> get_stream(Call& call) {
  const std::optional<EventFilter> filter = parse_filter(call.query["$filter"]);
  if (!filter) {
    return Refusal(
        reason::wrong_query,
        "$filter takes terms such as ResourceType eq 'Task', with \"or\" within one property and "
        "\"and\" between two",
        {"$filter"});
  }
  const auto last_seen =
      whole_number<std::uint64_t>(http::header_of(call.request.headers, "last-event-id"));
  const auto holds = [&accounts = *call.parts.accounts, user = call.user] {
    return accounts.is_current(user);
  };
  Response response{200, {{"Content-Type", "text/event-stream"}}};
  PERDURE_ASSIGN(response.feed,
                 call.parts.events->open_stream({.client = call.user.name, .filter = *filter},
                                                last_seen, holds));
  return response;
}

Answer<Response> post_test_event(Call& call) {
  Fields fields(call.body);
  Event event{
      .message_id = fields.text("MessageId", "ResourceEvent.1.4.TestMessage"),
      .text = fmt::format("a test by {}: {}", call.user.name, fields.text("Message", "hello"))};
  PERDURE_TRY(fields.verdict());
  call.parts.events->publish(std::move(event));
  return Response{204};
}

Answer<Document> get_task_service(const Call& call, const State&) {
  return resource("TaskService", call.path, "Tasks",
                  {{"ServiceEnabled", true},
                   {"CompletedTaskOverWritePolicy", "Oldest"},
                   {"LifeCycleEventOnTaskStateChange", true},
                   {"Tasks", link_to(uri::tasks)}});
}

Answer<Task> task_of(const Call& call) {
  const std::optional<Task> task = call.parts.tasks->find(call.ids[0]);
  if (task && call.user.client().may_change(task->client)) return *task;
  return missing("task", call.ids[0]);
}

Answer<Document> get_tasks(const Call& call, const State&) {
  Records<Task> all = call.parts.tasks->all();
  std::erase_if(all,
                [&](const auto& one) { return !call.user.client().may_change(one.second.client); });
  return collection("Task", call.path, within(call.path, keys_of(all)));
}

Answer<Document> get_task(const Call& call, const State& state) {
  PERDURE_ASSIGN(const Task task, task_of(call));
  Document body = task_body(task);
  const std::string created = http::header_of(task.response.headers, "Location");
  // A link to what has gone since would be broken.
  if (created.starts_with(uri::systems) && state.systems().contains(http::last_segment(created))) {
    body["Links"]["CreatedResources"] = links_to({created});
  }
  return body;
}

Answer<Response> get_monitor(Call& call) {
  PERDURE_ASSIGN(const Task task, task_of(call));
  return task_response(task);
}

Answer<Response> delete_task(Call& call) {
  PERDURE_TRY(task_of(call));
  PERDURE_TRY(call.parts.tasks->remove(call.ids[0]));
  return Response{204};
}

}  // namespace

std::vector<Route> event_routes() {
  return {getting(event_service, get_event_service),
          {"GET", event_service / "SSE", Role::read_only, get_stream},
          {"POST", test_action, Role::administering, post_test_event},
          getting(uri::subscriptions, get_subscriptions),
          {"POST", uri::subscriptions, Role::operating, post_subscription},
          getting(uri::subscriptions / "*", get_subscription),
          {"PATCH", uri::subscriptions / "*", Role::operating, patch_subscription},
          {"DELETE", uri::subscriptions / "*", Role::read_only, delete_subscription},
          getting(uri::root / "TaskService", get_task_service),
          getting(uri::tasks, get_tasks),
          getting(uri::tasks / "*", get_task),
          {"DELETE", uri::tasks / "*", Role::operating, delete_task},
          {"GET", uri::monitors / "*", Role::read_only, get_monitor},
          {"DELETE", uri::monitors / "*", Role::operating, delete_task}};
}

}  // namespace perdure::fabric
