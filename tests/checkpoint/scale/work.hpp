#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace perdure {

enum Measure : std::uint8_t {
  file_calls,
  file_bytes,
  entries_listed,
  collective_calls,
  collective_bytes,  ///< That it passes in or gets out.
  connections,       ///< Made or accepted.
  messages,          ///< Sent or received.
  measures,
};

inline constexpr std::array<std::string_view, measures> measure_names{
    "File calls",       "File bytes",  "Entries listed", "Collective calls",
    "Collective bytes", "Connections", "Messages"};

/// What one node has done.
using Work = std::array<std::atomic<std::uint64_t>, measures>;

}  // namespace perdure
