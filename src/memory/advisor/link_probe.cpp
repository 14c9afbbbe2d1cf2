#include "memory/advisor/link_probe.hpp"

#include <algorithm>

#include "memory/advisor/regression.hpp"
#include "memory/advisor/testbed.hpp"
#include "storage/remote/control.hpp"

namespace perdure::advisor {
namespace {

constexpr auto sampling_time = std::chrono::milliseconds(250);
constexpr std::uint64_t probe_unit = 4 * kib;
constexpr std::uint64_t probe_block = 4 * mib;

struct Probe {
  remote::Url url;
  net::Secret secret{};

  static Result<Probe> of(const Access& access) {
    Probe probe;
    PERDURE_ASSIGN(probe.url, remote::Url::parse(access.url));
    PERDURE_ASSIGN(probe.secret, remote::secret_of(access.token));
    return probe;
  }

  Result<double> bytes_served() const {
    double bytes = 0;
    for (const std::string& address : url.pools) {
      PERDURE_ASSIGN(const remote::PoolStatus status, remote::pool_status(address, secret));
      bytes += static_cast<double>(status.bytes_read + status.bytes_written);
    }
    return bytes;
  }

  /// What the pools serve to all their clients, while `action` is repeated.
  Result<double> rate_during(const std::function<Status()>& action) const {
    PERDURE_ASSIGN(const double before, bytes_served());
    const Instant start = real_clock().now();
    while (real_clock().now() < start + sampling_time) PERDURE_TRY(action());
    PERDURE_ASSIGN(const double after, bytes_served());
    return std::max(0.0, after - before) / to_seconds(real_clock().now() - start);
  }

  /// Over the network even on the pool's host, since its counters miss what a mapping moves.
  Result<std::unique_ptr<remote::Memory>> borrow_block() const {
    remote::Url unmapped = url;
    unmapped.direct = false;
    PERDURE_ASSIGN(const auto client, remote::Client::connect(unmapped, secret));
    PERDURE_ASSIGN(auto memory, remote::borrow(client, probe_block, probe_unit));
    PERDURE_TRY(memory->write(0, Bytes(probe_block, std::byte{1})));
    return memory;
  }

  /// Among the quickest, which have queued behind nothing.
  Result<double> round_trip_seconds() const {
    constexpr std::size_t most_trips = 200;
    PERDURE_ASSIGN(const auto memory, borrow_block());
    Bytes page(probe_unit);
    Row seconds;
    const Instant end = real_clock().now() + sampling_time;
    do {
      const Instant start = real_clock().now();
      PERDURE_TRY(memory->read(0, page));
      seconds.push_back(to_seconds(real_clock().now() - start));
    } while (seconds.size() < most_trips && real_clock().now() < end);
    return quantile(seconds, 0.1);
  }

  Result<double> added_latency() const {
    PERDURE_ASSIGN(const auto testbed, Testbed::start(probe_block));
    PERDURE_ASSIGN(const Probe nearby, of(testbed->access()));
    PERDURE_ASSIGN(const double here, nearby.round_trip_seconds());
    PERDURE_ASSIGN(const double there, round_trip_seconds());
    return std::max(0.0, there - here);
  }

  Result<double> bandwidth() const {
    PERDURE_ASSIGN(const auto memory, borrow_block());
    Bytes block(probe_block);
    return rate_during([&] { return memory->read(0, block); });
  }

  Result<double> load() const {
    return rate_during([] {
      real_clock().sleep(sampling_time);
      return Status{};
    });
  }
};

}  // namespace

Result<Link> find_link(const LinkWords& words) {
  if (words.pool.empty()) return stated_link(words);
  PERDURE_ASSIGN(const Probe probe, Probe::of({words.pool}));
  Link link;
  if (words.load.empty()) {
    PERDURE_ASSIGN(link.load, probe.load());
  }
  if (words.latency.empty()) {
    PERDURE_ASSIGN(link.latency_seconds, probe.added_latency());
  }
  if (words.bandwidth.empty()) {
    PERDURE_ASSIGN(link.bandwidth, probe.bandwidth());
  }
  return stated_link(words, link);
}

}  // namespace perdure::advisor
