#include "checkpoint/redundancy/stripes.hpp"

#include <algorithm>

namespace perdure {
namespace {

constexpr Scheme automatic_scheme{7, 1};

struct Domain {
  std::vector<std::uint32_t> ranks;
  std::vector<std::uint32_t> shards;
};

std::string scheme_name(Scheme scheme) {
  if (scheme.parity > 1) return fmt::format("rs:{}+{}", scheme.data, scheme.parity);
  return scheme.data == 1 ? "partner" : fmt::format("xor:{}", scheme.data);
}

/// A domain that has fewer shards than the others adds nothing to a layer, but holds its parity.
void plan_layer(Scheme scheme, std::span<const Domain* const> group, std::size_t layer,
                Stripes& stripes) {
  for (std::size_t step = 0; step < group.size(); ++step) {
    std::vector<Segment> stripe;
    for (std::uint32_t index = 0; index < scheme.data; ++index) {
      const Domain& source = *group[(step + scheme.parity + index) % group.size()];
      if (layer < source.shards.size())
        stripe.push_back({source.shards[layer], index, scheme.data});
    }
    for (std::uint32_t row = 0; row < scheme.parity && !stripe.empty(); ++row) {
      const Domain& holder = *group[(step + row) % group.size()];
      stripes.by_rank[holder.ranks[layer % holder.ranks.size()]].push_back({stripe, row});
    }
  }
}

}  // namespace

Scheme fit_scheme(std::optional<Scheme> wanted, std::uint32_t domains) {
  const Scheme asked = wanted.value_or(automatic_scheme);
  if (domains < 2 || asked.parity == 0) return {};
  const std::uint32_t parity = std::min(asked.parity, domains - 1);
  return {std::min(asked.data, domains - parity), parity};
}

std::string describe_shortfall(std::optional<Scheme> wanted, std::uint32_t domains) {
  const Scheme fitted = fit_scheme(wanted, domains);
  if (!wanted || wanted->parity == 0 || fitted == *wanted) return "";
  const std::string need =
      fmt::format("redundancy {} needs {} failure domains, and this job has {}",
                  scheme_name(*wanted), wanted->data + wanted->parity, domains);
  if (fitted.parity == 0) return need + "; only a shared tier can cover the loss of a node";
  return fmt::format("{}; it gets {}, which covers the loss of any {} of them, in {}% more space",
                     need, scheme_name(fitted), fitted.parity, 100 * fitted.parity / fitted.data);
}

Stripes plan_stripes(Scheme scheme, std::span<const std::uint32_t> domain_of,
                     std::span<const std::uint32_t> home_of) {
  std::vector<Domain> domains(*std::ranges::max_element(domain_of) + 1);
  Encoder facts;
  facts.number(scheme.data);
  facts.number(scheme.parity);
  facts.number(domain_of.size());
  for (std::uint32_t rank = 0; rank < domain_of.size(); ++rank) {
    domains[domain_of[rank]].ranks.push_back(rank);
    facts.number(domain_of[rank]);
  }
  for (std::uint32_t shard = 0; shard < home_of.size(); ++shard) {
    domains[domain_of[home_of[shard]]].shards.push_back(shard);
    facts.number(domain_of[home_of[shard]]);
  }

  Stripes stripes{hash_bytes(facts.bytes()).low};
  stripes.by_rank.resize(domain_of.size());
  const std::size_t groups = domains.size() / (scheme.data + scheme.parity);
  for (std::size_t first = 0; first < groups; ++first) {
    std::vector<const Domain*> group;
    std::size_t layers = 0;
    for (std::size_t index = first; index < domains.size(); index += groups) {
      layers = std::max(layers, group.emplace_back(&domains[index])->shards.size());
    }
    for (std::size_t layer = 0; layer < layers; ++layer) plan_layer(scheme, group, layer, stripes);
  }
  return stripes;
}

}  // namespace perdure
