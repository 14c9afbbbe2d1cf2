#include "training/models/cache.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "base/units.hpp"
#include "device/scan.hpp"
#include "storage/store/records.hpp"
#include "training/models/standings.hpp"
#include "training/models/versions.hpp"

namespace perdure::models {
namespace {

constexpr Duration between_tries = std::chrono::milliseconds(10);

Result<const Model*> find_available(const Roster& roster, std::string_view name) {
  const Model* const model = roster.find(name);
  if (model == nullptr)
    return make_error(ErrorKind::not_found, "there is no model {}", in_quotes(name));
  if (model->is_available()) return model;
  return make_error(ErrorKind::not_found, "model {} has been {}", in_quotes(name),
                    model->discarded ? "discarded" : "evicted");
}

template <class T>
Result<T> about(std::string_view action, std::string_view name, Result<T> outcome) {
  if (outcome.ok()) return outcome;
  return outcome.error().within(fmt::format("cannot {} model {}", action, in_quotes(name)));
}

Error not_flushed(const Model& model) {
  return make_error(ErrorKind::io,
                    "model {} belongs in the store, but no node has flushed it; discard it if its "
                    "nodes are lost for good",
                    in_quotes(model.name));
}

Status check_not_lost(const Roster& roster, const Model& model) {
  if (!model.kept || model.is_available() || roster.find(model.name) != &model) return {};
  return make_error(ErrorKind::not_found,
                    "model {} was kept, but has been lost or removed; put it again, or discard it",
                    in_quotes(model.name));
}

/// The regions' bytes on the host, and their hashes.
struct Offer {
  static Result<Offer> of(std::span<const RegionData> regions) {
    Offer offer;
    offer.manifest.shard = {{std::string(default_cache)}, {.ranks = 1}};
    device::Scan scan;
    std::set<std::string_view> names;
    for (const RegionData& region : regions) {
      if (!names.insert(region.info->name).second) {
        return make_error(ErrorKind::invalid_argument, "it has two tensors named {}",
                          in_quotes(region.info->name));
      }
      PERDURE_ASSIGN(offer.images.emplace_back(),
                     device::HostImage::of(scan, region.view(), region.stream));
      StoredRegion& stored = offer.manifest.regions.emplace_back(
          StoredRegion{region.info, default_chunk_size, offer.chunks.size()});
      for (ByteView rest = offer.images.back().bytes(); !rest.empty(); ++stored.chunk_count) {
        const ByteView bytes = rest.first(std::min<std::size_t>(rest.size(), default_chunk_size));
        rest = rest.subspan(bytes.size());
        offer.chunks.push_back(bytes);
      }
    }
    offer.manifest.chunks.resize(offer.chunks.size());
    PERDURE_TRY(parallel_for(offer.chunks.size(), threads_for(offer.manifest.raw_bytes()),
                             [&](std::size_t index, std::size_t) {
                               Chunk& chunk = offer.manifest.chunks[index];
                               const ByteView bytes = offer.chunks[index];
                               chunk = plain_chunk(static_cast<std::uint32_t>(bytes.size()),
                                                   hash_bytes(bytes));
                               chunk.offset = index;
                               return Status{};
                             }));
    return offer;
  }

  Manifest manifest;
  std::vector<device::HostImage> images;
  std::vector<ByteView> chunks;
};

}  // namespace

std::string_view state_of(const Model& model, Level store) {
  if (model.durable) return name_of(store);
  if (model.is_available()) return "cached";
  return model.discarded ? "discarded" : "evicted";
}

Cache::Cache(Site site, Launch launch)
    : site_(std::move(site)),
      launch_(std::move(launch)),
      journal_(site_.tier(), site_.series().name, site_.settings().timeout) {}

Result<std::unique_ptr<Cache>> Cache::open(const SettingsSources& sources, std::string name,
                                           bool joins) {
  PERDURE_ASSIGN(LoadedSettings loaded, load_settings(sources));
  for (const std::string& warning : loaded.warnings) warn(warning);
  PERDURE_ASSIGN(Site site, Site::find(std::move(loaded.settings), std::move(name),
                                       joins ? IfMissing::create : IfMissing::fail));
  Launch launch = launcher_of(sources, site);
  return open(std::move(site), std::move(launch), joins);
}

Result<std::unique_ptr<Cache>> Cache::open(Site site, Launch launch, bool joins) {
  std::unique_ptr<Cache> cache(new Cache(std::move(site), std::move(launch)));
  PERDURE_TRY(cache->survey());
  if (!joins) return cache;
  PERDURE_TRY(cache->journal_.change(
      [&](const Roster& roster) { return enter_contest(roster, cache->site_.settings()); }));
  // A store that can't be written still has models to get.
  const Result<Keeper> keeper = cache->own_keeper();
  if (!keeper.is(ErrorKind::denied)) PERDURE_TRY(keeper);
  return cache;
}

Status Cache::survey() {
  Change found;
  const Result<SharedRoster> written = journal_.change([&](const Roster& roster) {
    Result<Change> change = survey_versions(site_, roster);
    found = change.value_or({});
    return change;
  });
  unwritten_ = written.ok() ? Change{} : std::move(found);
  return unwritten_.is_empty() ? status_of(written) : Status{};
}

Result<SharedRoster> Cache::roster() {
  PERDURE_ASSIGN(SharedRoster read, journal_.read());
  if (unwritten_.is_empty()) return read;
  const auto patched = std::make_shared<Roster>(*read);
  patched->apply(unwritten_);
  return patched;
}

Result<Keeper> Cache::own_keeper() {
  const Instant deadline = real_clock().now() + site_.settings().timeout;
  for (bool has_launched = false;; real_clock().sleep(has_launched ? Duration() : between_tries)) {
    Result<Descriptor> presence = site_.lock(users_lock, /*exclusively=*/false);
    Status ready = status_of(presence);
    if (ready.ok()) {
      presence_ = *std::move(presence);
      const Result<Peer> peer = site_.find_peer(site_.own_node(IfMissing::fail).value_or(0));
      const Status answers = peer.ok() ? status_of(Keeper(site_, *peer).status()) : peer.error();
      if (answers.ok()) return Keeper(site_, *peer);
      if (has_launched || answers.is(ErrorKind::timeout) || answers.is(ErrorKind::unsupported)) {
        return answers.error().within("cannot reach this node's server");
      }
      ready = launch_();
    }
    has_launched = ready.ok();
    if (!ready.ok() && (!ready.is(ErrorKind::busy) || real_clock().now() > deadline)) {
      return ready.error().within("cannot start this node's server");
    }
  }
}

bool Cache::revive_for(const Model& model) {
  const Result<NodeId> node = site_.own_node(IfMissing::fail);
  return node.ok() && model.is_on(*node) && own_keeper().ok();
}

Result<Peer> Cache::reach(const Model& model) {
  (void)revive_for(model);
  Status failure;
  for (const NodeId holder : model.holders) {
    Result<Peer> peer = site_.find_peer(holder);
    const Status answers = peer.ok() ? status_of(Keeper(site_, *peer).status()) : peer.error();
    if (answers.ok()) return peer;
    failure.also(answers);
  }
  failure.also(Error{ErrorKind::not_found, "it has been evicted"});
  Error error = failure.error().within("no node that has it answers");
  error.message += "; discard the model if its nodes are lost for good";
  return error;
}

Result<Model> Cache::put(Model model, std::span<const RegionData> regions) {
  PERDURE_TRY(check_labels(model));
  return about("put", model.name, [&]() -> Result<Model> {
    PERDURE_ASSIGN(const Offer offer, Offer::of(regions));
    Model entered{.name = model.name,
                  .parent = model.parent,
                  .metrics = model.metrics,
                  .bytes = offer.manifest.raw_bytes(),
                  .put = site_.store().clock().wall(),
                  .kept = model.kept};
    PERDURE_ASSIGN(const Keeper keeper, own_keeper());
    PERDURE_ASSIGN(entered.number, keeper.store_here(entered, offer.manifest, offer.chunks));
    own_.insert(entered.number);
    PERDURE_ASSIGN(const SharedRoster now, journal_.read());
    return now->find(entered.number) != nullptr ? *now->find(entered.number) : entered;
  }());
}

Result<Model> Cache::find(std::string_view name) {
  PERDURE_ASSIGN(const SharedRoster now, roster());
  PERDURE_ASSIGN(const Model* model, find_available(*now, name));
  return *model;
}

Result<Fetched> Cache::get(std::string_view name) {
  PERDURE_ASSIGN(Model model, find(name));
  while (true) {
    Result<Fetched> fetched = fetch_model(site_, model);
    if (!fetched.ok() && revive_for(model)) fetched = fetch_model(site_, model);
    if (fetched.ok()) return fetched;
    // It may have moved meanwhile.
    Result<Model> now = find(name);
    if (!now.ok() && fetched.is(ErrorKind::not_found)) return now.error();
    if (!now.ok() || (now->holders == model.holders && now->durable == model.durable)) {
      return about("get", name, std::move(fetched));
    }
    model = *std::move(now);
  }
}

Result<std::vector<Listed>> Cache::list(const Query& query) {
  PERDURE_TRY(survey());
  PERDURE_ASSIGN(const SharedRoster now, roster());
  Models chosen;
  for (const auto& [number, model] : now->models) {
    if ((query.all || model->is_available()) &&
        query.parent.value_or(model->parent) == model->parent) {
      chosen.push_back(model.get());
    }
  }
  if (query.ranking || now->contest) {
    sort_by(query.ranking ? *query.ranking : now->contest->ranking, chosen);
  }
  const Models best = best_of(*now);
  std::vector<Listed> listed;
  listed.reserve(chosen.size());
  for (const Model* model : chosen) listed.push_back({*model, std::ranges::count(best, model) > 0});
  return listed;
}

Result<Model> Cache::edit(std::string_view name, const std::function<void(Model&)>& change) {
  Model model;
  PERDURE_TRY(journal_.change([&](const Roster& now) -> Result<Change> {
    PERDURE_ASSIGN(const Model* known, find_available(now, name));
    change(model = *known);
    return Change{.models = {model}};
  }));
  return model;
}

Status Cache::set_metrics(std::string_view name, const Metrics& metrics) {
  PERDURE_TRY(check_labels({.name = std::string(name), .metrics = metrics}));
  PERDURE_ASSIGN(const Model model, edit(name, [&](Model& edited) {
                   for (const auto& [metric, value] : metrics) edited.metrics[metric] = value;
                 }));
  own_.insert(model.number);
  return {};
}

Status Cache::keep(std::string_view name) {
  PERDURE_TRY(survey());
  PERDURE_ASSIGN(const Model before, find(name));
  if (!before.durable) PERDURE_TRY(about("keep", name, reach(before)));
  PERDURE_ASSIGN(const Model model, edit(name, [](Model& edited) { edited.kept = true; }));
  own_.insert(model.number);
  if (model.durable)
    return about("keep", name, pin_write(site_.store(), site_.series(), *model.durable));
  (void)reach(model);
  return {};
}

Status Cache::discard(std::string_view name) {
  Model before;
  PERDURE_ASSIGN(const SharedRoster after,
                 journal_.change([&](const Roster& now) -> Result<Change> {
                   if (now.find(name) == nullptr) return find_available(now, name).error();
                   Model model = before = *now.find(name);
                   if (std::exchange(model.discarded, true)) return Change{};
                   model.kept = false;
                   model.holders.clear();
                   model.drop(model.flushing);
                   model.drop(model.durable);
                   return Change{.models = {std::move(model)}};
                 }));
  if (after->find(before.number)->dropped.empty()) return {};
  return about("discard", name, delete_dropped(site_, *after));
}

Status Cache::wait() { return settle(/*everything=*/true); }

Status Cache::wait_for_own() { return own_.empty() ? Status{} : settle(/*everything=*/false); }

Status Cache::ask_to_settle(const Roster& roster, bool everything) {
  const Models due = to_flush(roster);
  std::map<NodeId, std::vector<std::uint64_t>> asked;
  std::map<NodeId, Peer> peers;
  Status outcome;
  for (const auto& [number, model] : roster.models) {
    if (model->durable || model->holders.empty() || !(everything || own_.contains(number))) {
      continue;
    }
    if (peers.contains(model->holders.front())) {
      asked[model->holders.front()].push_back(number);
    } else if (Result<Peer> peer = reach(*model); peer.ok()) {
      asked[peer->node].push_back(number);
      const NodeId found = peer->node;
      peers.emplace(found, *std::move(peer));
    } else if (std::ranges::count(due, model.get()) > 0) {
      outcome.also(about("flush", model->name, status_of(peer)));
    }
  }
  for (const auto& [node, numbers] : asked) {
    outcome.also(Keeper(site_, peers.at(node)).settle(numbers));
  }
  return outcome;
}

Status Cache::settle(bool everything) {
  PERDURE_TRY(survey());
  PERDURE_ASSIGN(const SharedRoster before, journal_.read());
  const auto is_awaited = [&](const Model* model) {
    return everything ? model->number < before->next_number() : own_.contains(model->number);
  };
  SharedRoster now = before;
  std::optional<Instant> deadline;
  // A node that finds its copy damaged has nothing left to flush, and nothing to say.
  while (true) {
    PERDURE_TRY(ask_to_settle(*now, everything));
    PERDURE_ASSIGN(now, journal_.read());
    const Models due = to_flush(*now);
    const auto left = std::ranges::find_if(due, is_awaited);
    if (left == due.end()) break;
    if (!deadline) deadline = real_clock().now() + site_.settings().timeout;
    if (real_clock().now() > *deadline) return not_flushed(**left);
    real_clock().sleep(between_tries);
  }
  for (const auto& [number, model] : now->models) {
    if (is_awaited(model.get())) PERDURE_TRY(check_not_lost(*now, *model));
  }
  return pin_kept(site_, *now);
}

Result<std::vector<Node>> Cache::nodes() {
  const Result<std::vector<Peer>> peers = site_.list_peers();
  if (!peers.is(ErrorKind::not_found)) PERDURE_TRY(peers);
  std::vector<Node> all;
  for (const Peer& peer : peers.value_or({})) all.push_back({peer, Keeper(site_, peer).status()});
  return all;
}

Status Cache::stop() {
  // What a keeper that was killed has left here takes another to flush and free.
  if (site_.own_node(IfMissing::fail).ok()) PERDURE_TRY(own_keeper());
  presence_ = {};
  PERDURE_ASSIGN(const std::vector<Node> all, nodes());
  Status outcome;
  for (const Node& node : all) {
    if (node.status.ok()) outcome.also(Keeper(site_, node.peer).stop());
  }
  PERDURE_TRY(outcome);
  PERDURE_ASSIGN(const SharedRoster after, journal_.read());
  if (const Models due = to_flush(*after); !due.empty()) return not_flushed(*due.front());
  for (const auto& [number, model] : after->models) PERDURE_TRY(check_not_lost(*after, *model));
  return pin_kept(site_, *after);
}

}  // namespace perdure::models
