#include "checkpoint/redundancy/atlas.hpp"

#include <algorithm>

namespace perdure {
namespace {

/// A shard that has moved at many restarts is on many nodes, and a few will do.
constexpr std::size_t most_addresses = 6;

/// How a reader gets at something that is in those places. Unset if it can't.
std::optional<Addresses> route_to(std::span<const Atlas::Place> places, Atlas::Place reader,
                                  const Atlas::AddressBook& book, bool spares_shared) {
  Addresses addresses;
  bool is_shared = false;
  for (const Atlas::Place place : places) {
    if (place == reader) return Addresses();
    is_shared |= place == Atlas::shared_tier;
    if (place == Atlas::shared_tier || addresses.size() >= most_addresses) continue;
    const Addresses more = book(place);
    addresses.insert(addresses.end(), more.begin(), more.end());
  }
  if (addresses.empty() && (!is_shared || spares_shared)) return std::nullopt;
  return addresses;
}

bool cover_the_image(const std::vector<StripeRecipe>& stripes) {
  std::vector<Segment> segments;
  segments.reserve(stripes.size());
  for (const StripeRecipe& one : stripes) segments.push_back(one.stripe[one.wanted]);
  std::ranges::sort(segments, {}, &Segment::offset);
  std::uint64_t covered = 0;
  for (const Segment& segment : segments) {
    if (segment.offset() <= covered) covered = std::max(covered, segment.offset() + segment.size());
  }
  return !segments.empty() && covered == segments.front().print.size;
}

}  // namespace

void Atlas::add(Place place, const Inventory& inventory) {
  recorded_ |= inventory.recorded;
  is_on_nodes_ |= place != shared_tier && !(inventory.shards.empty() && inventory.pieces.empty());
  for (const std::uint32_t shard : inventory.shards) {
    if (!has(place, shard)) places_[shard].push_back(place);
  }
  for (const auto& [file, number, piece] : inventory.pieces) {
    files_.emplace(place, file);
    Encoder key;
    encode(key, ParityPiece{piece.stripe});
    const auto [entry, is_new] =
        stripes_.try_emplace(std::string(text_of(key.bytes())), Stripe{piece.stripe});
    entry->second.rows.push_back({piece.row, place, file, number});
    if (!is_new) continue;
    for (const Segment& segment : piece.stripe) stripes_of_[segment.rank].push_back(&entry->second);
  }
}

bool Atlas::has(Place place, std::uint32_t shard) const {
  return std::ranges::find(places_[shard], place) != places_[shard].end();
}

std::vector<std::uint32_t> Atlas::lost() const {
  const auto any_node_answers = [](Place /*place*/) { return Addresses(1); };
  std::vector<std::uint32_t> shards;
  for (std::uint32_t shard = 0; shard < places_.size(); ++shard) {
    if (places_[shard].empty() &&
        stripes_for(shard, shared_tier, any_node_answers, false).empty()) {
      shards.push_back(shard);
    }
  }
  return shards;
}

bool Atlas::was_complete() const {
  for (std::size_t shard = 0; shard < places_.size() && !recorded_; ++shard) {
    if (places_[shard].empty() && stripes_of_[shard].empty()) return false;
  }
  return recorded_ || has_parity();
}

Recipe Atlas::recipe(std::uint32_t shard, Place reader, const AddressBook& book) const {
  std::vector<Place> others = places_[shard];
  std::erase(others, reader);
  return {route_to(others, reader, book, /*spares_shared=*/true),
          stripes_for(shard, reader, book, has(shared_tier, shard))};
}

std::vector<StripeRecipe> Atlas::stripes_for(std::uint32_t shard, Place reader,
                                             const AddressBook& book, bool spares_shared) const {
  std::vector<StripeRecipe> usable;
  for (const Stripe* stripe : stripes_of_[shard]) {
    StripeRecipe one{stripe->segments};
    const auto data = static_cast<std::uint32_t>(one.stripe.size());
    for (std::uint32_t position = 0; position < data; ++position) {
      const std::uint32_t rank = one.stripe[position].rank;
      if (rank == shard) {
        one.wanted = position;
      } else if (auto route = route_to(places_[rank], reader, book, spares_shared)) {
        one.survivors.push_back({position, std::nullopt, rank, *std::move(route)});
      }
    }
    for (const Row& row : stripe->rows) {
      if (auto route = route_to({&row.place, 1}, reader, book, spares_shared)) {
        one.survivors.push_back({data + row.row, row.file, row.number, *std::move(route)});
      }
    }
    std::set<std::uint32_t> positions;
    for (const Survivor& survivor : one.survivors) positions.insert(survivor.position);
    if (positions.size() >= data) usable.push_back(std::move(one));
  }
  if (!cover_the_image(usable)) usable.clear();
  return usable;
}

}  // namespace perdure
