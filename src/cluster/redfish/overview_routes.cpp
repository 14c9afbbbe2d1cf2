// All of the state at a glance: as JSON, for the page and the command line, and for Prometheus.

#include <algorithm>

#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/views.hpp"

namespace perdure::fabric {
namespace {

/// Below this reading of the metric that has their kind's name, a system's blocks count as idle.
constexpr double idle_reading = 0.05;

const Names standings{"free", "reserved", "composed", "drained", "failed"};

const char* standing_of(const State& state, const Block& block) {
  if (block.has_failed()) return "failed";
  if (!block.system.empty() || state.is_claimed(block.id())) return "composed";
  return !block.is_usable() ? "drained" : block.is_kept() ? "reserved" : "free";
}

/// By kind: how many have each standing, and are stranded.
using Pools = std::map<std::string, std::map<std::string, std::uint64_t>>;

/// A device is stranded if it is free where no host is, so that no new system can have it, or if
/// its system leaves it idle.
Pools pools_of(const Call& call, const State& state) {
  std::set<std::string> zones_with_hosts;
  for (const auto& [name, zone] : state.stock().zones()) {
    for (const Lot* lot : zone.lots) {
      if (lot->sample.kind == kind::compute && !lot->free.empty()) zones_with_hosts.insert(name);
    }
  }
  Pools pools;
  for (const auto& [id, block] : state.blocks()) {
    auto& pool = pools[block.device.kind];
    for (const std::string& standing : standings) pool[standing];
    ++pool[standing_of(state, block)];
    const auto readings = call.parts.warden->readings_of(block.system);
    const double* const use = find_in(readings, block.device.kind);
    const bool is_cut_off =
        is_free(state, block) && std::ranges::none_of(block.device.zones, [&](auto& zone) {
          return zones_with_hosts.contains(zone);
        });
    pool["stranded"] += is_cut_off || (use && *use < idle_reading) ? 1 : 0;
  }
  return pools;
}

Document system_summary(const Call& call, const State& state, const System& system) {
  const auto blocks = state.blocks_of(system.id);
  std::map<std::string, std::uint64_t> kinds;
  for (const Block* block : blocks) ++kinds[block->device.kind];
  Document jobs = Document::array();
  for (const auto& [id, job] : system.jobs) {
    const char* const doing = !is_attended(job, real_clock().now()) ? "silent"
                              : job.is_stopped                      ? "suspended"
                                                                    : "running";
    jobs.push_back({{"name", job.name}, {"host", job.host}, {"state", doing}});
  }
  return {{"id", system.id},
          {"name", system.profile.name},
          {"owner", system.owner},
          {"managed", !system.is_found()},
          {"stack", system.profile.stack},
          {"occupant", system.profile.occupant},
          {"health", name_of(health_of(blocks))},
          {"blocks", ids_of(blocks)},
          {"kinds", kinds},
          {"jobs", std::move(jobs)},
          {"use", call.parts.warden->readings_of(system.id)}};
}

Answer<Document> get_overview(const Call& call, const State& state) {
  Document all{{"user", call.user.name},
               {"role", name_of(call.user.role)},
               {"read_only", call.parts.options.composer.is_read_only},
               {"waiting", call.tallies.waiting}};
  for (const char* const key : {"fabrics", "pools", "systems", "blocks", "enclosures"})
    all[key] = Document::array();
  for (const Fabric& fabric : call.parts.composer->fabrics()) {
    const std::string* const trouble = find_in(call.tallies.troubles, fabric.name);
    all["fabrics"].push_back(
        {{"id", fabric.name}, {"driver", fabric.type}, {"trouble", trouble ? *trouble : ""}});
  }
  for (const auto& [kind, counts] : pools_of(call, state))
    all["pools"].emplace_back(counts)["kind"] = kind;
  for (const auto& [id, system] : state.systems())
    all["systems"].push_back(system_summary(call, state, system));
  for (const auto& [id, block] : state.blocks()) {
    all["blocks"].push_back({{"id", id},
                             {"kind", block.device.kind},
                             {"model", block.device.model},
                             {"bytes", block.device.bytes * block.device.units},
                             {"zones", block.device.zones},
                             {"enclosure", block.device.enclosure},
                             {"state", standing_of(state, block)},
                             {"health", name_of(health_of(block))},
                             {"system", block.system},
                             {"draining", block.duty == Duty::draining},
                             {"in_service", block.duty == Duty::active},
                             {"note", block.note}});
  }
  for (const auto& [id, housing] : state.housings()) {
    const Stock::Load& load = state.stock().load(id);
    all["enclosures"].push_back({{"id", id},
                                 {"on", load.enclosure.is_on},
                                 {"watts", load.watts()},
                                 {"budget_watts", load.enclosure.budget_watts}});
  }
  return all;
}

/// Prometheus's text format. Labels are identifiers, so they need no escaping.
class Exposition {
 public:
  void begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("perdure_fabric_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }
  template <class Number>
  void add(Number value, const Labels& labels = {}) {
    Names pairs;
    for (const auto& [name, word] : labels)
      pairs.push_back(fmt::format("{}=\"{}\"", name, as_identifier(word)));
    text_ +=
        fmt::format("{}{} {}\n", name_, pairs.empty() ? "" : '{' + listed(pairs, ",") + '}', value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void expose_state(const Call& call, const State& state, Exposition& out) {
  const Pools pools = pools_of(call, state);
  out.begin("blocks", "Resource blocks.");
  for (const auto& [kind, counts] : pools) {
    for (const std::string& standing : standings)
      out.add(counts.at(standing), {{"kind", kind}, {"state", standing}});
  }
  out.begin("stranded_blocks",
            "Blocks that are out of any free host's reach, or idle in a system.");
  for (const auto& [kind, counts] : pools) out.add(counts.at("stranded"), {{"kind", kind}});
  out.begin("draining_blocks", "Blocks that are waiting to be swapped.");
  out.add(state.draining().size());
  out.begin("systems", "Composed systems, including those that were found.");
  out.add(state.systems().size());
  out.begin("enclosure_watts",
            "Rated power of an enclosure and of its attached and reserved blocks.");
  for (const auto& [id, housing] : state.housings())
    out.add(state.stock().load(id).watts(), {{"enclosure", id}});
  out.begin("enclosure_budget_watts", "An enclosure's power budget; 0 for none.");
  for (const auto& [id, housing] : state.housings())
    out.add(housing.budgeted().budget_watts, {{"enclosure", id}});
}

Answer<Response> get_metrics(Call& call) {
  Exposition out;
  call.parts.composer->read([&](const State& state) { expose_state(call, state, out); });
  const Tallies& tallies = call.tallies;
  out.begin("up", "Whether a fabric gave its inventory when it was last asked.");
  for (const Fabric& fabric : call.parts.composer->fabrics()) {
    out.add(tallies.troubles.contains(fabric.name) ? 0 : 1, {{"fabric", fabric.name}});
  }
  out.begin("operations_total", "Requests to compose, change or decompose.");
  out.add(tallies.applied, {{"outcome", "applied"}});
  out.add(tallies.refused, {{"outcome", "refused"}});
  out.add(tallies.undone, {{"outcome", "undone"}});
  out.begin("applied_seconds_total", "Time that the applied ones took.");
  out.add(tallies.applied_seconds);
  out.begin("waiting_requests", "Requests that are waiting for blocks.");
  out.add(tallies.waiting);
  out.begin("subscriptions", "Event subscriptions and streams.");
  out.add(call.parts.events->subscriptions().size());
  out.begin("responses_total", "HTTP responses.");
  for (std::size_t digit = 2; digit < call.parts.responses.size(); ++digit) {
    out.add(call.parts.responses[digit].load(), {{"status", fmt::format("{}xx", digit)}});
  }
  return Response{200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, out.text()};
}

}  // namespace

std::vector<Route> overview_routes() {
  return {getting("/overview", get_overview), {"GET", "/metrics", Role::read_only, get_metrics}};
}

}  // namespace perdure::fabric
