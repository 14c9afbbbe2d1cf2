#include "memory/advisor/plan_file.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "memory/advisor/quantities.hpp"

namespace perdure::advisor {
namespace {

constexpr std::array<std::string_view, 4> plan_sections{"workloads", "link", "dimms", "node"};
constexpr std::array<std::string_view, 4> plan_link_keys{"pool", "latency", "bandwidth", "load"};
constexpr std::array<std::string_view, 3> plan_node_keys{"memory", "slots", "pool_price_per_gib"};

Error unknown_plan_key(const IniEntry& entry, std::span<const std::string_view> keys) {
  return make_error(ErrorKind::invalid_argument, "[{}] has no key {}; the nearest is {}",
                    entry.section, in_quotes(entry.key), nearest_word(lower_case(entry.key), keys));
}

/// DIMMs are sold as "64 GB" and hold 64 GiB, so both mean that.
Result<std::uint64_t> parse_memory_size(std::string_view text) {
  std::string binary = lower_case(trimmed(text));
  if (binary.ends_with("gb") || binary.ends_with("tb")) binary.insert(binary.size() - 1, "i");
  Result<std::uint64_t> size = parse_size(binary);
  if (size.ok() && *size >= std::uint64_t{1} << 20) return size;
  return make_error(ErrorKind::invalid_argument, "{} is not a size of memory; write it like 64 GiB",
                    in_quotes(text));
}

Status take_link_key(const IniEntry& entry, LinkWords& link) {
  const std::string key = lower_case(entry.key);
  if (key == "pool") {
    link.pool = entry.value;
  } else if (key == "latency") {
    PERDURE_TRY(parse_latency(link.latency = entry.value));
  } else if (key == "bandwidth") {
    PERDURE_TRY(parse_bandwidth(link.bandwidth = entry.value));
  } else if (key == "load") {
    PERDURE_TRY(parse_load(link.load = entry.value, /*bandwidth=*/1));
  } else {
    return unknown_plan_key(entry, plan_link_keys);
  }
  return {};
}

Status take_node_key(const IniEntry& entry, Market& market) {
  const std::string key = lower_case(entry.key);
  if (key == "memory") {
    PERDURE_ASSIGN(market.node_memory, parse_memory_size(entry.value));
  } else if (key == "pool_price_per_gib") {
    PERDURE_ASSIGN(market.pool_price_per_gib, parse_price(entry.value));
  } else if (key == "slots") {
    market.slots = whole_number<std::uint32_t>(entry.value).value_or(0);
    if (market.slots > 0) return {};
    return make_error(ErrorKind::invalid_argument, "{} is not a number of slots, such as 16",
                      in_quotes(entry.value));
  } else {
    return unknown_plan_key(entry, plan_node_keys);
  }
  return {};
}

Status take_plan_line(const IniEntry& entry, Plan& plan) {
  if (entry.section == "link") return take_link_key(entry, plan.link);
  if (entry.section == "workloads") {
    PERDURE_ASSIGN(const double limit, parse_slowdown(entry.value));
    plan.entries.push_back({entry.key, limit, entry.line});
    return {};
  }
  if (entry.section != "dimms" && entry.section != "node") {
    return make_error(
        ErrorKind::invalid_argument, "{} is not under [workloads], [link], [dimms] or [node]{}",
        in_quotes(entry.key),
        entry.section.empty()
            ? ""
            : fmt::format("; did you mean [{}]?", nearest_word(entry.section, plan_sections)));
  }
  Market& market = plan.market ? *plan.market : plan.market.emplace();
  if (entry.section == "node") return take_node_key(entry, market);
  Dimm& dimm = market.dimms.emplace_back();
  PERDURE_ASSIGN(dimm.size, parse_memory_size(entry.key));
  PERDURE_ASSIGN(dimm.price, parse_price(entry.value));
  return {};
}

Status check_plan_is_whole(const Plan& plan) {
  if (plan.entries.empty()) {
    return Error{ErrorKind::invalid_argument,
                 "it names no workload; put a line like `kv = 15%` under [workloads]"};
  }
  if (plan.market && plan.market->dimms.empty()) {
    return Error{ErrorKind::invalid_argument,
                 "[node] needs prices; put a line like `64 GiB = 210` under [dimms]"};
  }
  if (!plan.link.pool.empty() || stated_link(plan.link).value_or({}).bandwidth > 0) return {};
  return Error{ErrorKind::invalid_argument,
               "it doesn't say what the link can carry; put `bandwidth = 1 GB/s` or `pool = URL` "
               "under [link]"};
}

}  // namespace

Result<Link> stated_link(const LinkWords& words, Link measured) {
  if (!words.latency.empty()) {
    PERDURE_ASSIGN(measured.latency_seconds, parse_latency(words.latency));
  }
  if (!words.bandwidth.empty()) {
    PERDURE_ASSIGN(measured.bandwidth, parse_bandwidth(words.bandwidth));
  }
  if (!words.load.empty()) {
    PERDURE_ASSIGN(measured.load, parse_load(words.load, measured.bandwidth));
  }
  return measured;
}

Result<Plan> parse_plan(const std::vector<IniEntry>& lines, const std::string& path) {
  Plan plan;
  std::map<std::pair<std::string, std::string>, std::size_t> first_lines;
  for (const IniEntry& entry : lines) {
    const std::string key = entry.section == "workloads" ? entry.key : lower_case(entry.key);
    const auto [first, is_new] = first_lines.emplace(std::pair(entry.section, key), entry.line);
    const Status taken = is_new ? take_plan_line(entry, plan)
                                : make_error(ErrorKind::invalid_argument, "line {} gives {} too",
                                             first->second, in_quotes(entry.key));
    if (!taken.ok()) return taken.error().within(fmt::format("{}:{}", path, entry.line));
  }
  const Status whole = check_plan_is_whole(plan);
  if (!whole.ok()) return whole.error().within(path);
  return plan;
}

}  // namespace perdure::advisor
