#include "training/models/fetch.hpp"

#include <algorithm>

#include "base/allocation.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/shard_reader.hpp"
#include "training/models/link.hpp"

namespace perdure::models {
namespace {

std::vector<std::byte*> make_buffers(const Manifest& manifest, Fetched& fetched) {
  fetched.regions.clear();
  std::vector<std::byte*> places;
  for (const StoredRegion& region : manifest.regions) {
    fetched.regions.push_back({region.info, allocate_array(region.info->size_bytes())});
    places.push_back(fetched.regions.back().bytes.get());
  }
  return places;
}

Status read_version(const Site& site, const WriteId& write, Fetched& fetched) {
  Holds holds(site.store());
  PERDURE_ASSIGN(const bool stays, holds.hold_for_reading(Role::persistent, site.series(), write));
  if (!stays) return Error{ErrorKind::not_found, "its version is being deleted"};
  PERDURE_ASSIGN(const auto reader, ShardReader::open(site.store(), {site.series(), write},
                                                      threads_for(fetched.model.bytes)));
  const std::vector<std::byte*> places = make_buffers(reader->manifest(), fetched);
  std::vector<ShardReader::Target> targets;
  for (const StoredRegion& region : reader->manifest().regions) {
    targets.push_back({&region, places[targets.size()]});
  }
  return reader->read(targets);
}

}  // namespace

Result<Fetched> fetch_model(const Site& site, const Model& model) {
  std::vector<NodeId> holders = model.holders;
  const auto own = std::ranges::find(holders, site.own_node(IfMissing::fail).value_or(0));
  if (own != holders.end()) std::iter_swap(holders.begin(), own);

  Fetched fetched{model};
  Status first_failure;
  const auto succeeds = [&](const Status& outcome) {
    if (outcome.ok() && first_failure.is(ErrorKind::damaged)) {
      warn(fmt::format("{}; reading another copy of model {} instead",
                       first_failure.error().message, in_quotes(model.name)));
    }
    if (first_failure.is(ErrorKind::not_found) && !outcome.ok()) first_failure = {};
    first_failure.also(outcome);
    return outcome.ok();
  };
  for (const NodeId holder : holders) {
    const Result<Peer> peer = site.find_peer(holder);
    if (succeeds(!peer.ok()
                     ? peer.error()
                     : Keeper(site, *peer).fetch(model.number, [&](const Manifest& manifest) {
                         return make_buffers(manifest, fetched);
                       }))) {
      return fetched;
    }
  }
  if (model.durable && succeeds(read_version(site, *model.durable, fetched))) return fetched;
  first_failure.also(Error{ErrorKind::not_found, "no node has it"});
  return first_failure.error();
}

}  // namespace perdure::models
