// Transfers of 1 MiB to and from pools, beside a plain TCP stream.

#include <algorithm>

#include "base/host.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "memory/pool/server.hpp"
#include "raw_rates.hpp"
#include "storage/remote/memory.hpp"
#include "storage/remote/objects.hpp"

namespace perdure::bench {
namespace {

struct PoolWay {
  const char* name;
  std::size_t pools;
  bool direct;
  std::optional<double> target;
};

constexpr std::array pool_ways{PoolWay{"one pool, TCP", 1, false, 1.25},
                               PoolWay{"one pool, mapped", 1, true, {}},
                               PoolWay{"2 + 1 parity, TCP", 3, false, {}}};
constexpr std::array pool_transfers{"Write", "Read", "Put an object", "Get an object"};

class PoolTrial {
 public:
  PoolTrial(std::uint64_t size, const net::Secret& secret) : size_(size), secret_(secret) {}

  Status start() {
    for (const std::uint64_t size : {size_ + 2 * mib, size_ / 2 + mib, size_ / 2 + mib}) {
      // Each piece of an object takes one more page, for its checksums.
      PERDURE_ASSIGN(servers_.emplace_back(),
                     pool::start_server({"127.0.0.1", {secret_}, {}, size + size_ / 128}));
    }
    return {};
  }

  Status run(const PoolWay& way, Samples& samples) {
    remote::Url url{{}, fmt::format("bench-{:x}", random_id()), way.pools > 1 ? 1U : 0U};
    for (std::size_t at = 0; at < way.pools; ++at) url.pools.push_back(servers_[at]->address());
    url.direct = way.direct;
    PERDURE_ASSIGN(const auto client, remote::Client::connect(url, secret_));
    PERDURE_TRY(time_memory(client, way, samples));
    // Objects of this size are never mapped.
    return way.direct ? Status{} : time_objects(client, way, samples);
  }

 private:
  /// The first and last word tell each transfer's bytes from the others'.
  void stamp(std::uint64_t index) { words_.front() = words_.back() = index; }
  Status check(std::uint64_t index) const {
    if (words_.front() == index && words_.back() == index) return {};
    return Error{ErrorKind::damaged, "a transfer has given wrong bytes"};
  }
  MutableBytes buffer() { return std::as_writable_bytes(std::span(words_)); }

  template <class Transfer>
  Status time(const PoolWay& way, const char* name, Samples& samples, const Transfer& transfer) {
    const Instant start = real_clock().now();
    for (std::uint64_t index = 0; index < size_ / mib; ++index) PERDURE_TRY(transfer(index));
    samples.add(fmt::format("{}: {}", way.name, name),
                to_seconds(real_clock().now() - start) * mib / static_cast<double>(size_));
    return {};
  }

  Status time_memory(const std::shared_ptr<remote::Client>& client, const PoolWay& way,
                     Samples& samples) {
    PERDURE_ASSIGN(const auto memory, remote::borrow(client, size_, mib));
    const auto write = [&](std::uint64_t index) {
      stamp(index);
      return memory->write(index * mib, buffer());
    };
    Samples warm_up;
    PERDURE_TRY(time(way, pool_transfers[0], warm_up, write));
    PERDURE_TRY(time(way, pool_transfers[0], samples, write));
    return time(way, pool_transfers[1], samples, [&](std::uint64_t index) -> Status {
      PERDURE_TRY(memory->read(index * mib, buffer()));
      return check(index);
    });
  }

  Status time_objects(const std::shared_ptr<remote::Client>& client, const PoolWay& way,
                      Samples& samples) {
    PERDURE_TRY(remote::create_name(client));
    let_pools_zero();
    PERDURE_TRY(time(way, pool_transfers[2], samples, [&](std::uint64_t index) {
      stamp(index);
      return remote::put_object(client, std::to_string(index), buffer());
    }));
    const auto get = [&](std::uint64_t index) -> Status {
      PERDURE_ASSIGN(const auto object, remote::open_object(client, std::to_string(index)));
      PERDURE_TRY(object->read(0, buffer()));
      return check(index);
    };
    PERDURE_TRY(time(way, pool_transfers[3], samples, get));
    for (std::uint64_t index = 0; index < size_ / mib; ++index) {
      PERDURE_TRY(remote::remove_object(*client, std::to_string(index)));
    }
    let_pools_zero();
    return {};
  }

  /// They do that in the background, where it would slow whatever is timed next.
  void let_pools_zero() const { real_clock().sleep(Duration(50'000'000 + size_ / 2)); }

  const std::uint64_t size_;
  const net::Secret secret_;
  std::vector<std::unique_ptr<pool::Server>> servers_;
  std::vector<std::uint64_t> words_ = std::vector<std::uint64_t>(mib / 8, 0x0123456789abcdef);
};

}  // namespace

Status run_pool(const Plan& plan, Section& section) {
  const std::uint64_t size = round_up(plan.size, mib);
  section.title =
      fmt::format("1 MiB, as {} moves in one transfer after another", format_size(size));
  if (memory_facts().headroom_bytes < 4 * size) {
    section.notes.push_back(fmt::format("Skipped: it needs {} of memory.", format_size(4 * size)));
    return {};
  }
  PERDURE_ASSIGN(const net::Secret secret, net::make_secret());
  PoolTrial trial(size, secret);
  PERDURE_TRY(trial.start());
  Samples samples;
  for (int round = 0; round < plan.rounds; ++round) {
    PERDURE_ASSIGN(const double link, loopback_rate(size));
    samples.add("link", mib / link);
    for (const PoolWay& way : pool_ways) PERDURE_TRY(trial.run(way, samples));
  }
  for (const PoolWay& way : pool_ways) {
    for (std::size_t index = 0; index < (way.direct ? 2 : pool_transfers.size()); ++index) {
      const char* const name = pool_transfers.at(index);
      section.add({name, samples[fmt::format("{}: {}", way.name, name)], "loopback TCP",
                   samples["link"], Ratio::times_longer, index < 2 ? way.target : std::nullopt},
                  way.name);
    }
  }
  return {};
}

}  // namespace perdure::bench
