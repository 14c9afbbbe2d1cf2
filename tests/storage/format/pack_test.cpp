#include "storage/format/pack.hpp"

#include <gmock/gmock.h>

#include <random>

#include "storage/format/envelope.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

using ::testing::HasSubstr;

Manifest sample_manifest() {
  Manifest manifest{{{"heat", 3}, {{1, 2}, 3, 4, 5}, 4}, WallTime(Duration(123)), {{"k", "v"}}};
  manifest.packs = {{pack_reference(manifest.shard, ShardFile::part), 6 * gib, 77}};
  manifest.transforms = {"seal"};
  const auto region = [](RegionInfo info) { return std::make_shared<const RegionInfo>(info); };
  manifest.regions = {
      {region({"grid", RegionKind::array, ElementType::float64, 8, {2, 3}, {9, 3}, {4, 0}}), 32, 0,
       2},
      {region({"empty", RegionKind::serialized, ElementType::opaque, 1, {0}}), 32, 2, 0}};
  manifest.chunks = {{0, 16, 32, 32, Codec::raw, {1, 2}, {1, 2}},
                     {1, 5 * gib, 16, 9, Codec::zstd, {3, 4}, {5, 6}, 8, true}};
  return manifest;
}

Bytes pack_with_tail(ByteView tail) {
  Encoder out;
  out.raw(pack_header());
  out.raw(tail);
  return std::move(out).bytes();
}

Bytes pack_with_section(std::uint64_t kind, std::uint32_t version = format_version) {
  Encoder sections;
  sections.number(kind);
  sections.text("from a later release");
  Encoder tail;
  tail.raw(seal_envelope(magic::index, sections.bytes(), version));
  tail.fixed64(tail.bytes().size());
  tail.raw(bytes_of("PRDRTAIL"));
  return pack_with_tail(tail.bytes());
}

Result<PackIndex> read(ByteView pack) {
  const auto range = [&](std::uint64_t offset, MutableBytes into) -> Status {
    std::ranges::copy(pack.subspan(offset, into.size()), into.begin());
    return {};
  };
  return read_pack_index(pack.size(), range, "the.pack");
}

TEST(Pack, GivesBackItsManifests) {
  const std::vector<Manifest> written{sample_manifest(), sample_manifest()};
  const auto found = read(pack_with_tail(pack_tail(written)));
  ASSERT_OK(found);
  ASSERT_EQ(found->manifests.size(), 2U);
  const Manifest& manifest = found->manifests.back();
  EXPECT_EQ(manifest.shard, written[0].shard);
  EXPECT_EQ(manifest.written, written[0].written);
  EXPECT_EQ(manifest.attribute("k"), "v");
  EXPECT_EQ(manifest.packs, written[0].packs);
  EXPECT_EQ(manifest.chunks, written[0].chunks);
  EXPECT_EQ(*manifest.regions.at(0).info, *written[0].regions[0].info);
  EXPECT_EQ(*manifest.regions.at(1).info, *written[0].regions[1].info);
}

TEST(Pack, GivesBackChunksThatNoManifestLists) {
  ChunkList loose = sample_manifest();
  loose.chunks.push_back(zero_chunk(7, {8, 9}));
  const auto found = read(pack_with_tail(pack_tail({}, loose)));
  ASSERT_OK(found);
  EXPECT_TRUE(found->manifests.empty());
  EXPECT_EQ(found->loose.packs, loose.packs);
  EXPECT_EQ(found->loose.transforms, loose.transforms);
  EXPECT_EQ(found->loose.chunks, loose.chunks);
}

TEST(Pack, ShowsAnyFlippedBitOutsideItsChunksAsDamage) {
  const Manifest manifest = sample_manifest();
  const Bytes pack = pack_with_tail(pack_tail({&manifest, 1}));
  for (std::size_t bit = 0; bit < 8 * pack.size(); ++bit) {
    Bytes flipped = pack;
    flipped[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_TRUE(read(flipped).is(ErrorKind::damaged)) << "bit " << bit;
  }
}

TEST(Pack, ShowsAnyCutAsDamage) {
  const Manifest manifest = sample_manifest();
  const Bytes pack = pack_with_tail(pack_tail({&manifest, 1}));
  for (std::size_t size = 0; size < pack.size(); ++size) {
    ASSERT_TRUE(read(ByteView(pack).first(size)).is(ErrorKind::damaged)) << "size " << size;
  }
}

TEST(Pack, OfANewerFormatGetsAClearRefusal) {
  const auto found = read(pack_with_section(2, format_version + 1));
  ASSERT_TRUE(found.is(ErrorKind::unsupported));
  EXPECT_THAT(found.error().message, HasSubstr("the.pack uses format 2"));
}

TEST(Pack, MayHaveOptionalSectionsThatThisReleaseDoesNotKnow) {
  EXPECT_OK(read(pack_with_section(2)));
  EXPECT_TRUE(read(pack_with_section(99)).is(ErrorKind::unsupported));
}

TEST(Manifest, WithAnUnknownCodecIsRefusedAsNewer) {
  Manifest manifest = sample_manifest();
  manifest.chunks[0].codec = static_cast<Codec>(9);
  EXPECT_TRUE(decode_manifest(encode(manifest), "m").is(ErrorKind::unsupported));
}

TEST(Manifest, ThatDecodesIsConsistentWhateverItsBytes) {
  const Bytes sound = encode(sample_manifest());
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    Bytes bytes = sound;
    for (int edits = 1 + trial % 3; edits > 0; --edits) {
      bytes[random() % bytes.size()] = static_cast<std::byte>(random());
    }
    const auto manifest = decode_manifest(bytes, "m");
    refused += manifest.ok() ? 0 : 1;
    if (!manifest.ok()) continue;
    std::uint64_t bytes_in_regions = 0;
    for (const StoredRegion& region : manifest->regions)
      bytes_in_regions += region.info->size_bytes();
    ASSERT_EQ(bytes_in_regions, manifest->raw_bytes());
    for (const Chunk& chunk : manifest->chunks) ASSERT_LE(chunk.pack, manifest->packs.size());
  }
  EXPECT_GT(refused, 0);
}

TEST(Region, ThatMakesNoSenseIsRefusedByName) {
  const auto problem = [](Extents shape, Extents global, Extents offset, std::uint64_t size = 8) {
    return outcome_of(
        check_region({"u", RegionKind::array, ElementType::float64, size, shape, global, offset}));
  };
  EXPECT_EQ(problem({2}, {5}, {3}), "ok");
  EXPECT_EQ(problem({0, UINT64_MAX}, {}, {}), "ok");
  EXPECT_THAT(problem({2}, {5}, {4}), HasSubstr("region \"u\" is invalid: in dimension 0"));
  EXPECT_THAT(problem({2}, {5}, {UINT64_MAX}), HasSubstr("leave the global extent"));
  EXPECT_THAT(problem({2}, {5, 5}, {0}), HasSubstr("dimensions"));
  EXPECT_THAT(problem({UINT64_MAX / 4}, {}, {}), HasSubstr("overflows"));
  EXPECT_THAT(problem({2}, {}, {}, 4), HasSubstr("float64 has 8 bytes"));
}

}  // namespace
}  // namespace perdure
