#include "memory/advisor/testbed.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <random>

#include "base/escapes.hpp"
#include "base/threads.hpp"
#include "memory/advisor/features.hpp"
#include "memory/advisor/quantities.hpp"
#include "storage/remote/control.hpp"

namespace perdure::advisor {
namespace {

/// Each has one read under way at most, and one alone couldn't fill a link that has latency.
constexpr std::size_t load_threads = 3;

Result<std::string> new_token() {
  PERDURE_ASSIGN(const net::Secret random, net::make_secret());
  return to_hex(random);
}

}  // namespace

Result<std::unique_ptr<Testbed>> Testbed::start(std::uint64_t bytes) {
  std::unique_ptr<Testbed> testbed(new Testbed);
  PERDURE_ASSIGN(testbed->access_.token, new_token());
  // The slack is for regions' last pages, and whatever else the workload keeps in a pool.
  pool::ServerOptions options{.size = round_up(bytes + bytes / 8, mib) + 32 * mib,
                              .shape = pool::Shape{}};
  PERDURE_ASSIGN(options.network.secret, remote::secret_of(testbed->access_.token));
  auto server = pool::start_server(options);
  if (!server.ok()) return server.error().within("cannot start a pool to measure with");
  testbed->server_ = *std::move(server);
  testbed->access_.url = fmt::format("pool://{}/advise", testbed->server_->address());

  PERDURE_ASSIGN(const remote::Url url, remote::Url::parse(testbed->access_.url));
  PERDURE_ASSIGN(const auto client, remote::Client::connect(url, options.network.secret));
  PERDURE_ASSIGN(testbed->ballast_, remote::borrow(client, load_block_bytes, load_block_bytes));
  PERDURE_TRY(testbed->ballast_->write(0, Bytes(load_block_bytes, std::byte{1})));
  return testbed;
}

Result<Timing> Testbed::with_link(const Link& link, const std::function<Result<Timing>()>& action) {
  if (link.utilisation() >= 1) {
    return make_error(ErrorKind::invalid_argument, "a load of {} leaves nothing of a link of {}",
                      format_rate(link.load), format_rate(link.bandwidth));
  }
  PERDURE_TRY(await_leavers());
  server_->reshape(
      {from_seconds(link.latency_seconds), static_cast<std::uint64_t>(link.bandwidth)});
  std::stop_source stop;
  std::array<Status, load_threads> outcomes;
  std::vector<std::jthread> threads;
  Result<Timing> timing = without_exceptions([&] {
    for (std::uint32_t index = 0; index < load_threads && link.load > 0; ++index) {
      threads.push_back(start_thread("perdure-load", [&, index] {
        outcomes[index] = make_load(link.load / load_threads, index, stop.get_token());
      }));
    }
    return action();
  });
  stop.request_stop();
  threads.clear();
  for (const Status& outcome : outcomes) {
    if (!outcome.ok()) return outcome.error().within("cannot load the link");
  }
  return timing;
}

// The pool learns that a process has ended a moment after we do, and has no room for two.
Status Testbed::await_leavers() const {
  PERDURE_ASSIGN(const net::Secret secret, remote::secret_of(access_.token));
  const Instant deadline = real_clock().now() + std::chrono::seconds(30);
  while (real_clock().now() < deadline) {
    PERDURE_ASSIGN(const auto status, remote::pool_status(server_->address(), secret));
    const auto has_others = [](const remote::TenantStatus& tenant) { return tenant.leases > 1; };
    if (std::ranges::none_of(status.tenants, has_others)) return {};
    real_clock().sleep(std::chrono::milliseconds(1));
  }
  return Error{ErrorKind::busy,
               "a process of the last run still uses the pool; the command must wait for all that "
               "it starts"};
}

Status Testbed::make_load(double rate, std::uint32_t seed, const std::stop_token& stop) {
  std::mt19937 dice(seed);
  std::exponential_distribution<double> gap_seconds(rate / load_block_bytes);
  Bytes block(load_block_bytes);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  // A read that is late doesn't put off the next, so the load doesn't yield to the workload.
  for (Instant due = real_clock().now();;) {
    due += from_seconds(gap_seconds(dice));
    never.wait_until(lock, stop, due, [] { return false; });
    if (stop.stop_requested()) return {};
    PERDURE_TRY(ballast_->read(0, block));
  }
}

}  // namespace perdure::advisor
