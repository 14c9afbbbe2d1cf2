#pragma once

// How the verbs find a service, and its folder.

#include "base/descriptor.hpp"
#include "cluster/http/redfish_client.hpp"
#include "verb.hpp"

namespace perdure::cli {

inline constexpr Parameter state_option{
    "--state", Arity::optional, "The service's folder (default: ~/.local/state/perdure/fabric)",
    "DIR"};

/// An absolute path.
Result<std::string> state_folder(const Arguments& arguments);
/// Makes the folder, and keeps any other service out of it while the descriptor is open.
Result<Descriptor> lock_state(const std::string& folder);
/// Leaves word for the clients on this host.
Status announce(const std::string& folder, const std::string& url, const std::string& certificate);

/// With the options that say where the service is, and who is asking.
std::vector<Parameter> with_connection(std::vector<Parameter> own);
Result<http::RedfishClient::Options> service_of(const Arguments& arguments);
/// It says what a task is waiting for, and an interrupt cancels that.
Result<std::unique_ptr<http::RedfishClient>> connect(const Arguments& arguments);

}  // namespace perdure::cli
