#pragma once

// Hardware, as a driver reports it.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace perdure::fabric {

using Labels = std::map<std::string, std::string>;
using Names = std::vector<std::string>;

/// The kinds that mean something to the service. Any other word is a kind too.
namespace kind {
inline constexpr const char* compute = "compute";
inline constexpr const char* gpu = "gpu";
inline constexpr const char* fpga = "fpga";
inline constexpr const char* memory = "memory";
inline constexpr const char* drive = "drive";
inline constexpr const char* nic = "nic";
}  // namespace kind

enum class Health : std::uint8_t { ok, warning, critical };

struct Device {
  std::string id;
  std::string kind;
  std::string model;
  Labels labels;
  Names zones;  ///< It can be combined with any device that shares one.
  std::string enclosure;
  std::string domain;       ///< Devices of one domain fail together.
  std::uint32_t units = 1;  ///< How many processors, modules or drives it has.
  std::uint32_t cores = 0;  ///< Of each unit.
  std::uint64_t bytes = 0;  ///< Of each unit; of a host, its own memory, if that is known.
  double watts = 0;         ///< While it is attached.

  Health health = Health::ok;
  bool is_offered = true;    ///< Otherwise its owner keeps it back.
  bool is_in_use = false;    ///< As far as the driver can tell.
  bool is_changing = false;  ///< Its fabric is still at work on it. Not stored.
  std::string holder;        ///< The system that has it, by the fabric's name for that.
  Names paths;               ///< Those that are up.
  std::string path;          ///< The one in use, if it has a choice.
  std::string handle;        ///< What a job on the driver's host calls it.

  bool has_lost_path() const;
  /// No other path would help.
  bool has_failed() const { return health == Health::critical || (!path.empty() && paths.empty()); }
  bool operator==(const Device&) const = default;
};

struct Enclosure {
  std::string id;
  double budget_watts = 0;  ///< 0 for none.
  double base_watts = 0;    ///< While it is on.
  bool can_switch = false;
  bool is_on = true;

  bool operator==(const Enclosure&) const = default;
};

struct Inventory {
  std::vector<Device> devices;
  std::vector<Enclosure> enclosures;
};

/// Up to 64 letters, digits, dots, dashes and underscores, starting with a letter or a digit. It is
/// safe in a URL, a path and a command line.
bool is_identifier(std::string_view text);
/// With an underscore for each other character.
std::string as_identifier(std::string_view text);

/// What a system's share of a pool is called there, apart from the names that users choose.
inline std::string pool_name_of(const std::string& holder) { return "fabric-" + holder; }

std::string listed(const Names& names, std::string_view separator = ", ");

}  // namespace perdure::fabric
