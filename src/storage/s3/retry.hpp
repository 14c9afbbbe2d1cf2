#pragma once

// When to send a request again, and how long to wait first. No I/O.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.hpp"
#include "storage/s3/http.hpp"

namespace perdure::s3 {

/// Whether the same request may fare better later. `code` is that of S3's error document.
bool is_transient(int status, std::string_view code);

/// What a tier's earlier requests have shown of its server.
enum class Health : std::uint8_t { unknown, working, failing };

struct RetryLimits {
  int tries = 0;
  Duration patience{};     ///< No try starts later than this after the first.
  Duration stall_limit{};  ///< For the first try.
};

/// Gives up well within `timeout`, so that whoever waits that long learns the cause. A server that
/// is known to be failing gets little time, since a job has many requests left to make.
RetryLimits retry_limits(Duration timeout, Health health, std::optional<int> most_tries);

struct FailedTry {
  int number = 1;
  Duration elapsed{};  ///< Since the first began.
  Breakdown breakdown = Breakdown::none;
};

/// How long to pause before the next try, or nothing if there is to be none.
std::optional<Duration> next_pause(const RetryLimits& limits, Health health,
                                   const FailedTry& failed, std::uint64_t random);

}  // namespace perdure::s3
