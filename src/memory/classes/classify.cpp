#include "memory/classes/classify.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <tuple>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace perdure::classes {
namespace {

enum class Kind : std::uint8_t { local, hbm, remote, cxl, nvm, gpu };
constexpr std::array<std::string_view, 6> kind_names{"local", "hbm", "remote", "cxl", "nvm", "gpu"};

/// Nodes share a class up to this much more latency than its nearest has.
constexpr double same_class_within = 1.15;
/// A node without processors that has this much more bandwidth than their own is HBM.
constexpr double hbm_bandwidth_factor = 1.5;

/// One node, as seen from some processors.
struct Seen {
  const Node* node = nullptr;
  Kind kind = Kind::local;
  std::uint64_t latency_ns = 0;
  std::uint64_t bandwidth = 0;
  std::uint64_t distance = 0;
  bool is_near = false;
};

bool overlap(const Numbers& some, const Numbers& others) {
  return std::ranges::any_of(
      some, [&](std::uint32_t number) { return std::ranges::binary_search(others, number); });
}

std::optional<Kind> kind_by_subtype(const Node& node) {
  if (node.subtype == "HBM" || node.subtype == "MCDRAM") return Kind::hbm;
  if (node.subtype.ends_with("NVM")) return Kind::nvm;
  if (node.subtype.starts_with("CXL")) return Kind::cxl;
  if (node.subtype == "GPUMemory") return Kind::gpu;
  return std::nullopt;
}

/// hwloc puts a node without processors beside those that it is near. The kernel numbers such nodes
/// last, so a processor's own is the first that has it.
std::vector<const Node*> nodes_with_processors(const Topology& topology) {
  std::vector<const Node*> found;
  for (const bool is_plain : {true, false}) {
    for (const Node& node : topology) {
      const auto shares = [&](const Node* other) { return overlap(node.cpus, other->cpus); };
      if (kind_by_subtype(node).has_value() == is_plain || node.cpus.empty()) continue;
      if (std::ranges::none_of(found, shares)) found.push_back(&node);
    }
  }
  return found;
}

/// 0 stands for a figure that isn't known.
std::uint64_t least_known(std::uint64_t one, std::uint64_t other) {
  return one == 0 || other == 0 ? one + other : std::min(one, other);
}

std::uint64_t best_bandwidth(const Node& node, const Numbers& cpus) {
  std::uint64_t best = 0;
  for (const Rating& rating : node.bandwidths_mib_per_s) {
    if (overlap(rating.cpus, cpus)) best = std::max(best, rating.value * mib);
  }
  return best;
}

Kind kind_without_processors(const Node& node, const std::vector<const Node*>& homes) {
  if (const std::optional<Kind> named = kind_by_subtype(node)) return *named;
  for (const Node* home : homes) {
    const auto theirs = static_cast<double>(best_bandwidth(*home, home->cpus));
    const auto its = static_cast<double>(best_bandwidth(node, home->cpus));
    if (theirs > 0 && its >= hbm_bandwidth_factor * theirs) return Kind::hbm;
  }
  return Kind::cxl;
}

Seen look_at(const Node& node, const std::vector<const Node*>& homes, const Numbers& cpus) {
  Seen seen{
      .node = &node, .bandwidth = best_bandwidth(node, cpus), .is_near = overlap(node.cpus, cpus)};
  if (std::ranges::count(homes, &node) == 0) {
    seen.kind = kind_without_processors(node, homes);
  } else if (!seen.is_near) {
    seen.kind = Kind::remote;
  }
  for (const Rating& rating : node.latencies_ns) {
    if (overlap(rating.cpus, cpus)) seen.latency_ns = least_known(seen.latency_ns, rating.value);
  }
  for (const Node* home : homes) {
    const auto distance = node.distances.find(home->number);
    if (distance == node.distances.end() || !overlap(home->cpus, cpus)) continue;
    seen.distance = least_known(seen.distance, distance->second);
  }
  return seen;
}

bool share_a_class(const Seen& nearest, const Seen& other) {
  if (nearest.kind != other.kind) return false;
  if (nearest.kind == Kind::local) return true;
  if (nearest.latency_ns == 0 || other.latency_ns == 0) {
    return nearest.distance == other.distance && nearest.is_near == other.is_near;
  }
  return static_cast<double>(other.latency_ns) <=
         same_class_within * static_cast<double>(nearest.latency_ns);
}

/// Linux gives a latency only from a node's nearest processors, so often the distances must do.
void sort_by_latency(std::vector<Seen>& all) {
  const bool all_rated = std::ranges::count(all, std::uint64_t{0}, &Seen::latency_ns) == 0;
  std::ranges::stable_sort(all, {}, [&](const Seen& seen) {
    return std::tuple(seen.kind != Kind::local, all_rated ? seen.latency_ns : seen.distance,
                      !seen.is_near, seen.latency_ns, seen.kind);
  });
}

bool is_class_name(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return std::ranges::count(kind_names, kind) != 0;
}

Result<Numbers> allowed_processors() {
  std::vector<cpu_set_t> sets(16);  // Of 1,024 each; Linux allows 8,192.
  const std::size_t size = sets.size() * sizeof(cpu_set_t);
  if (::sched_getaffinity(0, size, sets.data()) != 0) {
    return system_failure("find the processors of", "this thread", errno);
  }
  Numbers cpus;
  for (std::uint32_t cpu = 0; cpu < 8 * size; ++cpu) {
    if (CPU_ISSET_S(cpu, size, sets.data())) cpus.push_back(cpu);
  }
  return cpus;
}

/// Read once, since that takes milliseconds. It lasts for the heaps of static objects.
Result<const Topology*> own_topology() {
  static std::mutex mutex;
  static const Topology* known = nullptr;
  const std::lock_guard lock(mutex);
  if (known == nullptr) {
    PERDURE_ASSIGN(Topology topology, read_topology());
    known = new Topology(std::move(topology));
  }
  return known;
}

}  // namespace

std::vector<MemoryClass> classify(const Topology& topology, const Numbers& cpus) {
  const std::vector<const Node*> homes = nodes_with_processors(topology);
  std::vector<Seen> all;
  for (const Node& node : topology) {
    if (node.is_allowed && node.bytes > 0) all.push_back(look_at(node, homes, cpus));
  }
  sort_by_latency(all);
  // Processors that have no memory of their own, or may not use it, get the nearest instead.
  if (!all.empty() && all.front().kind != Kind::local) {
    const Seen nearest = all.front();
    for (Seen& seen : all) {
      if (share_a_class(nearest, seen)) seen.kind = Kind::local;
    }
  }

  std::vector<MemoryClass> found;
  std::vector<Seen> firsts;
  for (const Seen& seen : all) {
    std::size_t index = 0;
    while (index < firsts.size() && !share_a_class(firsts[index], seen)) ++index;
    if (index == firsts.size()) {
      std::string name(kind_names.at(static_cast<std::size_t>(seen.kind)));
      const auto nearer = std::ranges::count(firsts, seen.kind, &Seen::kind);
      if (nearer > 0) name += std::to_string(nearer + 1);
      found.push_back({std::move(name), {}, 0, seen.latency_ns, seen.bandwidth, seen.distance});
      firsts.push_back(seen);
    }
    Numbers& nodes = found[index].nodes;
    nodes.insert(std::ranges::upper_bound(nodes, seen.node->number), seen.node->number);
    found[index].bytes += seen.node->bytes;
  }
  return found;
}

Result<MemoryClass> choose_class(const std::vector<MemoryClass>& found, std::string_view wanted) {
  auto chosen = found.end();
  for (const std::string_view item : split(wanted, ',')) {
    const std::string_view name = trimmed(item);
    if (!is_class_name(name)) {
      return make_error(ErrorKind::invalid_argument,
                        "{} is not a class of memory; write local, remote, hbm, cxl, nvm or gpu, "
                        "or a list such as hbm,local",
                        in_quotes(name));
    }
    if (chosen == found.end()) chosen = std::ranges::find(found, name, &MemoryClass::name);
  }
  if (chosen != found.end()) return *chosen;
  std::string names;
  for (const MemoryClass& one : found) names += (names.empty() ? "" : ", ") + one.name;
  return make_error(ErrorKind::not_found,
                    "this thread has no memory of the class {}, only {}; to fall back, end the "
                    "list with local",
                    in_quotes(wanted), names);
}

Result<std::vector<MemoryClass>> find_classes() {
  PERDURE_ASSIGN(const Topology* const topology, own_topology());
  PERDURE_ASSIGN(const Numbers cpus, allowed_processors());
  return classify(*topology, cpus);
}

}  // namespace perdure::classes
