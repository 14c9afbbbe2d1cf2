// A process that finds VeloC's own files in its persistent folder.

#include <veloc.hpp>

#include "single_process.hpp"
#include "veloc_files.hpp"

namespace perdure::drop_in_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using namespace std::chrono_literals;

class Switching : public SingleProcess {
 protected:
  fs::path path_of(int version, int id = 0) const {
    return veloc_path(place.persistent(), std::to_string(id), version);
  }

  void inherit(std::initializer_list<int> versions) const {
    for (const int version : versions)
      write_file(path_of(version), veloc_bytes({{0, data_for(version)}}));
  }

  /// Expects that this is the version on offer, and returns what was printed.
  static std::string offers(int version, int limit = 0) {
    return printed_by([&] { EXPECT_EQ(VELOC_Restart_test("heat", limit), version); });
  }

  /// What a restart in file mode reads.
  static std::string routed_contents(int version, const fs::path& original) {
    char routed[VELOC_MAX_NAME] = "";
    printed_by([&] { EXPECT_DONE(VELOC_Restart_begin("heat", version)); });
    EXPECT_DONE(VELOC_Route_file(original.c_str(), routed));
    EXPECT_DONE(VELOC_Restart_end(1));
    return read_file(routed);
  }
};

TEST_F(Switching, RestartsFromTheHighestVersionWithinTheLimitAndSaysThatItIsUnchecked) {
  inherit({9, 10});
  start();
  EXPECT_THAT(offers(10), HasSubstr("unchecked"));
  EXPECT_EQ(printed_by([&] { EXPECT_TRUE(restores(10)); }), "");
  offers(9, 9);
  EXPECT_TRUE(restores(9));
  EXPECT_EQ(offers(no_version, 8), "");
  EXPECT_EQ(VELOC_Restart_test("other", 0), no_version);
  EXPECT_REFUSED(VELOC_Restart("heat", 8), "there is no complete version 8");
}

TEST_F(Switching, GivesSizesAndRecoversSelectivelyDespiteStaleBytes) {
  const Data large = data_for(2, 300000);
  write_file(path_of(1), veloc_bytes({{-4, {7}}, {0, {}}, {3, large}}) + "stale");
  start();
  printed_by([] { ASSERT_DONE(VELOC_Restart_begin("heat", 1)); });
  EXPECT_EQ(VELOC_Recover_size(-4), 8);
  EXPECT_EQ(VELOC_Recover_size(1), 0);
  data.assign(static_cast<std::size_t>(VELOC_Recover_size(3)) / 8, 0);
  ASSERT_DONE(VELOC_Mem_protect(3, data.data(), data.size(), 8));
  EXPECT_REFUSED(VELOC_Recover_mem(), "region -4");
  int id = 3;
  EXPECT_DONE(VELOC_Recover_selective(VELOC_RECOVER_SOME, &id, 1));
  EXPECT_TRUE(data == large);
}

TEST_F(Switching, FallsBackFromAVersionThatIsCutShortAndNeverToNoCheckpoint) {
  inherit({1, 2});
  fs::resize_file(path_of(2), 1000);
  start();
  EXPECT_THAT(offers(1), AllOf(HasSubstr("cut short"), HasSubstr("falling back to version 1")));
  EXPECT_TRUE(restores(1));
  EXPECT_REFUSED(VELOC_Restart("heat", 2), "cut short");
  fs::resize_file(path_of(1), 0);
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0), "cut short");
}

TEST_F(Switching, ChecksAgainstTheChecksumsInMeta) {
  for (const int version : {1, 2}) {
    write_file(path_of(version), veloc_bytes({{0, {version == 1 ? 7U : 8U}}}));
    write_file(veloc_path(place.disk / "sums", "0", version) += ".md5",
               {"\x74\xef\xdd\x93\xbf\xb1\xa1\x13\xf9\xc3\x2b\x0d\xbb\x24\xb8\xe7", 16});
  }
  start(place.both_tiers() + "meta = " + (place.disk / "sums").string());
  EXPECT_THAT(offers(1), AllOf(HasSubstr("fails its checksum"), Not(HasSubstr("unchecked"))));
  EXPECT_EQ(offers(1, 1), "");
}

TEST_F(Switching, NoticesAFileThatChangesBetweenTheTestAndTheRestart) {
  inherit({1});
  start();
  offers(1);
  flip_bit(path_of(1));
  protect_data();
  EXPECT_REFUSED(VELOC_Restart("heat", 1), "has changed since it was checked");
}

TEST_F(Switching, PrefersTheJobsOwnVersionsAndLeavesVelocsFilesAlone) {
  inherit({10, 100});
  const std::string before = read_file(path_of(10));
  start(place.both_tiers() + "max_versions = 1");
  save({11, 12});
  EXPECT_DONE(VELOC_Cleanup("heat"));
  relaunch();
  EXPECT_EQ(offers(12), "");
  offers(10, 11);
  EXPECT_TRUE(restores(10));
  EXPECT_EQ(read_file(path_of(10)), before);

  fs::last_write_time(path_of(100), fs::file_time_type::clock::now() + 1h);
  EXPECT_THAT(offers(12), HasSubstr("VeloC's version 100 of heat"));
}

TEST_F(Switching, FallsBackToVelocsFilesWhenTheJobsOwnAreDamaged) {
  inherit({1});
  start(place.persistent_line());
  save({2});
  relaunch(place.persistent_line());
  flip_bit(shard_file(place.persistent(), 2));
  EXPECT_THAT(offers(1), HasSubstr("falling back to VeloC's version 1"));
  EXPECT_TRUE(restores(1));
}

TEST_F(Switching, GivesEachIndependentProcessItsOwnVersionsAndThoseOfATarget) {
  write_file(path_of(3, 5), veloc_bytes({{0, data_for(3)}}));
  write_file(path_of(4, 9), veloc_bytes({{0, data_for(4)}}));
  start(place.both_tiers(), 5);
  offers(3);
  EXPECT_TRUE(restores(3));
  veloc::client_t* const client = veloc::get_client(5U, place.settings_file());
  printed_by([&] { EXPECT_EQ(client->restart_test("heat", 0, 9), 4); });
  EXPECT_TRUE(client->restart("heat", 4, 9));
  EXPECT_TRUE(data == data_for(4));
  relaunch(place.both_tiers(), 6);
  EXPECT_EQ(offers(no_version), "");
}

TEST_F(Switching, LooksInScratchWhenThereIsNoPersistentFolder) {
  write_file(veloc_path(place.scratch(), "0", 1), veloc_bytes({{0, data_for(1)}}));
  start(place.scratch_line());
  offers(1);
  EXPECT_TRUE(restores(1));
}

TEST_F(Switching, ReadsARoutedFileUnlessALaterVersionHasOverwrittenIt) {
  const fs::path original = place.disk / "state.h5";
  write_file(original, "the second");
  for (const int version : {1, 2}) fs::create_symlink(original, path_of(version));
  start();
  EXPECT_EQ(routed_contents(2, original), "the second");
  EXPECT_REFUSED(VELOC_Restart_begin("heat", 1), "version 2 has overwritten");

  fs::last_write_time(original, fs::file_time_type::clock::now() + 1min);
  EXPECT_REFUSED(VELOC_Restart_begin("heat", 2), "modified after the link");
  fs::remove(original);
  EXPECT_REFUSED(VELOC_Restart_test("heat", 0), "has gone");
}

}  // namespace
}  // namespace perdure::drop_in_test
