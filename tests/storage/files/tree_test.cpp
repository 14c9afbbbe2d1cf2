#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "base/folder.hpp"
#include "storage/files/tree_plan.hpp"
#include "storage/files/tree_scan.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Kind = TreeEntry::Kind;

RegionInfo stored_file(std::string name, Attributes attributes = {}) {
  RegionInfo region{.name = std::move(name), .kind = RegionKind::file, .shape = {0}};
  region.attributes = std::move(attributes);
  return region;
}

Status no_bytes(const std::function<Status(ByteView)>& /*consume*/) { return {}; }

TEST(StoredEntry, ComesBackAsItWas) {
  for (const TreeEntry& entry : {TreeEntry{"a/b c\n", Kind::file, 0640, -1'500'000'000},
                                 TreeEntry{"..a/...", Kind::folder, 0700},
                                 TreeEntry{.path = "a/l", .kind = Kind::link, .target = "../b"}}) {
    const Result<TreeEntry> back = entry_for(region_for(entry));
    ASSERT_OK(back);
    EXPECT_TRUE(*back == entry) << entry.path;
  }
}

TEST(StoredEntry, ANameThatLeavesTheFolderIsDamage) {
  for (const char* name : {"../x", "./../x", "./a/../../x", "/x", ".//x", "./", "./.", "./..",
                           "./../", "./a//b", "./a/./b", "/"}) {
    EXPECT_TRUE(entry_for(stored_file(name)).is(ErrorKind::damaged)) << name;
  }
  EXPECT_TRUE(entry_for(stored_file(std::string("./..\0/x", 7))).is(ErrorKind::damaged));
}

TEST(StoredEntry, ALinkMayClimbOnlyRealFoldersOfTheCheckpoint) {
  const auto link_to = [](const char* target) {
    return entry_for(stored_file("./a/link", {{"link", target}}));
  };
  for (const char* inside : {"x", ".", "..", "../b/c", "./../b/", "b//c"}) {
    EXPECT_OK(link_to(inside)) << inside;
  }
  for (const char* outside : {"", "/x", "../..", "../../a", "other_link/..", "../a/../b"}) {
    EXPECT_TRUE(link_to(outside).is(ErrorKind::damaged)) << outside;
  }
}

TEST(StoredEntry, NeverGivesSetUserId) {
  EXPECT_EQ(entry_for(stored_file("./x", {{"mode", std::to_string(06755)}}))->mode, 0755U);
}

class Tree : public testing::Test {
 protected:
  Tree() { fs::create_directories(root); }
  void put(const std::string& name, const std::string& text) const {
    std::ofstream(root + '/' + name) << text;
  }
  /// What a second scan says after `change`.
  std::string verdict_after(const std::function<void()>& change) const {
    const TreeScan before = *scan_tree(root);
    change();
    return outcome_of(check_unchanged(root, before));
  }

  Sandbox sandbox;
  const std::string root = sandbox.disk() + "/tree";
};

TEST_F(Tree, NothingIsPlannedBelowALinkOrAFile) {
  const TreeEntry link{.path = "a", .kind = Kind::link, .target = "."};
  for (const TreeEntry& blocker : {link, TreeEntry{"a"}}) {
    TreePlan first;
    ASSERT_OK(first.add(blocker, no_bytes));
    EXPECT_TRUE(first.add({"a/b/c"}).is(ErrorKind::exists));
    TreePlan second;
    ASSERT_OK(second.add({"a/b/c"}));
    EXPECT_TRUE(second.add(blocker).is(ErrorKind::exists));
  }
}

TEST_F(Tree, APlanRemembersWhatItHasWritten) {
  TreePlan plan;
  ASSERT_OK(plan.add({"a/one"}, no_bytes));
  ASSERT_OK(plan.add({.path = "link", .kind = Kind::link, .target = "a"}));
  ASSERT_OK(plan.write_to(root));
  ASSERT_OK(plan.add({"a", Kind::folder}));
  ASSERT_OK(plan.add({"a/two"}, no_bytes));
  ASSERT_OK(plan.write_to(root));
  EXPECT_TRUE(fs::exists(root + "/a/two"));
  EXPECT_TRUE(plan.add({"link", Kind::folder}).is(ErrorKind::exists));
  EXPECT_TRUE(plan.add({"link/three"}).is(ErrorKind::exists));
}

TEST_F(Tree, ASecondScanNamesWhatChanged) {
  put("b", "one");
  put("d", "one");
  EXPECT_EQ(verdict_after([] {}), "ok");
  EXPECT_THAT(verdict_after([&] { put("b", "longer"); }), HasSubstr("/b changed"));
  EXPECT_THAT(verdict_after([&] { put("c", ""); }), HasSubstr("/c changed"));
  EXPECT_THAT(verdict_after([&] { put("e", ""); }), HasSubstr("/e changed"));
  EXPECT_THAT(verdict_after([&] { fs::remove(root + "/c"); }), HasSubstr("/c changed"));
  EXPECT_THAT(verdict_after([&] { fs::remove(root + "/e"); }), HasSubstr("/e changed"));

  fs::last_write_time(root + "/d", fs::last_write_time(root + "/d") - std::chrono::hours(1));
  EXPECT_THAT(verdict_after([&] { put("d", "two"); }), HasSubstr("/d changed"));
}

TEST_F(Tree, RemovingOneFollowsNoLink) {
  const std::string outside = sandbox.disk() + "/outside";
  fs::create_directories(outside + "/kept");
  fs::create_directories(root + "/locked/inner");
  fs::create_symlink(outside, root + "/locked/link");
  fs::permissions(root + "/locked", fs::perms::none);
  ASSERT_OK(remove_tree(root));
  EXPECT_FALSE(fs::exists(root));
  EXPECT_TRUE(fs::exists(outside + "/kept"));
  EXPECT_OK(remove_tree(root));
}

}  // namespace
}  // namespace perdure
