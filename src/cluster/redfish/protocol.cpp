#include "cluster/redfish/protocol.hpp"

#include <ctime>

#include "base/text.hpp"
#include "cluster/http/secrets.hpp"

namespace perdure::fabric {

const std::map<std::string, std::string>& schema_versions() {
  static const std::map<std::string, std::string> versions{{"AccountService", "v1_18_1"},
                                                           {"AggregationService", "v1_0_3"},
                                                           {"AggregationSource", "v1_5_0"},
                                                           {"Chassis", "v1_28_0"},
                                                           {"CollectionCapabilities", "v1_4_1"},
                                                           {"CompositionReservation", "v1_0_2"},
                                                           {"CompositionService", "v1_2_3"},
                                                           {"ComputerSystem", "v1_27_0"},
                                                           {"Connection", "v1_4_0"},
                                                           {"Drive", "v1_22_0"},
                                                           {"Endpoint", "v1_8_2"},
                                                           {"Event", "v1_13_0"},
                                                           {"EventDestination", "v1_16_0"},
                                                           {"EventService", "v1_12_0"},
                                                           {"Fabric", "v1_4_0"},
                                                           {"LogEntry", "v1_21_0"},
                                                           {"LogService", "v1_9_0"},
                                                           {"Manager", "v1_24_0"},
                                                           {"ManagerAccount", "v1_14_1"},
                                                           {"Memory", "v1_23_0"},
                                                           {"MemoryChunks", "v1_6_2"},
                                                           {"MemoryDomain", "v1_5_1"},
                                                           {"Message", "v1_3_0"},
                                                           {"Processor", "v1_22_0"},
                                                           {"ResourceBlock", "v1_4_3"},
                                                           {"Role", "v1_3_3"},
                                                           {"ServiceRoot", "v1_20_0"},
                                                           {"Session", "v1_8_0"},
                                                           {"SessionService", "v1_2_0"},
                                                           {"Task", "v1_7_4"},
                                                           {"TaskService", "v1_3_0"},
                                                           {"Zone", "v1_6_3"}};
  return versions;
}

Document resource(const std::string& type, const std::string& address, const std::string& name,
                  Document fields) {
  fields["@odata.type"] = fmt::format("#{0}.{1}.{0}", type, schema_versions().at(type));
  fields["@odata.id"] = address;
  fields["Id"] = http::last_segment(address);
  fields["Name"] = name;
  return fields;
}

Document collection(const std::string& type, const std::string& address, const Names& members) {
  return {{"@odata.type", fmt::format("#{0}Collection.{0}Collection", type)},
          {"@odata.id", address},
          {"Name", http::last_segment(address)},
          {"Members", links_to(members)},
          {"Members@odata.count", members.size()}};
}

Names within(const std::string& collection, const Names& ids) {
  Names addresses;
  for (const std::string& id : ids) addresses.push_back(collection / id);
  return addresses;
}

Document links_to(const Names& addresses) {
  Document links = Document::array();
  for (const std::string& address : addresses) links.push_back(link_to(address));
  return links;
}

Document extension(Document fields) {
  fields["@odata.type"] = "#PerdureExtensions.v1_0_0.Extension";
  return {{"Perdure", std::move(fields)}};
}

Document own_actions(const std::string& address, const Names& names) {
  Document actions;
  for (const std::string& name : names) {
    actions["#Perdure." + name]["target"] = address + "/Actions/Oem/Perdure." + name;
  }
  return actions;
}

const char* name_of(Health health) {
  return health == Health::ok ? "OK" : health == Health::warning ? "Warning" : "Critical";
}

Document status(Health health, std::string_view state) {
  return {{"State", state}, {"Health", name_of(health)}};
}

std::string format_moment(WallTime time) {
  const auto seconds = static_cast<std::time_t>(unix_seconds(time));
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&seconds, &parts))};
}

std::string etag_of(const Document& resource) {
  return '"' + http::digest_of(http::text_of(resource)).substr(0, 16) + '"';
}

bool names_etag(std::string_view header, std::string_view etag) {
  for (std::string_view given : split(header, ',')) {
    given = trimmed(given);
    if (given.starts_with("W/")) given.remove_prefix(2);
    if (given == "*" || given == etag || given == etag.substr(1, etag.size() - 2)) return true;
  }
  return false;
}

Document message(std::string_view id, const std::string& text, const Names& arguments,
                 Health severity) {
  return {{"MessageId", id},
          {"Message", text},
          {"MessageArgs", arguments},
          {"MessageSeverity", name_of(severity)}};
}

Document error_of(const Refusal& refusal) {
  const unsigned code = refusal.reason.status;
  Document detail = message(refusal.reason.id, refusal.message, refusal.arguments,
                            code < 500 ? Health::warning : Health::critical);
  detail["@odata.type"] = "#Message.v1_3_0.Message";
  detail["Resolution"] = refusal.may_pass ? "Try again later, or give Oem/Perdure/WaitSeconds."
                         : code < 500     ? "Mend what the message names, and try again."
                                          : "Try again later.";
  if (!refusal.constraint.empty()) detail["Oem"] = extension({{"Constraint", refusal.constraint}});
  return {{"error",
           {{"code", refusal.reason.id},
            {"message", refusal.message},
            {"@Message.ExtendedInfo", Document::array({std::move(detail)})}}}};
}

Response json_response(unsigned status, const Document& body) {
  return {status, {{"Content-Type", "application/json; charset=utf-8"}}, http::text_of(body)};
}

Response resource_response(unsigned status, Document body) {
  Document notes =
      body.contains("@Message.ExtendedInfo") ? body["@Message.ExtendedInfo"] : Document();
  body.erase("@Message.ExtendedInfo");
  const std::string etag = etag_of(body);
  body["@odata.etag"] = etag;
  if (!notes.empty()) body["@Message.ExtendedInfo"] = std::move(notes);
  Response response = json_response(status, body);
  response.headers["ETag"] = etag;
  const std::string type = http::text_at(body, "@odata.type");
  response.headers["Link"] =
      fmt::format("<http://redfish.dmtf.org/schemas/v1/{}.json>; rel=describedby",
                  type.substr(1, type.rfind('.') - 1));
  if (status == 201) response.headers["Location"] = http::text_at(body, "@odata.id");
  return response;
}

Response error_response(const Refusal& refusal) {
  Response response = json_response(refusal.reason.status, error_of(refusal));
  if (response.status == 503) response.headers["Retry-After"] = "5";
  return response;
}

}  // namespace perdure::fabric
