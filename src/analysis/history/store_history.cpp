#include <algorithm>
#include <map>

#include "analysis/history/printed_parts.hpp"
#include "base/log.hpp"
#include "storage/store/catalogue.hpp"
#include "storage/store/prints.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure::analysis {
namespace {

struct StoredShard {
  StoredShard(std::shared_ptr<OpenShards> open_shards, std::shared_ptr<const Store> of,
              const ShardId& shard, ReadMeter read)
      : store(std::move(of)),
        reader(std::move(open_shards), [this, shard] { return ShardReader::open(*store, shard); }),
        meter(std::move(read)) {}

  std::shared_ptr<const Store> store;
  Reopened<ShardReader> reader;
  ReadMeter meter;
  /// A slot's chunk may be hashed as it is read, which two threads mustn't do at once.
  std::mutex slot_mutex;
};

class StoredPieces final : public Pieces {
 public:
  StoredPieces(std::shared_ptr<StoredShard> shard, std::size_t region)
      : shard_(std::move(shard)), region_(region) {}

  Result<std::optional<Hash>> hash(std::uint64_t piece) override {
    PERDURE_ASSIGN(const auto reader, shard_->reader.get());
    const StoredRegion& region = reader->manifest().regions.at(region_);
    if (region.chunk_size != piece_size(*region.info)) return std::nullopt;
    const auto lock = lock_slot(*reader);
    const Hash& hash = reader->manifest().chunks[region.first_chunk + piece].raw_hash;
    return hash == Hash{} ? std::nullopt : std::optional(hash);
  }

  Result<ByteView> read(std::uint64_t piece, Bytes& buffer) override {
    PERDURE_ASSIGN(const auto reader, shard_->reader.get());
    const StoredRegion& region = reader->manifest().regions.at(region_);
    const std::uint64_t start = piece * piece_size(*region.info);
    const std::uint64_t end = std::min(start + piece_size(*region.info), region.info->size_bytes());
    const auto lock = lock_slot(*reader);
    if (reader->role() == Role::staging && shard_->meter) *shard_->meter += end - start;
    if (region.chunk_size == piece_size(*region.info)) {
      PERDURE_ASSIGN(const ByteView bytes, reader->read_chunk(region.first_chunk + piece, buffer));
      if (bytes.data() != buffer.data() || bytes.size() != buffer.size()) {
        buffer = Bytes(bytes.begin(), bytes.end());
      }
      return buffer;
    }
    buffer.clear();
    Bytes chunk;
    for (std::uint64_t at = start; at < end; at = start + buffer.size()) {
      PERDURE_ASSIGN(ByteView bytes,
                     reader->read_chunk(region.first_chunk + at / region.chunk_size, chunk));
      bytes = bytes.subspan(at % region.chunk_size);
      bytes = bytes.first(std::min<std::size_t>(bytes.size(), end - at));
      buffer.insert(buffer.end(), bytes.begin(), bytes.end());
    }
    return buffer;
  }

  Result<PiecePrint> print(std::uint64_t /*piece*/) override { return unprinted(); }
  Result<ByteView> residues(std::uint64_t /*piece*/, Bytes& /*buffer*/) override {
    return unprinted();
  }

 private:
  static Error unprinted() { return {ErrorKind::internal, "the shard has no fingerprints"}; }

  std::unique_lock<std::mutex> lock_slot(const ShardReader& reader) const {
    return reader.role() == Role::staging ? std::unique_lock(shard_->slot_mutex)
                                          : std::unique_lock<std::mutex>();
  }

  std::shared_ptr<StoredShard> shard_;
  std::size_t region_;
};

/// Opens a shard's fingerprints, and refuses others than it found the first time. Parts keep the
/// grid and the regions of those, and `perdure fingerprint` may replace a file while it is closed.
class PrintsOpener {
 public:
  PrintsOpener(std::shared_ptr<Reopened<PrintFile>> file, ShardId shard)
      : file_(std::move(file)), shard_(std::move(shard)) {}

  Result<std::unique_ptr<ShardPrints>> operator()() {
    PERDURE_ASSIGN(const auto opened, file_->get());
    const auto found = std::ranges::find(opened->shards(), shard_);
    if (found == opened->shards().end()) {
      return make_error(ErrorKind::damaged, "the fingerprints of {} lack rank {}",
                        describe(shard_.series, shard_.write), shard_.rank);
    }
    PERDURE_ASSIGN(auto prints,
                   opened->open_shard(static_cast<std::size_t>(found - opened->shards().begin())));
    if (!first_grid_) {
      first_grid_ = prints->grid();
      first_regions_ = prints->regions();
    }
    if (first_grid_ == prints->grid() && first_regions_ == prints->regions()) return prints;
    return make_error(
        ErrorKind::busy,
        "the fingerprints of {} were taken anew while they were being read; try again",
        describe(shard_.series, shard_.write));
  }

 private:
  std::shared_ptr<Reopened<PrintFile>> file_;
  ShardId shard_;
  std::optional<Grid> first_grid_;
  std::vector<RegionInfo> first_regions_;
};

/// Opens the shards of one write.
class WriteOpener {
 public:
  WriteOpener(std::shared_ptr<const Store> store, PrintedWrite printed,
              const HistoryOptions& options)
      : store_(std::move(store)), printed_(std::move(printed)), options_(options) {}

  /// `not_found` if it has neither data nor fingerprints. Either stands in for the other, if that
  /// is damaged.
  Result<ShardParts> open(const ShardId& shard, bool may_have_data) {
    Result<std::vector<Part>> data = may_have_data ? data_parts(shard) : gone(shard);
    if (!printed_.file_of_rank.contains(shard.rank)) {
      PERDURE_TRY(data);
      return ShardParts{shard.rank, *std::move(data)};
    }
    auto both = printed_parts(prints_of(shard), shard.rank, data.value_or({}), options_.typing);
    if (!both.ok() && !data.ok())
      return data.is(ErrorKind::not_found) ? both.error() : data.error();
    if (!both.ok()) warn("going by the data alone: " + both.error().message);
    if (!data.ok() && !data.is(ErrorKind::not_found)) {
      warn("going by fingerprints alone: " + data.error().message);
    }
    return ShardParts{shard.rank, both.ok() ? *std::move(both) : *std::move(data)};
  }

  Result<Snapshot> open_all(const Series& series, const WriteId& write, bool may_have_data) {
    Snapshot snapshot{.ranks = write.ranks};
    for (std::uint32_t rank = 0; rank < write.ranks; ++rank) {
      PERDURE_ASSIGN(snapshot.shards.emplace_back(), open({series, write, rank}, may_have_data));
    }
    return snapshot;
  }

 private:
  static Error gone(const ShardId& shard) {
    return make_error(ErrorKind::not_found, "{} is gone", describe(shard.series, shard.write));
  }

  Result<std::vector<Part>> data_parts(const ShardId& id) {
    const auto shard = std::make_shared<StoredShard>(open_shards_, store_, id, options_.meter);
    PERDURE_ASSIGN(const auto reader, shard->reader.get());
    std::vector<Part> parts;
    for (const StoredRegion& region : reader->manifest().regions) {
      Part part{.rank = id.rank,
                .pieces = std::make_shared<StoredPieces>(shard, parts.size()),
                .has_data = true};
      PERDURE_ASSIGN(part.info, options_.typing.apply(*region.info));
      parts.push_back(std::move(part));
    }
    return parts;
  }

  std::shared_ptr<Reopened<ShardPrints>> prints_of(const ShardId& shard) {
    const std::size_t number = printed_.file_of_rank.at(shard.rank);
    std::shared_ptr<Reopened<PrintFile>>& file = files_[number];
    if (!file) {
      file = std::make_shared<Reopened<PrintFile>>(
          open_shards_,
          [store = store_, where = printed_.files[number]]() -> Result<std::unique_ptr<PrintFile>> {
            Tier& tier = store->tier(where.role);
            PERDURE_ASSIGN(auto object, tier.open(where.key));
            return PrintFile::open(std::move(object), tier.locate(where.key));
          });
    }
    return std::make_shared<Reopened<ShardPrints>>(open_shards_, PrintsOpener(file, shard));
  }

  std::shared_ptr<const Store> store_;
  PrintedWrite printed_;
  const HistoryOptions& options_;
  std::shared_ptr<OpenShards> open_shards_ = std::make_shared<OpenShards>(store_);
  std::map<std::size_t, std::shared_ptr<Reopened<PrintFile>>> files_;
};

class StoreHistory final : public History {
 public:
  StoreHistory(std::shared_ptr<const Store> store, HistoryOptions options)
      : store_(std::move(store)), options_(std::move(options)) {}

  Result<std::vector<Series>> series() override { return list_series(*store_); }

  Result<std::vector<std::uint64_t>> versions(const Series& series) override {
    PERDURE_TRY(survey(series));
    std::vector<std::uint64_t> all;
    for (const auto& [version, found] : surveyed_.at(series)) all.push_back(version);
    return all;
  }

  Result<Snapshot> open(const Series& series, std::uint64_t version) override {
    if (!surveyed_.contains(series) || !surveyed_.at(series).contains(version)) {
      PERDURE_TRY(survey(series));
    }
    if (!surveyed_.at(series).contains(version)) {
      return make_error(ErrorKind::not_found, "there is no version {} of {}", version,
                        to_string(series));
    }
    const auto [write, has_data] = surveyed_.at(series).at(version);
    PERDURE_ASSIGN(PrintedWrite printed, find_prints(*store_, series, write));
    return WriteOpener(store_, std::move(printed), options_).open_all(series, write, has_data);
  }

 private:
  struct Found {
    WriteId write;
    bool has_data = false;
  };

  Status survey(const Series& series) {
    std::map<std::uint64_t, Found> versions;
    PERDURE_ASSIGN(const auto catalogue, read_catalogue(*store_, series));
    for (const CatalogueEntry& entry : catalogue) {
      // One that has lost shards is an error when it is opened, and mustn't just be left out.
      if (entry.state != WriteState::incomplete)
        versions[entry.write.version] = {entry.write, true};
    }
    PERDURE_ASSIGN(const auto writes, list_printed_writes(*store_, series));
    for (const WriteId& write : writes) {
      if (versions.contains(write.version) && versions[write.version].write >= write) continue;
      PERDURE_ASSIGN(const PrintedWrite printed, find_prints(*store_, series, write));
      if (printed.is_whole()) versions[write.version] = {write, false};
    }
    surveyed_[series] = std::move(versions);
    return {};
  }

  std::shared_ptr<const Store> store_;
  HistoryOptions options_;
  std::map<Series, std::map<std::uint64_t, Found>> surveyed_;
};

}  // namespace

std::unique_ptr<History> history_of(std::shared_ptr<const Store> store, HistoryOptions options) {
  return std::make_unique<StoreHistory>(std::move(store), std::move(options));
}

Result<Snapshot> open_data(std::shared_ptr<const Store> store, const Series& series,
                           const WriteId& write, const HistoryOptions& options) {
  return WriteOpener(std::move(store), {}, options).open_all(series, write, /*may_have_data=*/true);
}

Result<ShardParts> open_shard_parts(std::shared_ptr<const Store> store, const ShardId& shard,
                                    const HistoryOptions& options) {
  PERDURE_ASSIGN(PrintedWrite printed, find_prints(*store, shard.series, shard.write));
  return WriteOpener(std::move(store), std::move(printed), options)
      .open(shard, /*may_have_data=*/true);
}

}  // namespace perdure::analysis
