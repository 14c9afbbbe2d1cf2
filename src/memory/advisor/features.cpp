#include "memory/advisor/features.hpp"

#include <algorithm>
#include <cmath>

namespace perdure::advisor {
namespace {

double part_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

std::optional<Situation> situation_of(const Workload& workload, const Shares& shares,
                                      const Link& link) {
  const std::optional<Traffic> traffic = traffic_at(workload, shares);
  if (!traffic) return std::nullopt;
  Situation situation{.link = link};
  situation.rates.add(*traffic, 1 / workload.local_seconds);
  situation.local_share = 1 - part_of(static_cast<double>(freed_bytes(workload, shares)),
                                      static_cast<double>(workload.size()));
  return situation;
}

Row cost_terms(const Situation& situation) {
  const Traffic& rates = situation.rates;
  const Link& link = situation.link;
  const double busy = std::min(link.utilisation(), 0.95);
  const double byte_seconds = part_of(1, link.bandwidth);
  // The mean wait in an M/D/1 queue.
  const double queue_seconds = busy / (1 - busy) * load_block_bytes * byte_seconds / 2;
  const double random_faults = std::max(0.0, rates.remote_faults - rates.sequential_faults);
  const double link_time = rates.bytes_moved() * byte_seconds / (1 - busy);
  return {rates.local_faults * 10e-6, random_faults * 40e-6, rates.sequential_faults * 40e-6,
          rates.writes * 10e-6, rates.bytes_touched * 0.1e-9, rates.bytes_read * 0.3e-9,
          rates.bytes_written * 0.3e-9, rates.bytes_evicted * 0.1e-9,
          random_faults * (link.latency_seconds + queue_seconds),
          rates.sequential_faults * (link.latency_seconds + queue_seconds),
          rates.writes * (link.latency_seconds + queue_seconds) / 2,
          random_faults * queue_seconds / 10, rates.bytes_read * byte_seconds / 2,
          rates.bytes_written * byte_seconds / 2,
          // Reading ahead and writing back hide behind the computing, until they take longer.
          std::max(0.0, link_time - 1) / 2};
}

double estimate_slowdown(const Situation& situation, const Row& weights) {
  const Row terms = cost_terms(situation);
  double slowdown = 1;
  for (std::size_t index = 0; index < terms.size(); ++index) {
    slowdown += terms[index] * (weights.empty() ? 1 : weights[index]);
  }
  return slowdown;
}

Row features_of(const Situation& situation) {
  const Traffic& rates = situation.rates;
  const Link& link = situation.link;
  return {situation.local_share,
          link.latency_seconds * 1e4,
          part_of(1e9, link.bandwidth),
          link.utilisation(),
          std::log1p(rates.remote_faults / 1e4),
          std::log1p(rates.local_faults / 1e4),
          std::log1p(rates.writes / 1e4),
          std::log1p(rates.bytes_read / 1e9),
          std::log1p(rates.bytes_written / 1e9),
          std::log1p(rates.bytes_touched / 1e9),
          std::log1p(part_of(rates.bytes_read, rates.reads) / 4096),
          part_of(rates.sequential_faults, rates.remote_faults),
          std::log1p(rates.remote_faults * link.latency_seconds),
          std::log1p(part_of(rates.bytes_moved(), link.bandwidth))};
}

}  // namespace perdure::advisor
