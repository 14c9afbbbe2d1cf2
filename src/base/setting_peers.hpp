#pragma once

// The values of the settings that concern other nodes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure {

/// The `listen` setting, taken apart.
struct ListenPlace {
  /// An address without brackets, or the name of an interface or host. Empty: this host's address.
  std::string host;
  std::optional<std::uint32_t> prefix_bits;  ///< Makes `host` a subnet.
  std::uint16_t port = 0;                    ///< The first to try; 0 for any.

  bool operator==(const ListenPlace&) const = default;
};

/// Checks the spelling alone, since each node has its own names and addresses.
Result<ListenPlace> parse_listen(std::string_view text);

Result<Scheme> parse_scheme(std::string_view text);
Result<Transport> parse_transport(std::string_view text);

}  // namespace perdure
