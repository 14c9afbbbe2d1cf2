#include "cluster/drivers/drivers.hpp"

#include "base/text.hpp"
#include "cluster/drivers/driver_parts.hpp"

namespace perdure::fabric {
namespace {

Result<Fabric> make_of_type(const std::string& type, std::string_view text,
                            const DriverContext& context) {
  PERDURE_ASSIGN(DriverOptions options, DriverOptions::parse(text));
  Fabric fabric{options.text("name", type == "simulated" ? "sim" : type), type};
  // Ids of its blocks start with it and a dash.
  if (!is_identifier(fabric.name) || fabric.name.find('-') != std::string::npos) {
    return Error{ErrorKind::invalid_argument, "a name has letters, digits, dots and underscores"};
  }
  const Notes notes(*context.ledger, fabric.name);
  if (type == "local") {
    PERDURE_ASSIGN(fabric.driver, make_local_driver(options, context, notes));
  } else if (type == "simulated") {
    const std::string path = fmt::format("{}/simulated-{}.db", context.folder, fabric.name);
    PERDURE_ASSIGN(fabric.driver, make_simulated_driver(options, path));
  } else if (type == "redfish" || type == "liqid") {
    fabric.url = options.text("url");
    PERDURE_ASSIGN(fabric.driver, type == "liqid" ? make_liqid_driver(options, notes)
                                                  : make_redfish_driver(options, notes));
    if (type == "redfish") {
      fabric.greet = [service = options.service(), name = fabric.name] {
        const char* const subscription = "/redfish/v1/EventService/Subscriptions/SunfishServer";
        return status_of(
            http::RedfishClient(service).send("PATCH", subscription, {{"Context", name}}));
      };
    }
  } else {
    return Error{ErrorKind::invalid_argument,
                 "the drivers are local, redfish, liqid and simulated"};
  }
  return fabric;
}

}  // namespace

Result<Fabric> make_fabric(const std::string& description, const DriverContext& context) {
  const std::size_t colon = std::min(description.find(':'), description.size());
  const std::string type = description.substr(0, colon);
  Result<Fabric> fabric =
      make_of_type(type, description.substr(std::min(colon + 1, description.size())), context);
  if (!fabric.ok()) return fabric.error().within("driver " + printable(type));
  return fabric;
}

}  // namespace perdure::fabric
