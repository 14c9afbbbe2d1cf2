#include "training/models/journal.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "storage/tiers/directory_tier.hpp"
#include "support/file_size_limit.hpp"
#include "support/sandbox.hpp"
#include "training/models/site.hpp"

namespace perdure::models {
namespace {

class JournalTest : public testing::Test {
 protected:
  Journal open() { return {*tier, "models", std::chrono::minutes(1)}; }
  static Status add(Journal& journal, const std::string& name) {
    return status_of(journal.change([&](const Roster& roster) -> Result<Change> {
      return Change{.models = {{.number = roster.next_number(), .name = name}}};
    }));
  }
  std::string entry(int folder, int number) const {
    return fmt::format("{}/models.models/journal/{}/{}.entry", sandbox.memory(), folder, number);
  }

  Sandbox sandbox;
  std::unique_ptr<Tier> tier = make_directory_tier(real_file_system(), sandbox.memory());
};

TEST_F(JournalTest, WritersAtOnceEachDecideOnAllBeforeThem) {
  {
    std::vector<std::jthread> writers;
    writers.reserve(4);
    for (int writer = 0; writer < 4; ++writer) {
      writers.emplace_back([&, writer] {
        Journal journal = open();
        for (int index = 0; index < 40; ++index)
          EXPECT_OK(add(journal, fmt::format("{}-{}", writer, index)));
      });
    }
  }
  const SharedRoster roster = *open().read();
  std::set<std::string> names;
  for (const auto& [number, model] : roster->models) names.insert(model->name);
  EXPECT_EQ(names.size(), 160U);
  EXPECT_EQ(roster->next_number(), 161U);
}

TEST_F(JournalTest, OnlyTheLastFolderIsNeededUnlessItsFirstEntryIsDamaged) {
  Journal journal = open();
  for (int index = 0; index < 260; ++index) ASSERT_OK(add(journal, std::to_string(index)));
  std::filesystem::remove_all(parent_of(entry(0, 0)));
  EXPECT_EQ((*open().read())->models.size(), 260U);
  EXPECT_THAT(sandbox.take_log(), testing::IsEmpty());
  flip_bit(entry(256, 256), 40);
  EXPECT_EQ((*open().read())->models.size(), 259U);
  EXPECT_THAT(sandbox.take_log(), testing::ElementsAre(testing::HasSubstr("256.entry is damaged")));
}

TEST_F(JournalTest, ALostEntryIsNotWrittenAgain) {
  Journal journal = open();
  for (const char* name : {"a", "b", "c"}) ASSERT_OK(add(journal, name));
  std::filesystem::remove(entry(0, 1));
  Journal later = open();
  ASSERT_OK(add(later, "d"));
  EXPECT_EQ((*journal.read())->find("d")->number, 4U);
}

TEST_F(JournalTest, OneThatHasBeenDeletedIsNotCarriedOn) {
  Journal journal = open();
  ASSERT_OK(add(journal, "a"));
  std::filesystem::remove_all(sandbox.memory() + "/models.models");
  EXPECT_THAT(outcome_of(add(journal, "b")), testing::HasSubstr("has been deleted"));
}

TEST(PrivateFile, FailsAtTheFileSizeLimitAndLeavesNothing) {
  const Sandbox sandbox;
  const auto write = [&] { return write_private_file(sandbox.disk() + "/file", bytes_of("text")); };
  EXPECT_FALSE(with_file_size_limit(2, write).ok());
  EXPECT_TRUE(std::filesystem::is_empty(sandbox.disk()));
}

}  // namespace
}  // namespace perdure::models
