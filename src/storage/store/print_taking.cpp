#include "storage/store/print_taking.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/setting_values.hpp"
#include "storage/format/envelope.hpp"
#include "storage/store/event_log.hpp"
#include "storage/store/find_shard.hpp"
#include "storage/store/prints.hpp"

namespace perdure {
namespace {

/// The residues of doubles are this much smaller than they.
constexpr std::uint64_t likely_print_ratio = 16;

std::optional<Tolerance> print_tolerance_of(const Manifest& manifest) {
  const auto atol = parse_tolerance_bound(manifest.attribute(attribute::fingerprint_atol));
  const auto rtol = parse_tolerance_bound(manifest.attribute(attribute::fingerprint_rtol));
  if (!atol.ok() || !rtol.ok() || (!*atol && !*rtol)) return std::nullopt;
  return Tolerance{atol->value_or(0), rtol->value_or(0)};
}

/// Hands out a manifest's chunks as pieces, which they mostly are.
class PiecesOfChunks {
 public:
  PiecesOfChunks(const Manifest& manifest, const std::vector<RegionInfo>& typed, ReadChunk read)
      : manifest_(manifest), read_(std::move(read)) {
    for (const RegionInfo& region : typed) piece_sizes_.push_back(piece_size(region));
  }

  Result<PrintSource::Piece> read(std::size_t region, std::uint64_t piece, Bytes& buffer) {
    const StoredRegion& stored = manifest_.regions[region];
    const std::uint64_t size = piece_sizes_[region];
    if (size == stored.chunk_size) {
      const std::size_t index = stored.first_chunk + piece;
      PERDURE_ASSIGN(const ByteView bytes, read_(index, buffer));
      return PrintSource::Piece{bytes, manifest_.chunks[index].raw_hash};
    }
    // Neighbouring pieces share a chunk, which two threads may not read at once.
    const std::lock_guard lock(mutex_);
    const std::uint64_t end = std::min((piece + 1) * size, stored.info->size_bytes());
    buffer.clear();
    for (std::uint64_t at = piece * size; at < end;) {
      PERDURE_ASSIGN(ByteView bytes, read_(stored.first_chunk + at / stored.chunk_size, chunk_));
      bytes = bytes.subspan(at % stored.chunk_size);
      bytes = bytes.first(std::min<std::uint64_t>(bytes.size(), end - at));
      buffer.insert(buffer.end(), bytes.begin(), bytes.end());
      at += bytes.size();
    }
    return PrintSource::Piece{buffer};
  }

 private:
  const Manifest& manifest_;
  ReadChunk read_;
  std::vector<std::uint64_t> piece_sizes_;
  std::mutex mutex_;
  Bytes chunk_;
};

Status take_prints_of(const Store& store, const Result<std::unique_ptr<ShardCopy>>& copy,
                      const BetweenChunks& between) {
  PERDURE_TRY(copy);
  const ShardToFlush one{copy->get()};
  return take_prints(store, {&one, 1}, between);
}

}  // namespace

void note_print_policy(Attributes& attributes, const Settings& settings) {
  if (!settings.takes_fingerprints()) return;
  attributes.emplace(attribute::fingerprint_atol,
                     fmt::format("{}", settings.fingerprint_atol.value_or(0)));
  attributes.emplace(attribute::fingerprint_rtol,
                     fmt::format("{}", settings.fingerprint_rtol.value_or(0)));
  if (!settings.dtype.empty()) attributes.emplace(attribute::dtype, settings.dtype);
}

Result<PrintSource> print_source_of(const Manifest& manifest, const Typing& typing,
                                    ReadChunk read) {
  Typing both;
  PERDURE_TRY(both.add(manifest.attribute(attribute::dtype)));
  if (typing.usual) both.usual = typing.usual;
  for (const auto& [name, type] : typing.by_region) both.by_region[name] = type;

  PrintSource source{manifest.shard};
  for (const StoredRegion& region : manifest.regions) {
    PERDURE_ASSIGN(source.regions.emplace_back(), both.apply(*region.info));
  }
  source.read =
      std::bind_front(&PiecesOfChunks::read,
                      std::make_shared<PiecesOfChunks>(manifest, source.regions, std::move(read)));
  return source;
}

Status take_prints(const Store& store, std::span<const ShardToFlush> shards,
                   const BetweenChunks& between) {
  const ShardCopy& first = *shards.front().source;
  const ShardId& id = first.manifest().shard;
  const std::optional<Tolerance> tolerance = print_tolerance_of(first.manifest());
  if (!tolerance) return damage(first.path(), "its manifest has no tolerance for fingerprints");
  ShardFileName name{id.rank};
  std::uint64_t bytes = 0;
  for (const ShardToFlush& shard : shards) {
    const Manifest& manifest = shard.source->manifest();
    if (manifest.shard.rank != id.rank) name.other_ranks.push_back(manifest.shard.rank);
    bytes += tolerance->is_zero() ? 0 : manifest.raw_bytes() / likely_print_ratio;
  }

  Tier& tier = store.tier(store.lowest());
  PERDURE_ASSIGN(auto file,
                 tier.begin_put(prints_key(id.series, id.write, name), {.expected_size = bytes}));
  // No more threads than the ranks would have had on their own.
  const std::size_t threads = std::min<std::size_t>(store.address().policy.threads, shards.size());
  const auto writer = PrintWriter::begin(std::move(file), *tolerance, threads);
  for (const ShardToFlush& shard : shards) {
    ShardCopy& copy = *shard.source;
    const auto read = [&copy](std::size_t index, Bytes& buffer) {
      if (copy.role() != Role::staging) copy.read_ahead(index);
      return copy.read_chunk(index, buffer);
    };
    PERDURE_ASSIGN(const PrintSource source, print_source_of(copy.manifest(), {}, read));
    PERDURE_TRY(writer->add(source, [&](std::uint64_t /*bytes*/) {
      if (between) between();
    }));
  }
  return status_of(writer->finish());
}

Error explain_prints_failure(const Store& store, const ShardId& shard, const Error& cause) {
  const bool is_of_dtype = cause.kind == ErrorKind::mismatch;
  Error error =
      (is_of_dtype ? cause : store.on_tier(store.lowest(), cause))
          .within("cannot take the fingerprints of " + describe(shard.series, shard.write));
  if (is_of_dtype) error.message += "; correct the setting `dtype`";
  return error;
}

bool is_to_have_prints(const Store& store, Role role, const ShardId& shard) {
  const auto copy = ShardCopy::open(store, role, shard);
  return copy.ok() && print_tolerance_of((*copy)->manifest()).has_value();
}

std::vector<std::uint32_t> ranks_without_prints(const Store& store, const Series& series,
                                                const WriteId& write,
                                                const std::vector<std::uint32_t>& here) {
  Tier& tier = store.tier(store.lowest());
  std::set<std::uint32_t> left(here.begin(), here.end());
  const auto take_off = [&](const ShardFileName& file) {
    for (const std::uint32_t rank : file.ranks()) left.erase(rank);
  };
  if (!store.is_shared(store.lowest()) || may_list_shared(store, write.ranks)) {
    std::ranges::for_each(list_print_files(tier, series, write).value_or({}), take_off);
    return {left.begin(), left.end()};
  }
  std::vector<ShardFileName> likely = aggregate(store.address().node_ranks);
  for (ShardFileName& file : aggregate(here)) likely.push_back(std::move(file));
  for (const std::uint32_t rank : here) likely.push_back({rank});
  for (const ShardFileName& file : likely) {
    if (!left.empty() && tier.exists(prints_key(series, write, file)).value_or(false))
      take_off(file);
  }
  return {left.begin(), left.end()};
}

Status make_up_prints(const Store& store, Role role, const ShardId& shard,
                      const BetweenChunks& between) {
  const auto copy = ShardCopy::open(store, role, shard);
  if (copy.is(ErrorKind::not_found)) return {};
  Status taken = take_prints_of(store, copy, between);
  for (const Role slower : store.roles()) {
    if (slower <= role || !taken.is(ErrorKind::damaged)) continue;
    const auto other = ShardCopy::open(store, slower, shard);
    if (other.ok()) taken = take_prints_of(store, other, between);
  }
  if (taken.ok()) return {};
  Error error = explain_prints_failure(store, shard, taken.error());
  Event event = event_about("error", shard.series, shard.write);
  event.message = error.message;
  EventLog(store, shard.write.attempt, shard.rank).add(std::move(event));
  return error;
}

}  // namespace perdure
