#pragma once

// What a rank and perdured say to each other, one message to a packet.

#include <cstdint>
#include <optional>
#include <variant>

#include "base/bytes.hpp"
#include "checkpoint/engine/flush_task.hpp"
#include "checkpoint/engine/protector.hpp"

namespace perdure::protocol {

inline constexpr std::uint32_t version = 4;
inline constexpr std::size_t most_packet_bytes = 64 * kib;

/// The first packet each way, and the same in every version: "PRDRHELO" and a 32-bit version.
Bytes greeting(std::uint32_t speaks = version);
std::optional<std::uint32_t> parse_greeting(ByteView packet);

// From a rank.

struct Join {
  StoreAddress store;
  std::optional<std::uint32_t> owner;
  Attempt attempt;
  std::uint32_t rank = 0;
  std::uint32_t threads = 1;
  Duration timeout{0};
  Duration heartbeat{0};
  Duration watchdog{0};
};
struct Copying {
  bool now = false;
};
struct Leave {
  bool in_haste = false;  ///< The rank hasn't heard the end of all its tasks, so slots remain.
};

/// Asks for a PeerServer.
struct Serve {
  std::string where;
  net::Options options;
};
struct Protect {
  ParityTask task;
  net::Options options;
};
/// See Protector::decide.
struct Decided {
  WriteId write;
  bool complete = false;
};

/// See Protector::stop_waiting.
struct Alone {};

// From the daemon.

struct Serving {
  std::string address;  ///< Empty if it can't.
};

struct StepDone {
  std::uint64_t task = 0;
  Status outcome;
};
/// The daemon can't open the slot, though the rank may still have it mapped.
struct Declined {
  std::uint64_t task = 0;
};
/// Sent while the rank has tasks there.
struct Heartbeat {
  std::uint64_t progress = 0;
};

using Message = std::variant<Join, FlushTask, Copying, Leave, StepDone, Declined, Heartbeat, Serve,
                             Protect, Decided, Alone, Serving>;

Bytes encode(const Message& message);
std::optional<Message> decode(ByteView packet);

}  // namespace perdure::protocol
