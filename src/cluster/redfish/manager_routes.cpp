// The service itself: its audit log, and the other services that it gathers.

#include "base/text.hpp"
#include "cluster/redfish/routes.hpp"

namespace perdure::fabric {
namespace {

const std::string audit_log = uri::manager / "LogServices/Audit";
const std::string sources = uri::root / "AggregationService/AggregationSources";

constexpr std::uint32_t audit_page = 1000;

Answer<Document> get_managers(const Call& call, const State&) {
  return collection("Manager", call.path, {uri::manager});
}

Answer<Document> get_manager(const Call& call, const State&) {
  return resource("Manager", call.path, "Perdure",
                  {{"ManagerType", "Service"},
                   {"FirmwareVersion", PERDURE_VERSION_TEXT},
                   {"ServiceEntryPointUUID", call.parts.uuid},
                   {"Status", status(call.tallies.troubles.empty() ? Health::ok : Health::warning)},
                   {"LogServices", link_to(call.path / "LogServices")}});
}

Answer<Document> get_logs(const Call& call, const State&) {
  return collection("LogService", call.path, {audit_log});
}

Answer<Document> get_log(const Call& call, const State&) {
  return resource("LogService", call.path, "Audit log",
                  {{"MaxNumberOfRecords", Ledger::most_audit_entries},
                   {"OverWritePolicy", "WrapsWhenFull"},
                   {"Persistency", true},
                   {"Entries", link_to(call.path / "Entries")}});
}

Document entry_body(const AuditEntry& entry) {
  Document body =
      resource("LogEntry", audit_log / "Entries" / std::to_string(entry.number), "Audit entry",
               {{"EntryType", "Oem"},
                {"OemRecordFormat", "Perdure"},
                {"Created", format_moment(entry.time)},
                {"Severity", name_of(entry.has_failed ? Health::warning : Health::ok)},
                {"Message", entry.text}});
  if (!entry.user.empty()) body["Username"] = entry.user;
  if (!entry.peer.empty()) body["Originator"] = entry.peer;
  return body;
}

Answer<Document> get_entries(const Call& call, const State&) {
  const auto given = [&](const char* name, std::uint32_t otherwise) {
    return call.query.contains(name)
               ? whole_number<std::uint32_t>(call.query.at(name)).value_or(otherwise)
               : otherwise;
  };
  const std::uint64_t skipped = given("$skip", 0);
  const std::uint64_t most = std::min(given("$top", audit_page), audit_page);
  PERDURE_ASSIGN(const std::uint64_t count, call.parts.ledger.audit_count());
  PERDURE_ASSIGN(const auto entries, call.parts.ledger.read_audit(0, skipped, most));
  Document body = collection("LogEntry", call.path, {});
  body["Members@odata.count"] = count;
  for (const AuditEntry& entry : entries) body["Members"].push_back(entry_body(entry));
  if (most == audit_page && skipped + most < count) {
    body["Members@odata.nextLink"] = fmt::format("{}?$skip={}", call.path, skipped + most);
  }
  return body;
}

Answer<Document> get_entry(const Call& call, const State&) {
  const std::uint64_t number = whole_number<std::uint64_t>(call.ids[0]).value_or(0);
  PERDURE_ASSIGN(const auto entries, call.parts.ledger.read_audit(number, 0, 1));
  if (entries.empty() || entries[0].number != number) return missing("entry", call.ids[0]);
  return entry_body(entries[0]);
}

Answer<Document> get_aggregation(const Call& call, const State&) {
  return resource("AggregationService", call.path, "Aggregation",
                  {{"ServiceEnabled", true}, {"AggregationSources", link_to(sources)}});
}

Answer<Document> get_sources(const Call& call, const State&) {
  Names names;
  for (const Fabric& fabric : call.parts.composer->fabrics()) {
    if (fabric.greet) names.push_back(fabric.name);
  }
  return collection("AggregationSource", call.path, within(call.path, names));
}

Answer<Document> get_source(const Call& call, const State&) {
  PERDURE_ASSIGN(const Fabric* fabric, fabric_of(call));
  if (!fabric->greet) return missing("source", fabric->name);
  const bool is_troubled = call.tallies.troubles.contains(fabric->name);
  return resource("AggregationSource", call.path, fabric->name,
                  {{"HostName", fabric->url},
                   {"Status", status(is_troubled ? Health::critical : Health::ok)},
                   {"Links", {{"ResourcesAccessed", links_to({uri::fabrics / fabric->name})}}}});
}

/// An agent may announce only a service that the operator has given a driver.
Answer<> greet_agent(const Call& call, const std::string& url) {
  const std::string origin = http::Url::parse(url).value_or({}).origin;
  for (const Fabric& fabric : call.parts.composer->fabrics()) {
    if (!fabric.greet || http::Url::parse(fabric.url).value_or({}).origin != origin) continue;
    if (call.parts.options.composer.is_read_only) return {};
    const Status greeted = fabric.greet();
    return greeted.ok() ? Answer<>() : Refusal(reason::failed, greeted.error().message);
  }
  return Refusal(reason::wrong_value,
                 fmt::format("no --driver redfish has the url {}", in_quotes(url)),
                 {"MessageArgs"});
}

Answer<Response> post_agent_events(Call& call) {
  Fields fields(call.body);
  for (Fields& event : fields.objects(fields.required("Events"))) {
    if (!event.text("MessageId").ends_with(".AggregationSourceDiscovered")) continue;
    const Names arguments = event.texts("MessageArgs");
    PERDURE_TRY(greet_agent(call, arguments.size() == 2 ? arguments[1] : ""));
  }
  PERDURE_TRY(fields.verdict());
  call.parts.warden->hurry();
  return Response{204};
}

}  // namespace

std::vector<Route> manager_routes() {
  return {getting(uri::root / "Managers", get_managers),
          getting(uri::manager, get_manager),
          getting(uri::manager / "LogServices", get_logs),
          getting(audit_log, get_log),
          getting(audit_log / "Entries", get_entries, Role::administering),
          getting(audit_log / "Entries/*", get_entry, Role::administering),
          getting(uri::root / "AggregationService", get_aggregation),
          getting(sources, get_sources),
          getting(sources / "*", get_source),
          {"POST", "/EventListener", Role::operating, post_agent_events, Route::Pace::slow}};
}

}  // namespace perdure::fabric
