#pragma once

#include "cluster/fabric/device.hpp"

namespace perdure::fabric {

/// Some devices of one kind. What is empty or 0 doesn't matter.
struct Need {
  std::string kind;
  std::uint32_t count = 1;        ///< In units.
  std::uint64_t total_bytes = 0;  ///< In place of a count.
  std::string model;              ///< Whole words of it, in either case.
  Labels labels;
  std::string enclosure;
  std::uint32_t cores = 0;  ///< With the next, of each unit.
  std::uint64_t bytes = 0;
  std::uint64_t host_bytes = 0;  ///< The least memory of its own, of a host that reports any.
  bool is_exact = false;         ///< Nothing may be larger than was asked for.

  /// "kind", "model", "labels", "enclosure" or "size"; "" if the device would do.
  std::string_view mismatch(const Device& device) const;
  bool matches(const Device& device) const { return mismatch(device).empty(); }

  /// With the next, in units or in bytes.
  std::uint64_t amount() const { return total_bytes > 0 ? total_bytes : count; }
  std::uint64_t amount_in(const Device& device) const {
    return total_bytes > 0 ? device.bytes * device.units : device.units;
  }
  std::string format_amount(std::uint64_t amount) const;
  /// "2 gpu of model H100"
  std::string describe() const;
};

/// For another that could stand in for `device`.
Need need_like(const Device& device);

/// How a system's devices lie in failure domains.
enum class Spread : std::uint8_t {
  any,
  together,  ///< All in one.
  apart,     ///< No two of a kind in one.
};

}  // namespace perdure::fabric
