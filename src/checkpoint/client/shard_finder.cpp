#include "checkpoint/client/shard_finder.hpp"

#include <algorithm>
#include <numeric>

#include "checkpoint/client/peers.hpp"
#include "checkpoint/redundancy/atlas.hpp"
#include "checkpoint/redundancy/homecoming.hpp"
#include "checkpoint/redundancy/rebuild.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

Bytes encode_numbers(std::span<const std::uint32_t> numbers) {
  Encoder out;
  for (const std::uint32_t number : numbers) out.number(number);
  return std::move(out).bytes();
}

std::vector<std::uint32_t> decode_numbers(ByteView bytes) {
  std::vector<std::uint32_t> numbers;
  for (Decoder in(bytes); in.ok() && !in.finished();) numbers.push_back(in.number32());
  return numbers;
}

/// A shard that can't be examined counts as there, so that it is reported and not passed over.
bool may_have(const Store& store, Role role, const ShardId& shard,
              Lookup lookup = Lookup::thorough) {
  return has_shard(store, role, shard, lookup).value_or(true);
}

/// Tells the store of the packs that encode_packs named.
void note_packs(const Store& store, ShardId shard, Decoder& in) {
  for (std::size_t left = in.count(); left > 0; --left) {
    shard.rank = in.number32();
    if (const auto file = parse_shard_file(in.text())) store.note_pack(shard, *file);
  }
}

Error describe_loss(const Store& store, const ShardId& first, std::size_t count, bool has_parity) {
  Error error = missing_shard(store, first);
  if (count > 1) error.message += fmt::format(", as {} {}", count == 2 ? "is" : "are", count - 1);
  if (count > 1) error.message += " more";
  if (has_parity) error.message += ", and too little parity is left on this job's nodes";
  return error;
}

}  // namespace

ShardFinder::ShardFinder(const Store& store, Group& group, Series series, WriteId write,
                         std::size_t threads, Peers* peers)
    : store_(store),
      group_(group),
      series_(std::move(series)),
      write_(write),
      threads_(threads),
      peers_(peers) {}

ShardFinder::~ShardFinder() = default;

std::vector<std::uint32_t> ShardFinder::shards_to_look_for() const {
  std::vector<std::uint32_t> shards;
  for (std::uint64_t rank = group_.rank(); rank < write_.ranks; rank += group_.size()) {
    shards.push_back(static_cast<std::uint32_t>(rank));
  }
  return shards;
}

Status ShardFinder::look_by_name() const {
  for (const std::uint32_t rank : shards_to_look_for()) {
    const ShardId shard{series_, write_, rank};
    const auto is_on = [&](Role role) { return may_have(store_, role, shard); };
    if (std::ranges::none_of(store_.roles(), is_on)) return missing_shard(store_, shard);
  }
  return {};
}

Result<Whereabouts> ShardFinder::survey() {
  if (peers_ == nullptr || peers_->member().topology.nodes == 1) {
    Status all_present = group_.agree(look_by_name());
    if (all_present.ok() || peers_ == nullptr) return Whereabouts{std::move(all_present)};
  }
  uses_atlas_ = true;
  PERDURE_ASSIGN(const std::vector<Bytes> reports, group_.gather(report()));
  Bytes verdict = group_.rank() == 0 ? draw_atlas(reports) : Bytes();
  PERDURE_TRY(group_.share(verdict, 0));
  Decoder in(verdict);
  stays_on_nodes_ = in.number() != 0;
  Whereabouts found{.remembered = in.number() != 0};
  if (!in.finished()) found.all_present = in.error();
  return found;
}

/// What this rank's node has, and then what it sees on the shared tiers, the way that shards move.
Bytes ShardFinder::report() const {
  Inventory on_node;
  if (peers_->member().leads_node()) on_node = take_inventory(store_, series_, write_);
  Inventory shared;
  for (const std::uint32_t rank : shards_to_look_for()) {
    const ShardId shard{series_, write_, rank};
    const auto is_on = [&](Role role) {
      return may_have(store_, role, shard, Lookup::frugal) && !is_remnant(role);
    };
    const auto found = std::ranges::find_if(store_.roles(), is_on);
    if (found == store_.roles().end()) continue;
    (store_.is_shared(*found) ? shared : on_node).shards.push_back(rank);
  }
  Encoder out;
  encode(out, on_node);
  encode(out, shared);
  return std::move(out).bytes();
}

/// As for ShardReader: a faster tier may have only the remains of a version that it has pruned.
bool ShardFinder::is_remnant(Role role) const {
  return role != store_.roles().back() && is_retired(store_.tier(role), series_, write_);
}

/// Only a listing shows which ranks shared a pack, and rank 0 makes it for all.
Inventory ShardFinder::list_shared(Role role) {
  Inventory found;
  if (is_remnant(role)) return found;
  found.add_parity(store_, role, series_, write_);
  const auto files = list_shard_files(store_.tier(role), series_, write_);
  if (!files.ok()) {
    found.shards.resize(write_.ranks);  // As for may_have.
    std::iota(found.shards.begin(), found.shards.end(), 0);
    return found;
  }
  for (const ShardFileName& file : *files) {
    for (const std::uint32_t rank : file.ranks()) {
      if (file.kind != ShardFile::pack || rank >= write_.ranks) continue;
      found.shards.push_back(rank);
      if (!file.other_ranks.empty()) packs_[rank] = to_string(file);
    }
  }
  return found;
}

Bytes ShardFinder::draw_atlas(const std::vector<Bytes>& reports) {
  atlas_ = std::make_unique<Atlas>(write_.ranks);
  for (std::uint32_t rank = 0; rank < reports.size(); ++rank) {
    Decoder in(reports[rank]);
    atlas_->add(peers_->member().topology.node_of[rank], decode_inventory(in));
    atlas_->add(Atlas::shared_tier, decode_inventory(in));
  }
  for (const Role role : store_.roles()) {
    if (store_.is_shared(role)) atlas_->add(Atlas::shared_tier, list_shared(role));
  }
  // Private staging lets go of what is durable, so there is nothing to make redundant.
  const Role lowest = store_.roles().back();
  const bool is_spent =
      parity_role(store_) == Role::staging && !store_.address().staging_is_kept &&
      store_.tier(lowest).exists(record_key(series_, write_, Record::commit)).value_or(false);
  Encoder out;
  out.number(peers_->duty() && atlas_->is_on_nodes() && !is_spent ? 1 : 0);
  out.number(atlas_->was_complete() ? 1 : 0);
  if (const std::vector<std::uint32_t> lost = atlas_->lost(); !lost.empty()) {
    const Error loss =
        describe_loss(store_, {series_, write_, lost.front()}, lost.size(), atlas_->has_parity());
    out.error(loss);
    if (atlas_->has_parity() && !atlas_->was_complete() &&
        std::ranges::none_of(store_.roles(), [&](Role role) {
          const std::string record = record_key(series_, write_, Record::commit);
          return store_.tier(role).exists(record).value_or(false);
        })) {
      peers_->warn_once(
          fmt::format("{} is passed over, as it was never complete or has lost too many nodes: {}",
                      describe(series_, write_), loss.message));
    }
  }
  return std::move(out).bytes();
}

bool ShardFinder::needs_servers(const std::vector<Bytes>& requests) const {
  const Topology& topology = peers_->member().topology;
  for (std::uint32_t rank = 0; rank < requests.size() && topology.nodes > 1; ++rank) {
    for (const std::uint32_t shard : decode_numbers(requests[rank])) {
      if (!atlas_->has(topology.node_of[rank], shard) && !atlas_->has(Atlas::shared_tier, shard)) {
        return true;
      }
    }
  }
  return false;
}

/// The aggregated packs of a shard, and of those that it may be rebuilt from.
void ShardFinder::encode_packs(Encoder& out, std::uint32_t shard, const Recipe& recipe) const {
  std::set<std::uint32_t> shards{shard};
  for (const StripeRecipe& one : recipe.stripes) {
    for (const Segment& segment : one.stripe) shards.insert(segment.rank);
  }
  std::erase_if(shards, [&](std::uint32_t rank) { return !packs_.contains(rank); });
  out.number(shards.size());
  for (const std::uint32_t rank : shards) {
    out.number(rank);
    out.text(packs_.at(rank));
  }
}

std::vector<Bytes> ShardFinder::answer(const std::vector<Bytes>& requests) const {
  const Atlas::AddressBook book = [&](Atlas::Place node) { return peers_->addresses_of(node); };
  std::vector<Bytes> answers;
  for (std::uint32_t rank = 0; rank < requests.size(); ++rank) {
    Encoder out;
    for (const std::uint32_t shard : decode_numbers(requests[rank])) {
      // A job without redundancy uses the network only where nothing else will do.
      const bool is_needless = !peers_->duty() && atlas_->has(Atlas::shared_tier, shard);
      const Atlas::Place node = peers_->member().topology.node_of[rank];
      const Recipe recipe = is_needless ? Recipe{} : atlas_->recipe(shard, node, book);
      encode_packs(out, shard, recipe);
      encode(out, recipe);
    }
    answers.push_back(std::move(out).bytes());
  }
  return answers;
}

Result<ShardFinder::Opened> ShardFinder::open(std::span<const std::uint32_t> shards) {
  Bytes recipes;
  Status served;
  if (uses_atlas_) {
    PERDURE_ASSIGN(const std::vector<Bytes> requests, group_.gather(encode_numbers(shards)));
    std::uint64_t does_without = needs_servers(requests) ? 0 : 1;
    PERDURE_TRY(group_.reduce({&does_without, 1}, Reduce::minimum));
    if (does_without == 0) served = peers_->serve();
    PERDURE_ASSIGN(recipes, group_.scatter(answer(requests)));
  }
  Decoder in(recipes);
  Opened opened;
  for (const std::uint32_t rank : shards) {
    const ShardId shard{series_, write_, rank};
    if (uses_atlas_) note_packs(store_, shard, in);
    ShardReader::Elsewhere elsewhere;
    if (Recipe recipe = uses_atlas_ ? decode_recipe(in) : Recipe{}; !recipe.is_empty()) {
      elsewhere = [&store = store_, options = peers_->options(), shard, recipe] {
        return open_from_recipe(store, options, shard, recipe);
      };
    }
    const auto open_one = [&] { return ShardReader::open(store_, shard, threads_, elsewhere); };
    auto& reader = opened.emplace_back(without_exceptions(open_one));
    if (reader.is(ErrorKind::not_found) && !served.ok()) reader = served.error();
    // It would otherwise cross the network three times. A failure is met again, and reported then.
    if (reader.ok() && stays_on_nodes_ && write_.ranks == group_.size() && rank == group_.rank() &&
        !is_at_home(store_, shard) &&
        without_exceptions([&] { return bring_home(store_, **reader, threads_); }).ok()) {
      reader = without_exceptions(open_one);
    }
  }
  return opened;
}

/// A shard belongs with its rank. On another number of ranks it stays where it is, if it is
/// anywhere.
std::vector<std::uint32_t> ShardFinder::choose_homes() const {
  std::vector<std::uint32_t> homes;
  for (std::uint32_t shard = 0; shard < write_.ranks; ++shard) {
    homes.push_back(shard % group_.size());
    for (const Atlas::Place place : atlas_->places_of(shard)) {
      if (write_.ranks != group_.size() && place != Atlas::shared_tier) homes.back() = place;
    }
  }
  return homes;
}

Status ShardFinder::take_in(const Bytes& assigned) {
  std::vector<std::uint32_t> shards = decode_numbers(assigned);
  std::erase_if(shards, [&](std::uint32_t rank) {
    return is_at_home(store_, {series_, write_, rank});
  });
  PERDURE_ASSIGN(const Opened opened, open(shards));
  Status taken;
  for (const auto& reader : opened) {
    taken.also(without_exceptions([&] {
      return reader.ok() && !is_at_home(store_, (*reader)->manifest().shard)
                 ? bring_home(store_, **reader, threads_)
                 : status_of(reader);
    }));
  }
  PERDURE_TRY(group_.agree(taken));
  // So that a node that was a spare remembers the version too. Only a later error gains by it.
  const Role role = *parity_role(store_);
  if (peers_->member().leads_node() && !is_retired(store_.tier(role), series_, write_) &&
      (role != Role::staging || store_.address().staging_is_kept)) {
    (void)put_record(store_.tier(role), series_, write_, Record::commit);
  }
  return {};
}

Status ShardFinder::settle() {
  if (!stays_on_nodes_) return {};
  std::vector<Bytes> assignments;
  std::vector<Bytes> duties;
  if (group_.rank() == 0) {
    const std::vector<std::uint32_t>& node_of = peers_->member().topology.node_of;
    const std::vector<std::uint32_t> homes = choose_homes();
    std::vector<std::vector<std::uint32_t>> to_take(group_.size());
    for (std::uint32_t shard = 0; shard < homes.size(); ++shard) {
      if (!atlas_->has(node_of[homes[shard]], shard)) to_take[homes[shard]].push_back(shard);
    }
    const Stripes stripes = peers_->stripes_for(homes);
    duties = peers_->encode_duties(stripes, homes);
    for (std::uint32_t rank = 0; rank < group_.size(); ++rank) {
      assignments.push_back(encode_numbers(to_take[rank]));
      if (atlas_->has(node_of[rank], ParityName{rank, stripes.layout})) duties[rank].clear();
    }
  }
  PERDURE_ASSIGN(const Bytes assigned, group_.scatter(assignments));
  PERDURE_ASSIGN(const Bytes duty, group_.scatter(duties));
  if (const Status taken = take_in(assigned); !taken.ok()) {
    peers_->warn_once(fmt::format("{} can't be made redundant again: {}", describe(series_, write_),
                                  taken.error().message));
  } else if (Decoder in(duty); !duty.empty()) {
    peers_->protect_restored(series_, write_, decode_duty(in));
  }
  return {};
}

}  // namespace perdure
