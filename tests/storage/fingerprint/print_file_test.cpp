#include "storage/fingerprint/print_file.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

constexpr Tolerance tolerance{1e-6, 0};

struct MemoryFile final : ObjectReader {
  std::uint64_t size() const override { return bytes.size(); }
  Status read(std::uint64_t offset, MutableBytes into) override {
    if (offset + into.size() > bytes.size()) return damage("memory", "it is cut short");
    std::ranges::copy(ByteView(bytes).subspan(offset, into.size()), into.begin());
    bytes_read += into.size();
    return {};
  }
  void prefetch(std::uint64_t /*offset*/, std::uint64_t length) override { fetched += length; }

  Bytes bytes;
  std::uint64_t bytes_read = 0;
  std::uint64_t fetched = 0;
};

struct MemoryWriter final : ObjectWriter {
  explicit MemoryWriter(Bytes& file) : into(file) {}
  Status append(ByteView bytes) override {
    into.insert(into.end(), bytes.begin(), bytes.end());
    return {};
  }
  Status commit() override { return {}; }

  Bytes& into;
};

class PrintFileTest : public testing::Test {
 protected:
  void add_region(std::size_t count, double amplitude = 1) {
    std::vector<double>& added = values.emplace_back(count);
    for (std::size_t at = 0; at < count; ++at) {
      added[at] = amplitude * std::sin(static_cast<double>(at + values.size()));
    }
    source.regions.push_back(
        {std::to_string(values.size()), RegionKind::array, ElementType::float64, 8, {count}});
  }

  ByteView bytes_of_piece(std::size_t region, std::uint64_t piece) const {
    const std::uint64_t size = piece_size(source.regions[region]);
    const ByteView rest = std::as_bytes(std::span(values[region])).subspan(piece * size);
    return rest.first(std::min<std::uint64_t>(size, rest.size()));
  }

  void write(std::size_t threads) {
    file->bytes.clear();
    source.read = [&](std::size_t region, std::uint64_t piece, Bytes& /*buffer*/) {
      return Result<PrintSource::Piece>(PrintSource::Piece{bytes_of_piece(region, piece)});
    };
    const auto writer =
        PrintWriter::begin(std::make_unique<MemoryWriter>(file->bytes), tolerance, threads);
    ASSERT_TRUE(writer->add(source).ok());
    const std::uint64_t size = writer->finish({{"key", "value"}}).value_or(0);
    ASSERT_EQ(size, file->size());
  }

  std::unique_ptr<ShardPrints> open_shard() const {
    return *(*PrintFile::open(file, "memory"))->open_shard(0);
  }

  Status check() const {
    PERDURE_ASSIGN(const auto opened, PrintFile::open(file, "memory"));
    return check_prints(*opened);
  }

  std::vector<std::vector<double>> values;
  PrintSource source{{{"heat"}, {{1, 2}, 3, 4, 5}, 4}};
  std::shared_ptr<MemoryFile> file = std::make_shared<MemoryFile>();
};

TEST_F(PrintFileTest, GivesBackEachPieceAcrossPagesWhateverTheThreads) {
  for (std::size_t region = 0; region < 1400; ++region)
    add_region(region % 4, region % 3 == 0 ? 0 : 1);
  add_region(600'001);
  write(1);
  const Bytes alone = file->bytes;
  write(3);
  EXPECT_TRUE(file->bytes == alone);

  const auto opened = PrintFile::open(file, "memory");
  EXPECT_EQ((*opened)->shards(), std::vector{source.shard});
  EXPECT_EQ((*opened)->attributes().at("key"), "value");
  const auto shard = open_shard();
  EXPECT_EQ(shard->tolerance(), tolerance);
  ASSERT_TRUE(shard->regions() == source.regions);
  Bytes buffer;
  for (std::size_t region = source.regions.size(); region-- > 0;) {
    const RegionInfo& info = source.regions[region];
    for (std::uint64_t piece = 0; piece < piece_count(info); ++piece) {
      const ByteView bytes = bytes_of_piece(region, piece);
      Bytes residues(residue_size(info, shard->grid(), bytes.size()));
      ASSERT_EQ(*shard->print(region, piece),
                take_print(info, shard->grid(), piece, bytes, hash_bytes(bytes), residues));
      ASSERT_TRUE(std::ranges::equal(*shard->residues(region, piece, buffer), residues));
    }
    ASSERT_FALSE(shard->print(region, piece_count(info)).ok());
  }
}

TEST_F(PrintFileTest, ReadsResiduesOnlyWhenAskedAndFetchesAheadOnlyInARunFromABucket) {
  add_region(mib / 2);
  write(1);
  ASSERT_TRUE(check_prints(**PrintFile::open(file, "/prints")).ok());
  EXPECT_EQ(file->fetched, 0U);
  file->bytes_read = 0;
  const auto shard = *(*PrintFile::open(file, "s3://bucket/prints"))->open_shard(0);
  for (std::uint64_t piece = 0; piece < 8; ++piece) ASSERT_TRUE(shard->print(0, piece).ok());
  EXPECT_LT(file->bytes_read, kib);
  Bytes buffer;
  ASSERT_TRUE(shard->residues(0, 0, buffer).ok());
  EXPECT_EQ(file->fetched, 0U);
  for (std::uint64_t piece = 1; piece < 4; ++piece)
    ASSERT_TRUE(shard->residues(0, piece, buffer).ok());
  EXPECT_EQ(file->fetched, 6 * buffer.size());
}

TEST_F(PrintFileTest, ResiduesOfZerosTakeNoSpace) {
  add_region(mib / 2, 0);
  write(1);
  EXPECT_LT(file->size(), kib);
}

TEST_F(PrintFileTest, AnyChangedByteAndAnyCutIsDamage) {
  add_region(40);
  add_region(3, 0);
  write(1);
  ASSERT_TRUE(check().ok());
  for (std::byte& byte : file->bytes) {
    byte ^= std::byte{4};
    ASSERT_TRUE(check().is(ErrorKind::damaged)) << &byte - file->bytes.data();
    byte ^= std::byte{4};
  }
  while (!file->bytes.empty()) {
    file->bytes.pop_back();
    ASSERT_TRUE(check().is(ErrorKind::damaged)) << file->size();
  }
}

TEST_F(PrintFileTest, ANewerFormatIsToldFromDamage) {
  write(1);
  Encoder newer;
  newer.fixed32(format_version + 1);
  newer.fixed32(~(format_version + 1));
  std::ranges::copy(newer.bytes(), file->bytes.begin() + print_magic.size());
  EXPECT_TRUE(check().is(ErrorKind::unsupported));
}

}  // namespace
}  // namespace perdure
