#include "training/tables/wire.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace perdure::tables {
namespace {

constexpr std::size_t remembered_lists = 2 * most_batches_ahead;

constexpr std::array counted_on_wire{&Statistics::safe_batch, &Statistics::stored_bytes,
                                     &Statistics::bytes_written, &Statistics::replayed_bytes,
                                     &Statistics::rows_mended};

std::size_t id_bytes(const TableShape& table) { return (std::bit_width(table.rows) + 7) / 8; }

Hash hash_of_ids(const std::vector<RowId>& ids) {
  return hash_bytes(std::as_bytes(std::span(ids)));
}

}  // namespace

void encode(Encoder& out, std::span<const float> values) {
  out.number(values.size());
  out.raw(std::as_bytes(values));
}

std::vector<float> decode_floats(Decoder& in) {
  std::vector<float> values(in.count(sizeof(float)));
  std::ranges::copy(in.raw(values.size() * sizeof(float)),
                    std::as_writable_bytes(std::span(values)).begin());
  return values;
}

void encode(Encoder& out, const std::optional<Descent>& descent) {
  out.number(!descent ? 0 : descent->is_adagrad ? 2 : 1);
  if (!descent) return;
  out.fixed32(std::bit_cast<std::uint32_t>(descent->rate));
  out.fixed32(std::bit_cast<std::uint32_t>(descent->epsilon));
}

std::optional<Descent> decode_descent(Decoder& in) {
  const std::uint64_t kind = in.number(2);
  if (kind == 0) return std::nullopt;
  return Descent{std::bit_cast<float>(in.fixed32()), kind == 2, std::bit_cast<float>(in.fixed32())};
}

void encode(Encoder& out, const Statistics& statistics) {
  for (const auto member : counted_on_wire) out.number(statistics.*member);
  out.fixed64(std::bit_cast<std::uint64_t>(statistics.replay_seconds));
}

Statistics decode_statistics(Decoder& in) {
  Statistics statistics;
  for (const auto member : counted_on_wire) statistics.*member = in.number();
  statistics.replay_seconds = std::bit_cast<double>(in.fixed64());
  return statistics;
}

const RecentIds::Known* RecentIds::find(const Hash& hash) const {
  const auto found = std::ranges::find(known_, hash, &Known::hash);
  return found == known_.end() ? nullptr : &*found;
}

void RecentIds::remember(Known known) {
  if (known_.size() == remembered_lists) known_.pop_front();
  known_.push_back(std::move(known));
}

void RecentIds::encode(Encoder& out, const TableShape& table, const Bags& bags) {
  const Hash hash = hash_of_ids(bags.ids);
  const bool is_known = !bags.ids.empty() && find(hash) != nullptr;
  out.number(is_known ? 1 : 0);
  if (is_known) {
    out.hash(hash);
  } else {
    const std::size_t width = id_bytes(table);
    Bytes packed(bags.ids.size() * width + sizeof(RowId));
    for (std::size_t item = 0; item < bags.ids.size(); ++item) {
      std::memcpy(&packed[item * width], &bags.ids[item], sizeof(RowId));
    }
    out.number(bags.ids.size());
    out.raw(ByteView(packed).first(bags.ids.size() * width));
    if (!bags.ids.empty()) remember({hash});
  }
  out.number(bags.ends.size());
  std::uint32_t start = 0;
  for (const std::uint32_t end : bags.ends) out.number(end - std::exchange(start, end));
  tables::encode(out, bags.weights);
}

Result<Bags> RecentIds::decode(Decoder& in, const TableShape& table) {
  Bags bags;
  if (in.number(1) != 0) {
    const Known* const known = find(in.hash());
    if (known == nullptr) return Error{ErrorKind::not_found, "it has forgotten those ids"};
    bags.ids = known->ids;
  } else {
    const std::size_t width = id_bytes(table);
    bags.ids.resize(in.count(width));
    const ByteView packed = in.raw(bags.ids.size() * width);
    for (std::size_t item = 0; item < bags.ids.size(); ++item) {
      std::memcpy(&bags.ids[item], &packed[item * width], width);
    }
    if (!bags.ids.empty()) remember({hash_of_ids(bags.ids), bags.ids});
  }
  bags.ends.resize(in.count());
  std::uint32_t end = 0;
  for (std::uint32_t& one : bags.ends) one = end += in.number32();
  bags.weights = decode_floats(in);
  return bags;
}

}  // namespace perdure::tables
