#include "training/models/link.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "checkpoint/redundancy/peer_protocol.hpp"
#include "kernels/copy.hpp"
#include "storage/store/pack_set.hpp"

namespace perdure::models {
namespace {

constexpr std::uint64_t longest_message = gib;

Status check_understood(const Decoder& in) {
  return in.finished() ? Status{} : Error{ErrorKind::unsupported, "its answer makes no sense"};
}

/// It leaves in `regions` what fails for any reason, such as a rack that this process can't see.
/// That is then sent, so the keeper either writes it or says what is wrong.
Status fill_files(Link& link, const std::vector<Rack>& racks, const Manifest& manifest,
                  std::span<const ByteView> chunks, std::vector<std::uint64_t>& regions,
                  std::uint64_t batch) {
  const auto size_of = [&](std::uint64_t region) {
    return manifest.regions[region].info->size_bytes();
  };
  const auto source = [&](std::size_t chunk, Bytes& buffer) -> Result<ByteView> {
    PERDURE_TRY(link.still_working());
    // What is checked is then what is written, even if the trial changes the tensor meanwhile.
    buffer.assign(chunks[chunk].begin(), chunks[chunk].end());
    return ByteView(buffer);
  };
  std::uint64_t bytes = 0;
  for (const std::uint64_t region : regions) bytes += size_of(region);
  std::ranges::sort(regions, std::greater(), size_of);
  std::vector<Bytes> buffers(threads_for(bytes));
  constexpr std::uint64_t filled = UINT64_MAX;
  PERDURE_TRY(parallel_for(regions.size(), buffers.size(), [&](std::size_t at, std::size_t thread) {
    const std::string name = '/' + tensor_name(contents_of(manifest, regions[at]), batch);
    const auto fills = [&](const Rack& rack) {
      return fill_tensor(rack.path + name, manifest, regions[at], source, buffers[thread]).ok();
    };
    if (std::ranges::any_of(racks, fills)) regions[at] = filled;
    return link.still_working();
  }));
  std::erase(regions, filled);
  std::ranges::sort(regions);
  return {};
}

}  // namespace

Status Link::say(ByteView message) {
  for (; message.size() > peer::most_body_bytes; message = message.subspan(peer::most_body_bytes)) {
    PERDURE_TRY(peer::send(channel_, peer::Kind::data, message.first(peer::most_body_bytes)));
  }
  return peer::send(channel_, peer::Kind::opened, message);
}

Status Link::refuse(const Error& error) {
  Encoder out;
  out.error(error);
  return peer::send(channel_, peer::Kind::failed, out.bytes());
}

Status Link::still_working() {
  const std::lock_guard lock(working_);
  if (real_clock().now() - last_said_ <
      std::min<Duration>(patience_ / 4, std::chrono::seconds(1))) {
    return {};
  }
  last_said_ = real_clock().now();
  return peer::send(channel_, peer::Kind::working, {});
}

Result<ByteView> Link::hear(std::optional<Duration> wait) {
  whole_.clear();
  while (whole_.size() < longest_message) {
    PERDURE_ASSIGN(const peer::Message piece,
                   peer::receive(channel_, wait.value_or(patience_), piece_));
    if (piece.kind == peer::Kind::failed) return Decoder(piece.body).error();
    if (piece.kind == peer::Kind::opened && whole_.empty()) return piece.body;
    whole_.insert(whole_.end(), piece.body.begin(), piece.body.end());
    if (piece.kind == peer::Kind::opened) return ByteView(whole_);
  }
  return Error{ErrorKind::io, "a message between nodes is too long"};
}

Error senseless_request() { return {ErrorKind::unsupported, "the request makes no sense"}; }

void encode_numbers(Encoder& out, std::span<const std::uint64_t> numbers) {
  out.number(numbers.size());
  for (const std::uint64_t number : numbers) out.number(number);
}

std::vector<std::uint64_t> decode_numbers(Decoder& in, std::uint64_t below) {
  std::vector<std::uint64_t> numbers(in.count());
  for (std::uint64_t& number : numbers) in.require((number = in.number()) < below);
  return numbers;
}

Result<Manifest> decode_plain_manifest(std::string_view encoded) {
  PERDURE_ASSIGN(Manifest manifest,
                 decode_manifest(bytes_of(encoded), "a model from another node"));
  bool is_plain = manifest.packs.empty();
  for (const StoredRegion& region : manifest.regions) {
    is_plain = is_plain && region.chunk_size == default_chunk_size;
  }
  for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
    is_plain =
        is_plain && manifest.chunks[index].is_plain() && manifest.chunks[index].offset == index;
  }
  if (!is_plain) return Error{ErrorKind::unsupported, "a model's manifest makes no sense"};
  return manifest;
}

Status Keeper::ask(Request request, ByteView body,
                   const std::function<Status(Link&)>& converse) const {
  PERDURE_ASSIGN(const auto channel, site_.store().environment().network->connect(
                                         peer_.address, site_.net_options(peer_.secret)));
  Link link(*channel, site_.settings().peer_timeout);
  Encoder out;
  out.number(protocol_version);
  out.number(static_cast<std::uint64_t>(request));
  out.raw(body);
  PERDURE_TRY(link.say(out.bytes()));
  return converse(link);
}

Result<NodeStatus> Keeper::status() const {
  NodeStatus status;
  PERDURE_TRY(ask(Request::status, {}, [&](Link& link) -> Status {
    PERDURE_ASSIGN(const ByteView answer, link.hear());
    Decoder in(answer);
    status = {in.number(1) == 1, in.number(), in.number(), in.number()};
    return check_understood(in);
  }));
  return status;
}

Result<std::uint64_t> Keeper::store(const Model& model, const Manifest& manifest,
                                    const ChunkSource& source) const {
  return offer(model, manifest, source, {});
}

Result<std::uint64_t> Keeper::store_here(const Model& model, const Manifest& manifest,
                                         std::span<const ByteView> chunks) const {
  return offer(
      model, manifest, [&](std::size_t chunk, Bytes&) { return Result<ByteView>(chunks[chunk]); },
      [&](Link& link, std::vector<std::uint64_t>& regions, std::uint64_t batch) {
        return fill_files(link, site_.racks(), manifest, chunks, regions, batch);
      });
}

Result<std::uint64_t> Keeper::offer(const Model& model, const Manifest& manifest,
                                    const ChunkSource& source, const Fill& fill) const {
  Encoder out;
  encode(out, model);
  out.text(text_of(encode(manifest)));
  std::uint64_t number = 0;
  const auto converse = [&](Link& link) -> Status {
    PERDURE_ASSIGN(const ByteView answer, link.hear());
    Decoder in(answer);
    std::vector<std::uint64_t> wanted = decode_numbers(in, manifest.regions.size());
    const std::uint64_t batch = in.fixed64();
    PERDURE_TRY(check_understood(in));
    if (fill) PERDURE_TRY(fill(link, wanted, batch));
    Encoder unfilled;
    encode_numbers(unfilled, wanted);
    PERDURE_TRY(link.say(unfilled.bytes()));
    Bytes buffer;
    for (const std::uint64_t index : wanted) {
      const StoredRegion& region = manifest.regions[index];
      for (std::size_t chunk = 0; chunk < region.chunk_count; ++chunk) {
        PERDURE_ASSIGN(const ByteView bytes, source(region.first_chunk + chunk, buffer));
        PERDURE_TRY(link.say(bytes));
      }
    }
    // By now the keeper is writing to the journal, which is as slow as the shared tier.
    PERDURE_ASSIGN(const ByteView last, link.hear(site_.settings().timeout));
    number = Decoder(last).number();
    return {};
  };
  PERDURE_TRY(ask(Request::store, out.bytes(), converse));
  return number;
}

Status Keeper::fetch(std::uint64_t number, const MakeRoom& make_room) const {
  Encoder out;
  out.number(number);
  return ask(Request::fetch, out.bytes(), [&](Link& link) -> Status {
    PERDURE_ASSIGN(const ByteView answer, link.hear());
    PERDURE_ASSIGN(const Manifest manifest, decode_plain_manifest(text_of(answer)));
    std::vector<std::byte*> places = make_room(manifest);
    for (std::size_t index = 0; index < manifest.chunks.size(); ++index) {
      PERDURE_ASSIGN(const ByteView bytes, link.hear());
      const Chunk& chunk = manifest.chunks[index];
      if (bytes.size() != chunk.raw_size || hash_bytes(bytes) != chunk.raw_hash) {
        return make_error(ErrorKind::damaged, "{} fails its checksum",
                          describe_chunk(manifest, index));
      }
      std::byte*& place =
          places[static_cast<std::size_t>(&manifest.region_of(index) - manifest.regions.data())];
      stream_copy(std::exchange(place, place + bytes.size()), bytes);
    }
    return {};
  });
}

Status Keeper::settle(std::span<const std::uint64_t> numbers) const {
  Encoder out;
  encode_numbers(out, numbers);
  return ask(Request::settle, out.bytes(), [](Link& link) { return status_of(link.hear()); });
}

Status Keeper::stop() const {
  return ask(Request::stop, {}, [](Link& link) { return status_of(link.hear()); });
}

}  // namespace perdure::models
