#include "simulated_rank.hpp"

#include "checkpoint/client/recovery.hpp"
#include "storage/store/flush.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

const Series only_series{"s"};
constexpr std::uint32_t own_bytes = 96;

Bytes state_of(const ShardId& shard) {
  return seeded_bytes(own_bytes, shard.write.version << 32 | shard.rank);
}

}  // namespace

SimulatedRank::SimulatedRank(Group& group, Membership member, std::uint32_t zeros)
    : group_(group),
      member_(std::move(member)),
      store_(*member_.store),
      zeros_(zeros),
      ledger_({store_.lowest()}, store_.address().named.size()),
      safety_(member_.attempt, Duration::zero(), Instant()),
      housekeeper_(member_, {[this](const Error& error) { background_.also(error); },
                             [](const WriteId& /*write*/) { return false; },
                             [this](const Series& series, const WriteId& write) {
                               return peers_.duty() && safety_.is_guarded(series, write);
                             }}),
      dispatcher_(member_.store, member_.settings, {}),
      peers_(member_, group, dispatcher_) {}

Result<std::unique_ptr<SimulatedRank>> SimulatedRank::open(Group& group, const Settings& settings,
                                                           const Environment& environment,
                                                           std::uint32_t zeros) {
  const Result<LoadedSettings> loaded = LoadedSettings{settings};
  PERDURE_ASSIGN(Membership member, join_attempt(group, {loaded, std::nullopt, "", environment}));
  member.settings.mode = Mode::sync;  // The store keeps the policy of the mode that was asked for.
  std::unique_ptr<SimulatedRank> rank(new SimulatedRank(group, std::move(member), zeros));
  PERDURE_TRY(rank->peers_.join());
  rank->peers_.protect_restored = [self = rank.get()](const Series& /*series*/,
                                                      const WriteId& write, const Duty& duty) {
    self->background_.also(self->do_duty_for(write, duty, [] { return false; }));
  };
  rank->housekeeper_.adopt();
  PERDURE_TRY(rank->background_);
  return rank;
}

std::unique_ptr<ShardCopy> SimulatedRank::shard_of(std::uint32_t rank) const {
  Manifest manifest({only_series, writing_->shard.write, rank}, store_.clock().wall());
  const Bytes state = state_of(manifest.shard);
  for (const Bytes& bytes : {state, Bytes(zeros_)}) {
    if (bytes.empty()) continue;
    const std::size_t index = manifest.chunks.size();
    const RegionInfo info{.name = std::to_string(index), .shape = {bytes.size()}};
    manifest.regions.push_back(
        {std::make_shared<const RegionInfo>(info), default_chunk_size, index, 1});
    manifest.chunks.push_back(
        plain_chunk(static_cast<std::uint32_t>(bytes.size()), hash_bytes(bytes)));
  }
  return ShardCopy::from_elsewhere(store_, std::move(manifest), "",
                                   [state](const Chunk& /*chunk*/, MutableBytes into) {
                                     std::ranges::fill(into, std::byte{0});
                                     if (into.size() == own_bytes)
                                       std::ranges::copy(state, into.begin());
                                     return Status{};
                                   });
}

Status SimulatedRank::store(std::uint64_t version, const std::vector<Role>& targets) {
  const WriteId write{member_.attempt, 0, version, member_.ranks};
  writing_ = &ledger_.add({only_series, write, member_.rank}, Instant());
  writing_->taken = writing_->wanted = true;
  housekeeper_.claim(only_series);
  std::vector<WriteId> bases = ledger_.offer_bases(writing_->shard);
  if (restored_) bases.push_back(*restored_);
  for (const Role role : targets) {
    ledger_.reach(*writing_, role);
    const bool is_aggregated = role == Role::persistent && store_.address().policy.aggregated;
    if (is_aggregated && !member_.leads_node()) continue;
    std::vector<std::unique_ptr<ShardCopy>> sources;
    std::vector<ShardToFlush> shards;
    for (const std::uint32_t rank : member_.topology.node_ranks) {
      if (!is_aggregated && rank != member_.rank) continue;
      shards.push_back({sources.emplace_back(shard_of(rank)).get(), bases});
    }
    PERDURE_TRY(flush_shards(store_, shards, role));
  }
  return {};
}

Status SimulatedRank::do_duty_for(const WriteId& write, const Duty& duty,
                                  std::function<bool()> await_shard) {
  return do_duty({store_, peers_.options(), [] { return Status{}; }, std::move(await_shard)},
                 only_series, write, duty);
}

Status SimulatedRank::protect(const std::function<bool()>& await_shard) {
  if (!peers_.duty()) return {};
  safety_.begin(writing_->shard);
  PERDURE_TRY(do_duty_for(writing_->shard.write, *peers_.duty(), await_shard));
  writing_->has_parity = true;
  return {};
}

Status SimulatedRank::conclude() {
  ledger_.announce();
  Tally tally = ledger_.tally(/*of_checkpoint=*/true);
  PERDURE_TRY(group_.reduce(tally.fields, Reduce::bitwise_and));
  const News news = ledger_.apply(tally, /*of_checkpoint=*/true);
  housekeeper_.end_reading_before(writing_->shard.write.sequence);
  for (const auto& [entry, role] : news.completed) {
    housekeeper_.completed(role, only_series, entry->shard.write, entry->bytes);
    if (store_.level(role) == Level::durable) safety_.note_durable(entry->shard);
  }
  for (const WriteEntry* entry : news.redundant) {
    safety_.note_redundant(entry->shard);
    safety_.note_settled(entry->shard);
    housekeeper_.record_redundancy(entry->shard);
    housekeeper_.release_guarded(only_series);
  }
  return background_;
}

Result<Role> SimulatedRank::restore(std::uint64_t version) {
  housekeeper_.begin_reading(ledger_.announced());
  const RecoveryContext context{.store = store_,
                                .group = group_,
                                .holds = housekeeper_.holds(),
                                .node_leader = member_.leads_node(),
                                .peers = &peers_};
  PERDURE_ASSIGN(const auto reader, find_version(context, {only_series}));
  if (!reader) return Error{ErrorKind::not_found, "there is no version"};
  const ShardId& shard = reader->manifest().shard;
  Bytes buffer;
  PERDURE_ASSIGN(const ByteView bytes, reader->read_chunk(0, buffer));
  if (shard.write.version != version || shard.rank != member_.rank ||
      !std::ranges::equal(bytes, state_of(shard))) {
    return make_error(ErrorKind::mismatch, "it got other bytes, of version {}",
                      shard.write.version);
  }
  restored_ = shard.write;
  housekeeper_.reclaim_once();
  PERDURE_TRY(background_);
  return reader->role();
}

}  // namespace perdure
