#include "training/models/versions.hpp"

#include <algorithm>

#include "base/host.hpp"
#include "storage/store/flush.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/records.hpp"
#include "training/models/standings.hpp"

namespace perdure::models {
namespace {

constexpr std::size_t most_bases_weighed = 16;
constexpr Duration between_looks = std::chrono::milliseconds(50);

bool is_due(const Roster& roster, std::uint64_t number) {
  return std::ranges::count(to_flush(roster), number, &Model::number) > 0;
}

bool is_claimed(const Roster& roster, const WriteId& write) {
  return is_due(roster, write.version) && roster.find(write.version)->flushing == write;
}

Result<Model> read_model(const Site& site, const WriteId& write) {
  PERDURE_ASSIGN(const auto copy,
                 ShardCopy::open(site.store(), Role::persistent, {site.series(), write}));
  std::optional<Model> model = model_of(copy->manifest().attributes);
  if (!model) {
    return make_error(ErrorKind::mismatch,
                      "{} is a checkpoint and no model; give the cache another name",
                      describe(site.series(), write));
  }
  model->number = write.version;
  model->bytes = copy->manifest().raw_bytes();
  model->put = copy->manifest().written;
  model->kept = true;
  model->durable = write;
  return *std::move(model);
}

}  // namespace

Result<Change> survey_versions(const Site& site, const Roster& roster) {
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(site.tier(), site.series()));
  Change change;
  for (const auto& [write, listed] : listing.writes) {
    if (!listed.committed || listed.marked) continue;
    if (const Model* const known = roster.find(write.version)) {
      // Its node may have been lost before it could tell the journal.
      if (known->flushing != write || known->durable) continue;
      Model& flushed = change.models.emplace_back(*known);
      flushed.durable = std::exchange(flushed.flushing, {});
      continue;
    }
    Result<Model> model = read_model(site, write);
    if (model.is(ErrorKind::not_found)) continue;
    // One that can't be read still takes up its number.
    if (model.is(ErrorKind::damaged)) {
      model = Model{.number = write.version,
                    .name = fmt::format("{}@{}", site.series().name, write.version),
                    .kept = true,
                    .durable = write};
    }
    PERDURE_ASSIGN(change.models.emplace_back(), std::move(model));
  }
  for (const auto& [number, model] : roster.models) {
    if (!model->durable) continue;
    const auto listed = listing.writes.find(*model->durable);
    bool is_there = listed != listing.writes.end() && listed->second.committed;
    if (!is_there) {
      PERDURE_ASSIGN(
          is_there, site.tier().exists(record_key(site.series(), *model->durable, Record::commit)));
    }
    if (!is_there) change.models.emplace_back(*model).durable.reset();
  }
  return change;
}

Status pin_kept(const Site& site, const Roster& roster) {
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(site.tier(), site.series()));
  for (const auto& [write, listed] : listing.writes) {
    const Model* const model = roster.find(write.version);
    if (model != nullptr && model->kept && model->durable == write && !listed.pinned) {
      PERDURE_TRY(pin_write(site.store(), site.series(), write));
    }
  }
  return {};
}

Status delete_dropped(const Site& site, const Roster& roster) {
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(site.tier(), site.series()));
  std::vector<WriteId> doomed;
  for (const auto& [write, listed] : listing.writes) {
    const Model* const model = roster.find(write.version);
    if (model == nullptr || listed.is_retired() || std::ranges::count(model->dropped, write) == 0) {
      continue;
    }
    if (listed.pinned && model->discarded)
      PERDURE_TRY(unpin_write(site.store(), site.series(), write));
    doomed.push_back(write);
  }
  if (doomed.empty()) return {};
  return status_of(delete_writes(site.store(), Role::persistent, site.series(), doomed));
}

/// The journal puts the writes in order, which reuse and pruning rest on.
Result<std::optional<Model>> VersionWriter::claim(std::uint64_t number) {
  PERDURE_ASSIGN(const SeriesListing listing, list_writes(site_.tier(), site_.series()));
  std::optional<Model> claimed;
  PERDURE_TRY(journal_.change([&](const Roster& roster) -> Result<Change> {
    claimed.reset();
    if (!is_due(roster, number)) return Change{};
    Model& model = claimed.emplace(*roster.find(number));
    model.drop(model.flushing);
    const std::uint64_t last = std::max(roster.highest_generation(), listing.highest_generation());
    model.flushing = WriteId{{last + 1, random_id()}, 0, number, 1};
    return Change{.models = {model}};
  }));
  return claimed;
}

std::vector<WriteId> VersionWriter::choose_bases(const Roster& roster, const Model& model,
                                                 const Manifest& manifest) {
  std::map<WriteId, Contents> weighed;
  std::vector<std::pair<std::uint64_t, WriteId>> shared;
  for (auto next = roster.models.rbegin(); next != roster.models.rend(); ++next) {
    const Model& other = *next->second;
    if (!other.durable || (weighed.size() >= most_bases_weighed && other.name != model.parent)) {
      continue;
    }
    Contents& contents = weighed[*other.durable] = std::move(contents_[*other.durable]);
    if (contents.empty()) {
      const auto copy =
          ShardCopy::open(site_.store(), Role::persistent, {site_.series(), *other.durable});
      if (!copy.ok()) continue;
      for (const Chunk& chunk : (*copy)->manifest().chunks) contents.insert(key_of(chunk));
    }
    std::uint64_t bytes = 0;
    for (const Chunk& chunk : manifest.chunks) {
      bytes += contents.contains(key_of(chunk)) ? chunk.raw_size : 0;
    }
    if (bytes > 0) shared.emplace_back(bytes, *other.durable);
  }
  contents_ = std::move(weighed);
  std::ranges::sort(shared, std::greater());
  std::vector<WriteId> bases;
  bases.reserve(shared.size());
  for (const auto& [bytes, write] : shared) bases.push_back(write);
  return bases;
}

Status VersionWriter::write(const Model& model, const Shelf::Held& held,
                            const std::function<Status()>& carry_on) {
  const Store& store = site_.store();
  PERDURE_ASSIGN(const Modules* modules, store.modules());
  PERDURE_ASSIGN(const SharedRoster roster, journal_.read());
  Manifest manifest = held.manifest;
  manifest.shard = {site_.series(), *model.flushing};
  manifest.written = store.clock().wall();
  manifest.attributes = attributes_of(model);
  manifest.transforms = modules->transforms();
  std::vector<WriteId> bases = choose_bases(*roster, model, manifest);

  std::atomic<Instant> last_look = real_clock().now();
  const auto fetch = [&](const Chunk& chunk, MutableBytes into) -> Status {
    PERDURE_TRY(carry_on());
    if (real_clock().now() - last_look.load() >= between_looks) {
      last_look = real_clock().now();
      PERDURE_ASSIGN(const SharedRoster now, journal_.read());
      if (!is_claimed(*now, *model.flushing)) return Error{ErrorKind::busy, "it is no longer due"};
    }
    return shelf_.read(held, chunk.offset, into);
  };
  const auto source = ShardCopy::from_elsewhere(store, std::move(manifest), model.name, fetch);
  PERDURE_TRY(observe_shard(store, *source));
  PERDURE_TRY(copy_shard(store, *source, Role::persistent, {}, std::move(bases)));
  return commit_write(store, Role::persistent, site_.series(), *model.flushing);
}

Status VersionWriter::flush(std::uint64_t number, const std::function<Status()>& carry_on) {
  const Shelf::SharedHeld held = shelf_.find(number);
  if (!held) return Error{ErrorKind::not_found, "this node has lost it"};
  PERDURE_ASSIGN(const std::optional<Model> claimed, claim(number));
  if (!claimed) return {};
  Status outcome = write(*claimed, *held, carry_on);
  const Result<SharedRoster> roster = journal_.change(number, [&](Model& model) {
    if (model.flushing != claimed->flushing) return false;
    if (outcome.ok()) model.durable = std::exchange(model.flushing, {});
    model.drop(model.flushing);
    return true;
  });
  outcome.also(status_of(roster));
  if (!roster.ok()) return outcome;
  const Model& model = *(*roster)->find(number);
  // The next deletion meets whatever this leaves.
  if (!model.dropped.empty()) (void)delete_dropped(site_, **roster);
  if (model.durable == claimed->flushing) {
    return model.kept ? pin_write(site_.store(), site_.series(), *model.durable) : Status{};
  }
  if (!is_due(**roster, number)) return {};
  outcome.also(Error{ErrorKind::busy, "another node has taken it over"});
  return outcome;
}

Status VersionWriter::retire_beaten() {
  bool has_any = false;
  PERDURE_ASSIGN(const SharedRoster after,
                 journal_.change([&](const Roster& roster) -> Result<Change> {
                   Change change;
                   for (const Model* loser : beaten(roster)) {
                     Model& model = change.models.emplace_back(*loser);
                     model.drop(model.durable);
                   }
                   has_any = !change.is_empty();
                   return change;
                 }));
  return has_any ? delete_dropped(site_, *after) : Status{};
}

}  // namespace perdure::models
