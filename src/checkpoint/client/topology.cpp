#include "checkpoint/client/topology.hpp"

#include <unordered_map>

#include "base/host.hpp"
#include "base/log.hpp"
#include "checkpoint/redundancy/stripes.hpp"
#include "net/network.hpp"

namespace perdure {
namespace {

/// On rank 0: fills in the topology, and returns what each rank is to be told.
std::vector<Bytes> survey_ranks(const std::vector<Bytes>& reports, const Settings& settings,
                                Topology& all) {
  std::unordered_map<std::uint64_t, std::uint32_t> leaders;
  std::unordered_map<std::uint64_t, std::uint32_t> domains;
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> ranks_of;
  const std::uint64_t own_loopback = net::loopback_id();
  for (std::uint32_t rank = 0; rank < reports.size(); ++rank) {
    Decoder in(reports[rank]);
    const auto leader = leaders.try_emplace(in.fixed64(), rank).first;
    all.domain_of.push_back(domains.try_emplace(in.fixed64(), domains.size()).first->second);
    all.is_one_host &= in.fixed64() == own_loopback;
    if (in.number() != 0) leader->second = rank;
    ranks_of[all.node_of.emplace_back(leader->second)].push_back(rank);
  }
  const bool is_off = settings.ec_interval < Duration::zero();
  const std::optional<Scheme> wanted = is_off ? Scheme{} : settings.redundancy;
  const auto count = static_cast<std::uint32_t>(domains.size());
  if (const std::string less = describe_shortfall(wanted, count); !less.empty()) warn(less);
  const Scheme scheme = fit_scheme(wanted, count);

  std::vector<Bytes> answers;
  for (const std::uint32_t node : all.node_of) {
    Encoder out;
    out.number(ranks_of[node].size());
    for (const std::uint32_t rank : ranks_of[node]) out.number(rank);
    out.number(ranks_of.size());
    out.number(all.is_one_host ? 1 : 0);
    out.number(scheme.data);
    out.number(scheme.parity);
    out.number(wanted ? 0 : 1);
    out.number(is_off ? 0 : static_cast<std::uint64_t>(settings.ec_interval.count()));
    answers.push_back(std::move(out).bytes());
  }
  return answers;
}

}  // namespace

Result<Topology> find_topology(Group& group, const Settings& settings, const std::string& node_key,
                               bool leads_node) {
  Encoder report;
  report.fixed64(hash_bytes(bytes_of(host_name() + '\n' + node_key)).low);
  report.fixed64(hash_bytes(bytes_of(settings.failure_domain)).low);
  report.fixed64(net::loopback_id());
  report.number(leads_node ? 1 : 0);
  PERDURE_ASSIGN(const std::vector<Bytes> reports, group.gather(report.bytes()));
  Topology topology;
  PERDURE_ASSIGN(const Bytes answer,
                 group.scatter(group.rank() == 0 ? survey_ranks(reports, settings, topology)
                                                 : std::vector<Bytes>()));
  Decoder in(answer);
  topology.node_ranks.resize(in.count());
  for (std::uint32_t& rank : topology.node_ranks) rank = in.number32();
  topology.nodes = in.number32();
  topology.is_one_host = in.number() != 0;
  topology.scheme = {in.number32(), in.number32()};
  topology.is_automatic = in.number() != 0;
  topology.ec_interval = Duration(in.number());
  return topology;
}

}  // namespace perdure
