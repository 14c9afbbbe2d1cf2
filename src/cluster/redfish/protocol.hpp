#pragma once

// Redfish's addresses, envelopes and errors.

#include "base/clock.hpp"
#include "cluster/fabric/refusal.hpp"
#include "cluster/http/document.hpp"
#include "cluster/http/message.hpp"

namespace perdure::fabric {

using http::Document;
using http::link_to;
using http::Response;

namespace uri {
inline const std::string root = "/redfish/v1";
inline const std::string composition = root + "/CompositionService";
inline const std::string blocks = composition + "/ResourceBlocks";
inline const std::string zones = composition + "/ResourceZones";
inline const std::string reservations = composition + "/CompositionReservations";
inline const std::string systems = root + "/Systems";
inline const std::string chassis = root + "/Chassis";
inline const std::string fabrics = root + "/Fabrics";
inline const std::string sessions = root + "/SessionService/Sessions";
inline const std::string accounts = root + "/AccountService/Accounts";
inline const std::string roles = root + "/AccountService/Roles";
inline const std::string tasks = root + "/TaskService/Tasks";
inline const std::string monitors = root + "/TaskService/TaskMonitors";
inline const std::string subscriptions = root + "/EventService/Subscriptions";
inline const std::string manager = root + "/Managers/perdure";
}  // namespace uri

inline std::string operator/(const std::string& parent, std::string_view child) {
  return parent + '/' + std::string(child);
}

namespace reason {
inline constexpr Reason malformed_json{400, "Base.1.22.MalformedJSON"};
inline constexpr Reason malformed_request{400, "Base.1.22.GeneralError"};
inline constexpr Reason lacks_property{400, "Base.1.22.PropertyMissing"};      ///< The property.
inline constexpr Reason unknown_property{400, "Base.1.22.PropertyUnknown"};    ///< The property.
inline constexpr Reason wrong_type{400, "Base.1.22.PropertyValueTypeError"};   ///< Value, property.
inline constexpr Reason not_in_list{400, "Base.1.22.PropertyValueNotInList"};  ///< The same.
inline constexpr Reason wrong_query{400, "Base.1.22.QueryParameterValueError"};  ///< Its name.
inline constexpr Reason empty_manifest{400, "Composition.1.1.EmptyManifest"};
inline constexpr Reason no_login{401, "Base.1.22.NoValidSession"};
inline constexpr Reason wrong_method{405, "Base.1.22.OperationNotAllowed"};
inline constexpr Reason not_acceptable{406, "Base.1.22.HeaderInvalid"};  ///< The header.
inline constexpr Reason too_slow{408, "Base.1.22.OperationTimeout"};
inline constexpr Reason stale{412, "Base.1.22.PreconditionFailed"};
inline constexpr Reason wrong_version{412, "Base.1.22.HeaderInvalid"};  ///< The header.
inline constexpr Reason too_large{413, "Base.1.22.PayloadTooLarge"};
inline constexpr Reason wrong_media{415, "Base.1.22.HeaderInvalid"};  ///< The header.
inline constexpr Reason stale_parameter{428, "Base.1.22.PreconditionFailed"};
inline constexpr Reason header_too_large{431, "Base.1.22.PayloadTooLarge"};
inline constexpr Reason unknown_query{501, "Base.1.22.QueryParameterUnsupported"};   ///< Its name.
inline constexpr Reason overloaded{503, "Base.1.22.ServiceTemporarilyUnavailable"};  ///< Seconds.
}  // namespace reason

/// The schemas that the service uses, each with its version.
const std::map<std::string, std::string>& schema_versions();

/// `fields` with the type, the address, the id that ends it, and the name.
Document resource(const std::string& type, const std::string& address, const std::string& name,
                  Document fields);
Document collection(const std::string& type, const std::string& address, const Names& members);
/// The addresses of those members of a collection.
Names within(const std::string& collection, const Names& ids);
Document links_to(const Names& addresses);
template <class Map>
Names keys_of(const Map& map) {
  Names keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

/// The value of an "Oem" property.
Document extension(Document fields);
/// The value of "Oem" in "Actions", for actions named "Perdure.NAME".
Document own_actions(const std::string& address, const Names& names);
Document status(Health health = Health::ok, std::string_view state = "Enabled");
const char* name_of(Health health);
std::string format_moment(WallTime time);

/// Changes with the content.
std::string etag_of(const Document& resource);
/// Whether a header such as If-Match names that tag.
bool names_etag(std::string_view header, std::string_view etag);

Document message(std::string_view id, const std::string& text, const Names& arguments = {},
                 Health severity = Health::ok);
/// {"error": ...}
Document error_of(const Refusal& refusal);

Response json_response(unsigned status, const Document& body);
/// With its ETag, and for 201 its address.
Response resource_response(unsigned status, Document body);
Response error_response(const Refusal& refusal);

}  // namespace perdure::fabric
