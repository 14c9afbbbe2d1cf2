#include "checkpoint/redundancy/duty.hpp"

#include <deque>
#include <numeric>

#include "checkpoint/redundancy/parity_file.hpp"
#include "kernels/erasure.hpp"

namespace perdure {
namespace {

/// A shard that went past staging, or whose slot has been reused, may be on a shared tier alone.
constexpr int looks_between_shared_ones = 8;

/// After a crash, a node stops serving once no peer has a stream open there. So the later pieces'
/// streams are opened early, up to about this many.
constexpr std::size_t most_open_streams = 32;

using Streams = std::vector<std::unique_ptr<Stream>>;

Error cannot_fetch(const Segment& segment, const Error& cause) {
  return cause.within(fmt::format("cannot fetch the shard of rank {}", segment.rank));
}

/// Also gives the piece's segments their prints.
Result<Streams> open_stripe(const DutyContext& context, StreamName name, const Duty& duty,
                            ParityPiece& piece) {
  Streams streams;
  for (Segment& segment : piece.stripe) {
    name.number = segment.rank;
    const auto open = [&](Reach reach) {
      return open_stream(context.store, context.options, name, duty.servers.at(segment.rank),
                         reach);
    };
    Result<std::unique_ptr<Stream>> stream = open(Reach::node);
    for (int looks = 1; stream.is(ErrorKind::not_found); ++looks) {
      const bool may_come = context.await_shard();
      PERDURE_TRY(context.carry_on());
      const Reach meanwhile = looks % looks_between_shared_ones == 0 ? Reach::frugal : Reach::node;
      stream = open(may_come ? meanwhile : Reach::everywhere);
      if (!may_come) break;
    }
    if (!stream.ok()) return cannot_fetch(segment, stream.error());
    segment.print = (*stream)->print();
    streams.push_back(*std::move(stream));
  }
  return streams;
}

Status write_piece(const DutyContext& context, const ParityPiece& piece, const Streams& streams,
                   ParityWriter& writer) {
  const auto data = static_cast<std::uint32_t>(piece.stripe.size());
  std::vector<std::uint32_t> known(data);
  std::iota(known.begin(), known.end(), 0);
  const std::vector<std::uint8_t> weights = erasure_weights(data, known, data + piece.row);
  WeightedSum sum;
  for (std::uint32_t index = 0; index < data; ++index) {
    const Segment& segment = piece.stripe[index];
    PERDURE_TRY(sum.add(*streams[index], weights[index], segment.offset(), segment.size()));
  }
  return writer.add(piece, [&](MutableBytes out) -> Status {
    PERDURE_TRY(context.carry_on());
    const Status read = sum.read(out);
    return read.ok() ? read : cannot_fetch(piece.stripe[sum.culprit()], read.error());
  });
}

}  // namespace

void encode(Encoder& out, const Duty& duty) {
  out.number(duty.name.holder);
  out.fixed64(duty.name.layout);
  out.number(duty.pieces.size());
  for (const ParityPiece& piece : duty.pieces) encode(out, piece);
  out.number(duty.servers.size());
  for (const auto& [rank, addresses] : duty.servers) {
    out.number(rank);
    encode(out, addresses);
  }
}

Duty decode_duty(Decoder& in) {
  Duty duty{{in.number32(), in.fixed64()}};
  duty.pieces.resize(in.count());
  for (ParityPiece& piece : duty.pieces) piece = decode_parity_piece(in);
  for (std::size_t left = in.count(); left > 0; --left) {
    const std::uint32_t rank = in.number32();
    duty.servers[rank] = decode_addresses(in);
  }
  return duty;
}

Status do_duty(const DutyContext& context, const Series& series, const WriteId& write,
               const Duty& duty) {
  if (duty.pieces.empty()) return {};
  const Store& store = context.store;
  const std::optional<Role> role = parity_role(store);
  if (!role) return Error{ErrorKind::no_space, "this node has neither staging nor scratch"};
  PERDURE_ASSIGN(const Modules* modules, store.modules());
  std::unique_ptr<ParityWriter> writer;
  std::vector<ParityPiece> pieces = duty.pieces;
  std::deque<Streams> opened;
  std::size_t next = 0;
  for (const ParityPiece& piece : pieces) {
    while (next < pieces.size() && opened.size() * piece.stripe.size() < most_open_streams) {
      PERDURE_ASSIGN(opened.emplace_back(),
                     open_stripe(context, {series, write}, duty, pieces[next++]));
    }
    if (!writer) {
      PERDURE_ASSIGN(writer,
                     ParityWriter::begin(store, *role, {series, write, duty.name},
                                         modules->transforms(), piece.size() * duty.pieces.size()));
    }
    PERDURE_TRY(write_piece(context, piece, opened.front(), *writer));
    opened.pop_front();
  }
  return writer->finish();
}

}  // namespace perdure
