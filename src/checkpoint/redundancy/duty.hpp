#pragma once

// One rank's share of making a write redundant: it fetches segments, and stores their parity.

#include <functional>
#include <map>
#include <vector>

#include "checkpoint/redundancy/source.hpp"

namespace perdure {

struct Duty {
  ParityName name;
  std::vector<ParityPiece> pieces;
  std::map<std::uint32_t, Addresses> servers;  ///< For each shard that the pieces are of.
};

void encode(Encoder& out, const Duty& duty);
Duty decode_duty(Decoder& in);

struct DutyContext {
  const Store& store;
  net::Options options;
  /// Called between chunks, and may end the work with an error.
  std::function<Status()> carry_on;
  /// Called when a shard isn't there. It pauses and returns true if that may yet change.
  std::function<bool()> await_shard;
};

/// Doing it twice is harmless.
Status do_duty(const DutyContext& context, const Series& series, const WriteId& write,
               const Duty& duty);

}  // namespace perdure
