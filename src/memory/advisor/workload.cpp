#include "memory/advisor/workload.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "memory/advisor/quantities.hpp"

namespace perdure::advisor {
namespace {

/// The fetches that `more` of the region's size in further cache would have saved.
double fetches_saved(const CurvePoint& point, double more) {
  double parts = more * static_cast<double>(point.refaults.size());
  double saved = 0;
  for (const double count : point.refaults) {
    saved += count * std::clamp(parts, 0.0, 1.0);
    parts -= 1;
  }
  return saved;
}

/// Misses fall off a cliff where the working set comes to fit, and the refaults say where that is.
Traffic traffic_between(const CurvePoint& low, const CurvePoint& high, double share) {
  const double all = fetches_saved(low, high.share - low.share);
  const double way = all > 0 ? fetches_saved(low, share - low.share) / all
                             : (share - low.share) / (high.share - low.share);
  Traffic traffic;
  traffic.add(low.traffic, 1 - way);
  traffic.add(high.traffic, way);
  return traffic;
}

std::uint64_t cache_bytes(const Region& region, double share) {
  const double bytes = std::round(share * static_cast<double>(region.size));
  return std::max(region.least_cache, static_cast<std::uint64_t>(bytes));
}

Result<std::size_t> index_of_region(const Workload& workload, std::string_view name) {
  std::vector<std::string_view> names;
  for (const Region& region : workload.regions) {
    if (region.name == name) return names.size();
    names.push_back(region.name);
  }
  return make_error(ErrorKind::not_found, "{} has no region {}; the nearest is {}", workload.name,
                    in_quotes(name), nearest_word(name, names));
}

}  // namespace

void Traffic::add(const Traffic& other, double weight) {
  remote_faults += weight * other.remote_faults;
  sequential_faults += weight * other.sequential_faults;
  local_faults += weight * other.local_faults;
  reads += weight * other.reads;
  writes += weight * other.writes;
  bytes_read += weight * other.bytes_read;
  bytes_written += weight * other.bytes_written;
  bytes_touched += weight * other.bytes_touched;
  bytes_evicted += weight * other.bytes_evicted;
}

std::uint64_t Workload::size() const {
  std::uint64_t total = 0;
  for (const Region& region : regions) total += region.size;
  return total;
}

std::uint64_t Workload::used() const {
  std::uint64_t total = 0;
  for (const Region& region : regions) total += region.size - region.untouched;
  return total;
}

std::optional<Traffic> traffic_at(const Region& region, double share) {
  if (share >= 1) return Traffic{};
  const CurvePoint* above = nullptr;
  for (const CurvePoint& point : region.curve) {
    if (point.share <= share) {
      return above == nullptr ? point.traffic : traffic_between(point, *above, share);
    }
    above = &point;
  }
  return std::nullopt;
}

std::optional<Traffic> traffic_at(const Workload& workload, const Shares& shares) {
  Traffic total;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    const std::optional<Traffic> traffic = traffic_at(workload.regions[index], shares[index]);
    if (!traffic) return std::nullopt;
    total.add(*traffic);
  }
  return total;
}

std::uint64_t freed_bytes(const Workload& workload, const Shares& shares) {
  std::uint64_t freed = 0;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    const Region& region = workload.regions[index];
    const std::uint64_t used = region.size - region.untouched;
    freed += used - std::min(used, cache_bytes(region, shares[index]));
  }
  return freed;
}

std::uint64_t pooled_bytes(const Workload& workload, const Shares& shares) {
  std::uint64_t pooled = 0;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    const Region& region = workload.regions[index];
    if (cache_bytes(region, shares[index]) < region.size) pooled += region.size;
  }
  return pooled;
}

Result<Shares> parse_shares(const Workload& workload, std::string_view text) {
  constexpr double unset = -1;
  Shares shares(workload.regions.size(), unset);
  double others = 1;
  const bool is_list = text.find('=') != std::string_view::npos;
  for (const std::string_view item : is_list ? split(text, ',') : std::vector{text}) {
    const std::size_t equals = item.find('=');
    const std::string_view name = equals == item.npos ? "*" : trimmed(item.substr(0, equals));
    PERDURE_ASSIGN(const double share, parse_fraction(item.substr(equals + 1)));
    if (name == "*") {
      others = share;
      continue;
    }
    PERDURE_ASSIGN(const std::size_t index, index_of_region(workload, name));
    shares[index] = share;
  }
  std::ranges::replace(shares, unset, others);
  return shares;
}

std::string format_shares(const Workload& workload, const Shares& shares) {
  if (std::ranges::count(shares, shares.front()) == std::ssize(shares)) {
    return fmt::format("{:g}", shares.front());
  }
  std::string text;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    text += fmt::format("{}{}={:g}", index == 0 ? "" : ",", workload.regions[index].name,
                        shares[index]);
  }
  return text;
}

Status check_workload_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789_.-";
  if (!name.empty() && name.size() < 128 && !name.starts_with('-') &&
      lower_case(name).find_first_not_of(allowed) == std::string::npos) {
    return {};
  }
  return make_error(ErrorKind::invalid_argument,
                    "{} can't name a workload; use up to 127 letters, digits, '_', '.' and '-'",
                    in_quotes(name));
}

}  // namespace perdure::advisor
