#include "doctor/bucket_probe.hpp"

#include <algorithm>

#include "base/host.hpp"
#include "storage/tiers/open_tier.hpp"

namespace perdure::cli {
namespace {

/// Somebody is waiting for the answer.
constexpr Duration longest_wait = std::chrono::seconds(10);

Result<Speeds> measure(Tier& tier) {
  PERDURE_TRY(tier.list(""));
  const std::string key = fmt::format("perdure-probe-{:016x}", random_id());
  const Bytes bytes(4 * mib);
  Clock& clock = real_clock();
  const Instant start = clock.now();
  PERDURE_TRY(tier.put(key, bytes));
  const Instant written = clock.now();
  Status status = status_of(tier.get(key, bytes.size()));
  const Instant read = clock.now();
  status.also(tier.remove(key));
  PERDURE_TRY(status);
  const auto size = static_cast<double>(bytes.size());
  return Speeds{size / to_seconds(written - start), size / to_seconds(read - written)};
}

}  // namespace

FolderProbe probe_bucket(const std::string& url, Duration timeout) {
  const auto tier = open_tier({.path = url, .timeout = std::min(timeout, longest_wait)});
  FolderProbe probe{.exists = true, .file_system = "s3"};
  if (const Result<Speeds> speeds = measure(*tier); speeds.ok()) {
    probe.speeds = *speeds;
  } else {
    probe.failure = speeds.error();
  }
  return probe;
}

FolderProbe probe_pool(const std::string& url, Duration timeout) {
  const auto tier = open_tier({.path = url, .timeout = std::min(timeout, longest_wait)});
  const Result<VolumeFacts> facts = tier->facts();
  FolderProbe probe{!facts.is(ErrorKind::not_found), "pool", facts.value_or({.in_memory = true})};
  if (!probe.exists) return probe;
  // A small quota is no fault.
  const Result<Speeds> speeds = facts.ok() ? measure(*tier) : facts.error();
  if (speeds.ok()) {
    probe.speeds = *speeds;
  } else if (!speeds.is(ErrorKind::no_space)) {
    probe.failure = speeds.error();
  }
  return probe;
}

}  // namespace perdure::cli
