#include "storage/s3/retry.hpp"

#include <algorithm>
#include <array>

namespace perdure::s3 {
namespace {

using namespace std::chrono_literals;

constexpr int usual_tries = 12;
constexpr int few_tries = 3;
constexpr Duration first_pause = 100ms;
constexpr Duration longest_pause = 15s;
constexpr Duration longest_stall = 30s;

}  // namespace

bool is_transient(int status, std::string_view code) {
  constexpr auto codes = std::to_array<std::string_view>({
      "InternalError", "ServiceUnavailable", "SlowDown",  // These may also come inside a 200.
      "RequestTimeout", "OperationAborted", "ConditionalRequestConflict", "TemporaryRedirect",
      "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch",  // Harm on the way there.
  });
  constexpr std::array statuses{408, 429, 500, 502, 503, 504};
  return std::ranges::count(codes, code) + std::ranges::count(statuses, status) > 0;
}

RetryLimits retry_limits(Duration timeout, Health health, std::optional<int> most_tries) {
  const int tries = most_tries.value_or(usual_tries);
  const Duration stall_limit = std::min(timeout / 8, longest_stall);
  if (health == Health::failing) return {std::min(tries, few_tries), stall_limit, stall_limit};
  return {tries, std::min(timeout / 2, 10 * longest_stall * std::max(1, tries / usual_tries)),
          stall_limit};
}

std::optional<Duration> next_pause(const RetryLimits& limits, Health health,
                                   const FailedTry& failed, std::uint64_t random) {
  // A server that has never answered is more likely a mistake than an outage.
  const bool silent =
      failed.breakdown == Breakdown::unreachable || failed.breakdown == Breakdown::stalled;
  if (failed.breakdown == Breakdown::hopeless || failed.number >= limits.tries ||
      (health == Health::unknown && silent && failed.number >= few_tries)) {
    return std::nullopt;
  }
  const Duration most =
      std::min(first_pause * (1 << std::min(failed.number - 1, 16)), longest_pause);
  const Duration pause = most / 2 + Duration(random % static_cast<std::uint64_t>(most.count() / 2));
  if (failed.elapsed + pause >= limits.patience) return std::nullopt;
  return pause;
}

}  // namespace perdure::s3
