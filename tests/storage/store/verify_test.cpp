#include "storage/store/verify.hpp"

#include "handmade_store.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Verify = HandmadeStore;

TEST_F(Verify, ReadsEveryCopyOnEveryTier) {
  const WriteId write = put_version(Role::persistent, write_of(1));
  put_version(Role::scratch, write);
  put_slot(write);
  const Verdict verdict = verify(write);
  EXPECT_TRUE(verdict.is_sound());
  EXPECT_EQ(verdict.copies, 3U);
  EXPECT_GE(verdict.bytes_read, 3 * shard_bytes);
}

TEST_F(Verify, NoticesAChangeToAnyByteOfAPackOutsideItsChunks) {
  const WriteId write = put_version(Role::persistent, write_of(1));
  const std::string path = path_of(Role::persistent, write);
  for (std::uint64_t offset = 0; offset < std::filesystem::file_size(path); ++offset) {
    if (offset == pack_header_size) offset += shard_bytes;
    flip_byte(path, offset);
    EXPECT_FALSE(verify(write).is_restorable()) << "at byte " << offset;
    flip_byte(path, offset);
  }
}

TEST_F(Verify, NamesTheRankTierFileAndRegionsOfDamage) {
  const WriteId write = put_version(Role::persistent, write_of(1, 2));
  damage_chunk(Role::persistent, write, 3, /*rank=*/1);
  const Verdict verdict = verify(write);
  ASSERT_EQ(verdict.findings.size(), 1U);
  const Finding& finding = verdict.findings[0];
  EXPECT_EQ(finding.fault, Fault::damaged);
  EXPECT_EQ(finding.role, Role::persistent);
  EXPECT_EQ(finding.path, path_of(Role::persistent, write, 1));
  EXPECT_THAT(finding.regions, ElementsAre("b"));
  EXPECT_THAT(verdict.lost_ranks, ElementsAre(1));
}

TEST_F(Verify, TwoDamagedCopiesRestoreUnlessTheSameChunkIsBadInBoth) {
  const WriteId write = put_version(Role::persistent, write_of(1));
  put_version(Role::scratch, write);
  damage_chunk(Role::scratch, write, 0);
  damage_chunk(Role::persistent, write, 1);
  EXPECT_TRUE(verify(write).is_restorable());
  damage_chunk(Role::persistent, write, 0);
  EXPECT_FALSE(verify(write).is_restorable());
}

TEST_F(Verify, AShardIsMissingOnlyFromThePersistentTierOfACommittedWrite) {
  const WriteId write = put_version(Role::persistent, write_of(1, 2));
  put_version(Role::scratch, write);
  std::filesystem::remove(path_of(Role::scratch, write, 0));
  std::filesystem::remove(path_of(Role::persistent, write, 1));
  const Verdict verdict = verify(write);
  ASSERT_EQ(verdict.findings.size(), 1U);
  EXPECT_EQ(verdict.findings[0].fault, Fault::missing);
  EXPECT_EQ(verdict.findings[0].path, path_of(Role::persistent, write, 1));
  EXPECT_TRUE(verdict.is_restorable());
}

TEST_F(Verify, AFlushThatHasNotEndedIsNoDamage) {
  const WriteId write = put_version(Role::scratch, write_of(1, 2));
  put_pack(Role::persistent, write, 0);
  EXPECT_TRUE(verify(write).is_sound());
}

TEST_F(Verify, AWriteThatWasPrunedSinceTheListingIsNotDamaged) {
  const CatalogueEntry entry = entry_of(put_version(Role::persistent, write_of(1)));
  must(delete_writes(store, Role::persistent, series, {entry.write}));
  const Verdict verdict = must(verify_write(store, entry));
  EXPECT_FALSE(verdict.present);
  EXPECT_THAT(verdict.findings, IsEmpty());
}

TEST_F(Verify, HoldsTheWriteAgainstAPruneWhileItReads) {
  const WriteId write = put_version(Role::persistent, write_of(1, 2));
  const auto prune = [&](double) {
    EXPECT_THAT(must(delete_writes(store, Role::persistent, series, {write})).writes, IsEmpty());
  };
  EXPECT_TRUE(must(verify_write(store, entry_of(write), {.on_progress = prune})).is_sound());
  EXPECT_THAT(must(delete_writes(store, Role::persistent, series, {write})).writes,
              ElementsAre(write));
}

TEST(FaultOf, ANewerFormatOrALackOfPermissionIsNotDamage) {
  EXPECT_EQ(fault_of({ErrorKind::unsupported}), Fault::unreadable);
  EXPECT_EQ(fault_of(system_failure("open", "pack", EACCES)), Fault::unreadable);
  EXPECT_EQ(fault_of(system_failure("read", "pack", EIO)), Fault::damaged);
}

}  // namespace
}  // namespace perdure
