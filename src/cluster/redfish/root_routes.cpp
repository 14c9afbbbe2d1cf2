// What is open without a login: the service's root, its schemas and the page.

#include "cluster/redfish/routes.hpp"
#include "fabric_assets.hpp"

namespace perdure::fabric {
namespace {

const Names top_resources{"AccountService",     "AggregationService", "Chassis",
                          "CompositionService", "EventService",       "Fabrics",
                          "Managers",           "SessionService",     "Systems",
                          "TaskService"};

const Names collected_types{"AggregationSource",
                            "Chassis",
                            "CompositionReservation",
                            "ComputerSystem",
                            "Connection",
                            "Endpoint",
                            "EventDestination",
                            "Fabric",
                            "LogEntry",
                            "LogService",
                            "Manager",
                            "ManagerAccount",
                            "Memory",
                            "MemoryChunks",
                            "MemoryDomain",
                            "Processor",
                            "ResourceBlock",
                            "Role",
                            "Session",
                            "Task",
                            "Zone"};

Answer<Document> get_versions(const Call&, const State&) {
  return Document{{"v1", uri::root + '/'}};
}

Answer<Document> get_root(const Call& call, const State&) {
  Document root =
      resource("ServiceRoot", uri::root, "Perdure composability manager",
               {{"RedfishVersion", "1.7.0"},
                {"UUID", call.parts.uuid},
                {"Product", "Perdure " PERDURE_VERSION_TEXT},
                {"ProtocolFeaturesSupported",
                 {{"TopSkipQuery", true}, {"FilterQuery", false}, {"SelectQuery", false}}},
                {"Links",
                 {{"Sessions", link_to(uri::sessions)},
                  {"ManagerProvidingService", link_to(uri::manager)}}}});
  root.update({{"@odata.id", uri::root + '/'}, {"Id", "RootService"}});
  for (const std::string& name : top_resources) {
    root[name == "TaskService" ? "Tasks" : name] = link_to(uri::root / name);
  }
  return root;
}

Answer<Document> get_odata(const Call&, const State&) {
  Document entries =
      Document::array({{{"name", "Service"}, {"kind", "Singleton"}, {"url", uri::root + '/'}}});
  for (const std::string& name : top_resources) {
    entries.push_back({{"name", name}, {"kind", "Singleton"}, {"url", uri::root / name}});
  }
  return Document{{"@odata.context", uri::root / "$metadata"}, {"value", std::move(entries)}};
}

Response text_response(const char* type, std::string_view text) {
  return {200, {{"Content-Type", fmt::format("{}; charset=utf-8", type)}}, std::string(text)};
}

Answer<Response> get_metadata(Call&) {
  std::string references;
  const auto refer = [&](const std::string& name, const std::string& version,
                         std::string_view folder = "http://redfish.dmtf.org/schemas/v1") {
    references += fmt::format(
        R"(<edmx:Reference Uri="{0}/{1}_v1.xml"><edmx:Include Namespace="{1}"/>)", folder, name);
    if (!version.empty())
      references += fmt::format(R"(<edmx:Include Namespace="{}.{}"/>)", name, version);
    references += "</edmx:Reference>\n";
  };
  for (const auto& [name, version] : schema_versions()) refer(name, version);
  for (const std::string& name : collected_types) refer(name + "Collection", "");
  refer("Resource", "v1_0_0");
  refer("PerdureExtensions", "v1_0_0", "/schemas");
  return text_response("application/xml",
                       fmt::format(fmt::runtime(assets::metadata_xml), references));
}

}  // namespace

std::vector<Route> root_routes() {
  using Page = Answer<Response>;
  return {
      getting("/redfish", get_versions, Role::anyone),
      getting(uri::root, get_root, Role::anyone),
      getting(uri::root / "odata", get_odata, Role::anyone),
      {"GET", uri::root / "$metadata", Role::anyone, get_metadata},
      {"GET", "/schemas/PerdureExtensions_v1.xml", Role::anyone,
       [](Call&) -> Page { return text_response("application/xml", assets::extensions_xml); }},
      {"GET", "/", Role::anyone,
       [](Call&) -> Page { return text_response("text/html", assets::page_html); }},
      {"GET", "/page.css", Role::anyone,
       [](Call&) -> Page { return text_response("text/css", assets::page_css); }},
      {"GET", "/page.js", Role::anyone,
       [](Call&) -> Page { return text_response("text/javascript", assets::page_js); }},
  };
}

}  // namespace perdure::fabric
