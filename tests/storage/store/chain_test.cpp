// Deleting, verifying and mending versions that share chunks.

#include "handmade_store.hpp"
#include "storage/store/copy_check.hpp"
#include "storage/store/damage_notes.hpp"
#include "storage/store/flush.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/records.hpp"
#include "storage/store/repack.hpp"
#include "storage/store/repair.hpp"
#include "storage/store/summary.hpp"
#include "support/fake_clock.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

/// The real file system, on which a test can refuse new files or hide listed ones.
class MeddledFiles final : public FileSystem {
 public:
  std::function<bool(const std::string&)> is_full = [](const std::string&) { return false; };
  std::function<bool(const std::string&)> is_hidden = [](const std::string&) { return false; };

  Result<std::unique_ptr<File>> create(const std::string& path) override {
    if (is_full(path)) return system_failure("create", path, ENOSPC);
    return real_.create(path);
  }
  Result<std::vector<DirectoryEntry>> list(const std::string& path) override {
    PERDURE_ASSIGN(auto entries, real_.list(path));
    std::erase_if(entries,
                  [&](const DirectoryEntry& one) { return is_hidden(path + '/' + one.name); });
    return entries;
  }
  Result<VolumeFacts> volume(const std::string& path) override {
    PERDURE_ASSIGN(VolumeFacts facts, real_.volume(path));
    facts.networked = true;
    return facts;
  }
  Result<std::unique_ptr<File>> open(const std::string& path) override { return real_.open(path); }
  Result<std::uint64_t> append(const std::string& path, std::string_view text) override {
    return real_.append(path, text);
  }
  Result<bool> exists(const std::string& path) override { return real_.exists(path); }
  Status rename(const std::string& from, const std::string& to) override {
    return real_.rename(from, to);
  }
  Status link(const std::string& from, const std::string& to) override {
    return real_.link(from, to);
  }
  Status remove_file(const std::string& path) override { return real_.remove_file(path); }
  Status make_directory(const std::string& path) override { return real_.make_directory(path); }
  Status remove_directory(const std::string& path) override { return real_.remove_directory(path); }
  Status sync_directory(const std::string& path) override { return real_.sync_directory(path); }

 private:
  FileSystem& real_ = real_file_system();
};

/// A shard's contents are given as a word, with a chunk for each letter.
class Chain : public HandmadeStore {
 protected:
  static constexpr std::uint32_t letter_bytes = 16 * kib;

  /// Builds on the version before. With several ranks, it is one aggregated pack.
  void put(std::uint64_t version, std::string_view word, Role role = Role::persistent) {
    std::vector<Bytes> memory(ranks);
    std::vector<std::unique_ptr<ShardCopy>> copies;
    std::vector<ShardToFlush> shards;
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      Manifest manifest({series, write(version), rank});
      const RegionInfo info{.name = "u", .shape = {word.size() * letter_bytes}};
      manifest.regions.push_back(
          {std::make_shared<RegionInfo>(info), letter_bytes, 0, word.size()});
      for (const char letter : word) {
        const Bytes bytes = seeded_bytes(letter_bytes, 1000 * rank + static_cast<unsigned>(letter));
        manifest.chunks.push_back(plain_chunk(letter_bytes, hash_bytes(bytes)));
        manifest.chunks.back().offset = memory[rank].size();
        memory[rank].insert(memory[rank].end(), bytes.begin(), bytes.end());
      }
      copies.push_back(ShardCopy::from_memory(store, std::move(manifest), memory[rank]));
      shards.push_back({copies.back().get(), {write(version - 1)}});
    }
    must(flush_shards(store, shards, role));
    must(commit_write(store, role, series, write(version)));
  }

  WriteId write(std::uint64_t version) const { return write_of(version, ranks); }

  std::string reference(std::uint64_t version) const {
    return to_string(write(version)) + (ranks == 1 ? "/0.pack" : "/0-2.pack");
  }

  std::string pack(std::uint64_t version, Role role = Role::persistent) const {
    return store.tier(role).locate(pack_key(series, reference(version)));
  }

  void damage(std::uint64_t version, std::size_t chunk, Role role = Role::persistent) const {
    flip_byte(pack(version, role), pack_header_size + chunk * letter_bytes);
  }

  void damage_index(std::uint64_t version) const {
    flip_byte(pack(version), fs::file_size(pack(version)) - 30);
  }

  std::uint64_t chunks_in(std::uint64_t version) const {
    return fs::file_size(pack(version)) / letter_bytes;
  }

  std::uint64_t bytes_in_packs() const {
    std::uint64_t total = 0;
    for (const std::string& path : files_below(root, ".pack")) total += fs::file_size(path);
    return total;
  }

  Result<Deleted> remove(std::optional<std::uint64_t> version, DryRun dry_run = DryRun::no) const {
    return carry_out(meddled, must(plan_removal(meddled, series, version)), dry_run);
  }

  Status repair_all(std::uint64_t version) const {
    Status outcome;
    for (const RepairStep& step : plan_repair(verify(write(version)))) {
      outcome.also(repair(store, series, write(version), step));
    }
    return outcome;
  }

  std::vector<std::uint64_t> sound_versions() const {
    std::vector<std::uint64_t> versions = listed_versions();
    std::erase_if(versions,
                  [&](std::uint64_t version) { return !verify(write(version)).is_sound(); });
    return versions;
  }

  std::set<std::string> notes() const {
    return must(list_damaged_packs(store.tier(Role::persistent), series));
  }

  std::uint32_t ranks = 1;
  Sandbox sandbox;
  MeddledFiles files;
  FakeClock clock;
  const Store meddled{store.address(), {&files, &clock}};
};

TEST_F(Chain, ANoteThatAKilledReaderLeftUnfinishedCountsAndGoesWithItsPack) {
  put(1, "abcdef");
  put(2, "ABCDEF");
  const std::string pack = pack_reference({series, write(1)}, ShardFile::pack);
  Tier& tier = store.tier(Role::persistent);
  must(note_damage(tier, series, pack));
  const std::string note = tier.locate(damage_note_key(series, pack));
  fs::rename(note, note + ".0123456789abcdef.tmp");
  EXPECT_THAT(notes(), ElementsAre(pack));
  must(remove(1));
  EXPECT_FALSE(fs::exists(tier.locate(damage_folder(series))));
}

TEST_F(Chain, ADeletedWriteKeepsOnlyWhatIsNeededAndGoesWithItsLastUser) {
  put(1, "abcdef");
  put(2, "abCDEF");
  put(3, "aBCDEF");
  EXPECT_THAT(must(remove(1)).writes, ElementsAre(write(1)));
  EXPECT_EQ(chunks_in(1), 2U);
  EXPECT_THAT(must(plan_removal(store, series, 1)).doomed, IsEmpty());
  EXPECT_THAT(must(remove(2)).writes, ElementsAre(write(2)));
  EXPECT_EQ(chunks_in(1), 1U);
  EXPECT_THAT(sound_versions(), ElementsAre(3));
  EXPECT_THAT(must(remove(std::nullopt)).writes, ElementsAre(write(3)));
  EXPECT_TRUE(fs::is_empty(root + "/persistent"));
}

TEST_F(Chain, ADryRunChangesNothingAndForetellsTheSpaceThatIsFreed) {
  ranks = 3;
  put(1, "abcdef");
  put(2, "abCDEF");
  put(3, "aBcdeF");
  for (const std::uint64_t version : {2, 1, 3}) {
    const std::uint64_t before = bytes_in_packs();
    const std::vector<std::string> paths = files_below(root);
    const std::uint64_t foretold = must(remove(version, DryRun::yes)).freed_bytes;
    EXPECT_EQ(files_below(root), paths);
    EXPECT_EQ(must(remove(version)).freed_bytes, foretold);
    EXPECT_EQ(before - bytes_in_packs(), foretold);
    EXPECT_GT(foretold, letter_bytes);
    EXPECT_EQ(sound_versions(), listed_versions());
  }
}

TEST_F(Chain, AJobRepacksBelowAHalfAndAPersonBelowNineTenths) {
  put(1, "abcdef");
  put(2, "abcdEF");
  must(delete_writes(store, Role::persistent, series, {write(1)}));
  EXPECT_EQ(chunks_in(1), 6U);
  EXPECT_GT(must(remove(7)).freed_bytes, 2 * letter_bytes);
  EXPECT_EQ(chunks_in(1), 4U);
}

TEST_F(Chain, AnIncompleteWriteAndAPartKeepWhatTheyBorrow) {
  put(1, "abcdef");
  const auto base = must(ShardCopy::open(store, Role::persistent, {series, write(1)}));
  ChunkList borrowed{.packs = {base->pack(0)}, .chunks = {base->manifest().chunks[4]}};
  borrowed.chunks[0].pack = 1;
  const std::string part = shard_key({series, write_of(2, 2)}, ShardFile::part);
  must(must(PackWriter::begin(store.tier(Role::persistent), part, 0)).finish({}, borrowed));
  must(remove(1));
  EXPECT_EQ(chunks_in(1), 1U);
  must(remove(2));
  EXPECT_THAT(files_below(root + "/persistent"), IsEmpty());
}

TEST_F(Chain, ADamagedChunkIsNeitherDroppedNorBlessedByARepack) {
  put(1, "abcdef");
  put(2, "abCDEF");
  damage(1, 1);
  must(remove(1));
  EXPECT_EQ(chunks_in(1), 6U);
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("fails its checksum")));
  EXPECT_THAT(notes(), ElementsAre(reference(1)));
  EXPECT_THAT(sound_versions(), IsEmpty());
  damage(1, 1);
  EXPECT_THAT(sound_versions(), ElementsAre(2));
  must(remove(2));
  EXPECT_THAT(files_below(root + "/persistent"), IsEmpty());
}

TEST_F(Chain, DamagedIndexesStopADeletionUntilTheirVersionsAreRemovedToo) {
  put(1, "abcdef");
  put(2, "abCDEF");
  put(3, "abCDEf");
  put(4, "uvwxyz");
  damage_index(2);
  damage_index(3);
  EXPECT_THAT(outcome_of(remove(1)), HasSubstr("delete heat@2 with `perdure rm`"));
  EXPECT_THAT(outcome_of(remove(2)), HasSubstr("delete heat@3 with `perdure rm`"));
  EXPECT_EQ(chunks_in(1), 6U);
  must(remove(3));
  EXPECT_THAT(files_below(root, ".pack"), ElementsAre(pack(4)));
}

TEST_F(Chain, ARepackThatFindsNoRoomIsOnlyAWarning) {
  put(1, "abcdef");
  put(2, "abCDEF");
  files.is_full = [](const std::string& path) { return path.find(".pack") != std::string::npos; };
  EXPECT_EQ(must(remove(1)).freed_bytes, 0U);
  EXPECT_THAT(sandbox.take_log(), ElementsAre(HasSubstr("no space")));
  EXPECT_THAT(sound_versions(), ElementsAre(2));
}

TEST_F(Chain, ATierThatCannotTakeAMarkLosesOnlyWhatNothingNeeds) {
  put(1, "uvwxyz");
  put(2, "abcdef");
  put(3, "abCDEF");
  files.is_full = [](const std::string&) { return true; };
  EXPECT_TRUE(remove(2).is(ErrorKind::no_space));
  EXPECT_THAT(sound_versions(), ElementsAre(1, 2, 3));

  files.is_full = [&](const std::string&) { return fs::exists(pack(1)); };
  EXPECT_THAT(must(delete_writes(meddled, Role::persistent, series, {write(1), write(2)})).writes,
              ElementsAre(write(1), write(2)));
  EXPECT_THAT(listed_versions(), ElementsAre(3));
  EXPECT_THAT(sound_versions(), ElementsAre(3));
}

TEST_F(Chain, APackThatIsListedLateStillKeepsWhatItNeeds) {
  ranks = 3;
  put(1, "abcdef");
  put(2, "abCDEF");
  const Instant shows = clock.now() + 2 * listing_lag;
  files.is_hidden = [&](const std::string& path) { return path == pack(2) && clock.now() < shows; };
  must(remove(1));
  EXPECT_THAT(sound_versions(), ElementsAre(2));
}

TEST_F(Chain, AWriteThatIsHeldJustAsItIsMarkedKeepsAllItsChunksUntilTheNextPrune) {
  put(1, "abcdef");
  put(2, "abCDEF");
  Holds holds(store);
  ASSERT_TRUE(holds.hold_for_building(Role::persistent, series, write(2)));
  const Instant shows = clock.now() + listing_lag;
  files.is_hidden = [&](const std::string& path) {
    return path.ends_with(".hold") && clock.now() < shows;
  };
  EXPECT_THAT(must(remove(std::nullopt)).writes, ElementsAre(write(1)));
  EXPECT_EQ(chunks_in(1) + chunks_in(2), 6U);
  holds.release_all();
  EXPECT_THAT(must(remove(std::nullopt)).writes, ElementsAre(write(2)));
  EXPECT_THAT(files_below(root + "/persistent"), IsEmpty());
}

TEST_F(Chain, ALateRepackDoesNotBringBackWhatAnotherPruneDeleted) {
  put(1, "abcdef");
  put(2, "abCDEF");
  // Just as the repack begins to write.
  files.is_full = [&](const std::string& path) {
    if (path.starts_with(pack(1))) must(delete_writes(store, Role::persistent, series, {write(2)}));
    return false;
  };
  must(remove(1));
  EXPECT_THAT(listed_versions(), IsEmpty());
  EXPECT_THAT(files_below(root, ".pack"), IsEmpty());
}

TEST_F(Chain, RemovingAShardLeavesAPackThatOtherRanksOrAPinnedVersionShare) {
  put(1, "abcdef", Role::scratch);
  put(2, "abCDEF", Role::scratch);
  must(pin_write(store, series, write(2)));
  must(remove_shard(store, Role::scratch, {series, write(1)}));
  EXPECT_THAT(listed_versions(), ElementsAre(2));
  EXPECT_THAT(sound_versions(), ElementsAre(2));
  ranks = 3;
  put(3, "uvwxyz");
  must(remove_shard(store, Role::persistent, {series, write(3), 0}));
  EXPECT_TRUE(verify(write(3)).is_sound());
}

TEST_F(Chain, VerifyReadsASharedChunkOnceAndBlamesItsFileForEveryVersionThatNeedsIt) {
  ranks = 3;
  put(1, "abcdef");
  put(2, "abcdeF");
  put(3, "abcdEF");
  put(4, "AbcdEF");
  damage(1, 6);
  damage(1, 12);
  CheckedPacks checked;
  std::uint64_t bytes_read = 0;
  for (const std::uint64_t version : {1, 2, 3, 4}) {
    const Verdict verdict =
        must(verify_write(store, entry_of(write(version)), {.checked = &checked}));
    bytes_read += verdict.bytes_read;
    ASSERT_THAT(verdict.findings, SizeIs(version == 4 ? 0 : 1));
    if (version == 4) continue;
    EXPECT_EQ(verdict.findings[0].path, pack(1));
    EXPECT_THAT(verdict.lost_ranks, ElementsAre(1, 2));
  }
  EXPECT_EQ(bytes_read, ranks * 9 * letter_bytes);
  EXPECT_THAT(notes(), ElementsAre(reference(1)));
}

TEST_F(Chain, VerifyNoticesDamageToAChunkThatItsPackHasTwice) {
  put(1, "aaaa");
  damage(1, 2);
  EXPECT_THAT(verify(write(1)).findings, SizeIs(1));
  must(repair_all(1));
  EXPECT_THAT(sound_versions(), ElementsAre(1));
}

TEST_F(Chain, TheDamagedIndexOfARetiredPackIsFoundAndRebuiltFromItsUsers) {
  put(1, "abcdef");
  put(2, "abcdeF");
  put(3, "ABcdeF");
  must(delete_writes(store, Role::persistent, series, {write(1)}));
  damage_index(1);
  EXPECT_TRUE(verify(write(3)).is_restorable());
  EXPECT_THAT(sound_versions(), IsEmpty());
  must(repair_all(3));
  EXPECT_THAT(sound_versions(), ElementsAre(2, 3));
  EXPECT_THAT(notes(), IsEmpty());
}

TEST_F(Chain, AnAggregatedPackIsMendedFromAnotherVersionWithTheSameContents) {
  ranks = 3;
  put(1, "abcdef");
  put(2, "abcdeF");
  put(4, "UVWXYa");
  damage(1, 6);
  must(repair_all(2));
  EXPECT_THAT(sound_versions(), ElementsAre(1, 2, 4));
  EXPECT_THAT(notes(), IsEmpty());
}

TEST_F(Chain, ARepairThatCanMendOnlySomeChunksKeepsTheRestAndTheNote) {
  put(1, "abcdef");
  put(2, "AbcdeF");
  put(2, "AbcdeF", Role::scratch);
  damage(1, 0);
  damage(1, 1);
  EXPECT_THAT(outcome_of(repair_all(2)), HasSubstr("cannot mend all of " + pack(1)));
  EXPECT_THAT(sound_versions(), ElementsAre(2));
  EXPECT_THAT(notes(), ElementsAre(reference(1)));
  damage(1, 0);
  EXPECT_THAT(sound_versions(), ElementsAre(1, 2));
}

TEST_F(Chain, APackThatWasPurgedWithItsRecordsComesBackButNotAsAVersion) {
  put(1, "abcdef");
  put(2, "abcdeF");
  put(2, "abcdeF", Role::scratch);
  fs::remove_all(parent_of(pack(1)));
  fs::remove(parent_of(pack(1)) + ".commit");
  EXPECT_EQ(verify(write(2)).findings.at(0).fault, Fault::missing);
  must(repair_all(2));
  EXPECT_THAT(listed_versions(), ElementsAre(2));
  EXPECT_THAT(sound_versions(), ElementsAre(2));
}

TEST_F(Chain, ASummarySaysWhatAVersionAddedAndWhatItReuses) {
  ranks = 3;
  put(1, "abcdef");
  put(2, "abcdEF");
  const WriteSummary summary = summarise_write(store, entry_of(write(2)));
  EXPECT_NEAR(summary.stored_bytes, fs::file_size(pack(2)), ranks);
  EXPECT_EQ(summary.reused_bytes, ranks * 4 * letter_bytes);
  EXPECT_EQ(summary.needed_bytes, summary.bytes);
  EXPECT_THAT(summary.builds_on, ElementsAre(write(1)));
  EXPECT_THAT(summary.files, ElementsAre(pack(2)));
}

}  // namespace
}  // namespace perdure
