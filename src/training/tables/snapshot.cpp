#include "training/tables/snapshot.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "checkpoint/client/trials.hpp"

namespace perdure::tables {
namespace {

constexpr std::string_view values_prefix = "tables/";
constexpr std::string_view sums_prefix = "adagrad/";
constexpr std::string_view dense_prefix = "dense/";
constexpr const char* cursor_region = "cursor";
constexpr const char* dense_batch_region = "dense_batch";

/// Rows lie nowhere as one array, so a checkpoint takes them as it does those on a device: they
/// have addresses that only this can read.
class TableQueue final : public device::Queue {
 public:
  TableQueue(Group& group, std::size_t table, bool of_sums)
      : group_(group),
        table_(table),
        shape_(group.layout()[table]),
        skipped_(of_sums ? shape_.dim : 0),
        width_(of_sums ? 1 : shape_.dim),
        start_(::mmap(nullptr, size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                      0)) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
  }
  ~TableQueue() override { ::munmap(start_, size()); }

  const std::byte* start() const { return static_cast<const std::byte*>(start_); }

  Status start_download(std::byte* host, ByteView part) override {
    const std::uint64_t row_bytes = width_ * sizeof(float);
    const std::uint64_t most = std::max<std::uint64_t>(1, mib / shape_.entry_bytes());
    const auto begin = static_cast<std::uint64_t>(part.data() - start());
    const std::uint64_t end = begin + part.size();
    std::vector<float> rows;
    for (std::uint64_t at = begin; at < end;) {
      const std::uint64_t first = at / row_bytes;
      const std::uint64_t count = std::min(most, round_up(end, row_bytes) / row_bytes - first);
      rows.resize(count * shape_.row_floats());
      PERDURE_TRY(group_.scan(table_, static_cast<RowId>(first), count, rows.data()));
      for (std::uint64_t row = 0; row < count; ++row) {
        const auto* const values =
            reinterpret_cast<const std::byte*>(&rows[row * shape_.row_floats() + skipped_]);
        const std::uint64_t within = at - (first + row) * row_bytes;
        const std::uint64_t size = std::min(row_bytes - within, end - at);
        std::memcpy(host + (at - begin), values + within, size);
        at += size;
      }
    }
    return {};
  }

  Status start_upload(std::byte* /*device*/, ByteView /*host*/) override {
    return Error{ErrorKind::internal, "a table can't be restored in place"};
  }
  Status finish() override { return {}; }
  Result<std::shared_ptr<void>> pin(MutableBytes /*host*/) override { return nullptr; }

 private:
  std::uint64_t size() const { return shape_.rows * width_ * sizeof(float); }

  Group& group_;
  const std::size_t table_;
  const TableShape shape_;
  const std::size_t skipped_;  ///< Floats of each row, before the `width_` that are wanted.
  const std::size_t width_;
  void* const start_;
};

RegionInfo rows_region(const TableShape& table, bool of_sums) {
  return {.name = std::string(of_sums ? sums_prefix : values_prefix) + table.name,
          .type = ElementType::float32,
          .element_size = sizeof(float),
          .shape = of_sums ? Extents{table.rows} : Extents{table.rows, table.dim}};
}

Result<std::vector<RegionData>> snapshot_regions(Group& group) {
  std::vector<RegionData> regions;
  const auto add = [&](RegionInfo info, const void* bytes) -> RegionData& {
    return regions.emplace_back(RegionData{std::make_shared<const RegionInfo>(std::move(info)),
                                           static_cast<const std::byte*>(bytes)});
  };
  for (std::size_t table = 0; table < group.layout().size(); ++table) {
    for (const bool of_sums : {false, true}) {
      const auto queue = std::make_shared<TableQueue>(group, table, of_sums);
      RegionData& region = add(rows_region(group.layout()[table], of_sums), queue->start());
      region.stamps = group.stamps(table, of_sums);
      region.queue = queue;
    }
  }
  const Progress& progress = group.progress();
  add({cursor_region, RegionKind::serialized, ElementType::opaque, 1, {progress.cursor.size()}},
      progress.cursor.data());
  if (progress.dense) {
    add({dense_batch_region, RegionKind::array, ElementType::uint64, 8}, &progress.dense_batch);
  }
  PERDURE_ASSIGN(std::vector<DenseArray> dense, parse_dense(progress.dense));
  for (DenseArray& array : dense) {
    array.info.name.insert(0, dense_prefix);
    PERDURE_TRY(check_region(array.info));
    add(std::move(array.info), array.bytes.data());
  }
  return regions;
}

/// Reads ranges of a region, which mostly follow each other.
class RegionCursor {
 public:
  Status read(ShardReader& reader, const StoredRegion& region, std::uint64_t offset,
              MutableBytes into) {
    while (!into.empty()) {
      const std::size_t index = region.first_chunk + offset / region.chunk_size;
      if (index != index_) {
        PERDURE_ASSIGN(chunk_, reader.read_chunk(index, buffer_));
        index_ = index;
      }
      const ByteView rest = chunk_.subspan(offset % region.chunk_size);
      const std::size_t size = std::min(rest.size(), into.size());
      std::copy_n(rest.begin(), size, into.begin());
      into = into.subspan(size);
      offset += size;
    }
    return {};
  }

 private:
  std::optional<std::size_t> index_;
  ByteView chunk_;
  Bytes buffer_;
};

Result<Seed> seed_without_rows(ShardReader& reader) {
  const Error foreign{ErrorKind::mismatch, "it is no snapshot of tables"};
  Seed seed{.progress = {reader.manifest().shard.write.version}, .must_be_new = true};
  DenseWriter dense;
  for (const StoredRegion& region : reader.manifest().regions) {
    RegionInfo info = *region.info;
    if (info.name.starts_with(sums_prefix)) continue;
    if (info.name.starts_with(values_prefix)) {
      if (info.shape.size() != 2) return foreign;
      const TableShape& table = seed.layout.emplace_back(
          TableShape{info.name.substr(values_prefix.size()), info.shape[0], info.shape[1]});
      const StoredRegion* const sums = reader.find_region(rows_region(table, true).name);
      if (info != rows_region(table, false) || sums == nullptr ||
          *sums->info != rows_region(table, true)) {
        return foreign;
      }
      continue;
    }
    Bytes bytes(info.size_bytes());
    PERDURE_TRY(RegionCursor().read(reader, region, 0, bytes));
    if (info.name == cursor_region) seed.progress.cursor = text_of(bytes);
    if (info.name == dense_batch_region) seed.progress.dense_batch = Decoder(bytes).fixed64();
    if (!info.name.starts_with(dense_prefix)) continue;
    info.name.erase(0, dense_prefix.size());
    PERDURE_TRY(dense.add(info, bytes.data()));
  }
  seed.progress.dense = dense.take();
  if (seed.layout.empty() || seed.progress.cursor.size() > longest_cursor ||
      seed.progress.dense_batch > seed.progress.batch) {
    return foreign;
  }
  return seed;
}

Result<std::unique_ptr<Group>> restore_from(const std::string& location, ShardReader& reader,
                                            const Options& options) {
  PERDURE_ASSIGN(Seed seed, seed_without_rows(reader));
  std::array<RegionCursor, 2> cursors;
  std::vector<float> part;
  seed.rows = [&](const TableShape& table, RowId first, std::size_t count, float* rows) -> Status {
    for (const bool of_sums : {false, true}) {
      const std::size_t width = of_sums ? 1 : table.dim;
      part.resize(count * width);
      PERDURE_TRY(cursors.at(of_sums ? 1 : 0)
                      .read(reader, *reader.find_region(rows_region(table, of_sums).name),
                            static_cast<std::uint64_t>(first) * width * sizeof(float),
                            std::as_writable_bytes(std::span(part))));
      copy_rows({rows + (of_sums ? table.dim : 0), table.row_floats()}, {part.data(), width}, count,
                width);
    }
    return {};
  };
  return Group::open(location, seed, options);
}

}  // namespace

Result<Taken> take_snapshot(Group& group, Session& session, const std::string& series) {
  const std::uint64_t version = group.progress().batch;
  const auto regions = without_exceptions([&] { return snapshot_regions(group); });
  if (regions.ok()) return session.checkpoint(series, version, *regions);
  session.skip_failed(series, version, regions.error());
  return regions.error();
}

Result<std::unique_ptr<Group>> restore_snapshot(const std::string& location, Session& session,
                                                const std::string& series,
                                                std::optional<std::uint64_t> version,
                                                const Options& options) {
  VersionQuery query{.series = session.series(series), .version = version.value_or(max_version)};
  if (version) query.pick = VersionQuery::Pick::exactly;
  PERDURE_ASSIGN(auto reader, session.find(query));
  // Whatever fails from here on says nothing against that version.
  session.trials().withdraw();
  if (!reader) {
    return make_error(ErrorKind::not_found, "there is no version {}of {}",
                      version ? fmt::format("{} ", *version) : "", series);
  }
  const std::string what = describe(query.series, reader->manifest().shard.write);
  auto group = without_exceptions([&] { return restore_from(location, *reader, options); });
  reader.reset();
  session.done_reading();
  if (group.ok()) return group;
  return group.error().within("cannot restore " + what);
}

}  // namespace perdure::tables
