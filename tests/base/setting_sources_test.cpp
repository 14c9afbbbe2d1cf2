#include <gmock/gmock.h>

#include "settings_fixture.hpp"

namespace perdure {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

using SettingSources = SettingsTest;

TEST_F(SettingSources, EachOverridesTheOneBelowIt) {
  const auto winner = [&](std::string_view text) { return shown(load(text), "max_versions"); };
  EXPECT_EQ(winner(""), "0 (default)");
  EXPECT_EQ(winner("\nmax_versions = 1"), "1 (" + files.root() + "/run.ini:2)");
  environment = {"VELOC_MAX_VERSIONS=2"};
  EXPECT_EQ(winner("max_versions = 1"), "2 (VELOC_MAX_VERSIONS)");
  environment = {"PERDURE_MAX_VERSIONS=3", "VELOC_MAX_VERSIONS=2"};
  EXPECT_EQ(winner("max_versions = 1"), "3 (PERDURE_MAX_VERSIONS)");
  sources.overrides = {{"max_versions", "4"}};
  EXPECT_EQ(winner("max_versions = 1"), "4 (the call)");
  EXPECT_THAT(load("max_versions = 1").warnings, IsEmpty());
}

TEST_F(SettingSources, PerdureConfigNamesTheFileUnlessTheCallDoes) {
  environment = {"PERDURE_CONFIG=" + files.write("site.ini", "max_versions = 9")};
  const auto loaded = load_settings({.environment = environment});
  ASSERT_TRUE(loaded.ok());
  EXPECT_EQ(loaded->settings.max_versions, 9U);
  EXPECT_EQ(load("").settings.max_versions, 0U);
}

TEST_F(SettingSources, AMissingFileSaysWhoAskedForIt) {
  environment = {"PERDURE_CONFIG=" + files.root() + "/gone.ini"};
  EXPECT_THAT(message_of(load_settings({.environment = environment})),
              AllOf(StartsWith("PERDURE_CONFIG: cannot read"), HasSubstr("gone.ini")));
}

TEST_F(SettingSources, TheEnvironmentOfTheProcessIsTheDefault) {
  ::setenv("PERDURE_MAX_PARALLELISM", "7", 1);
  const auto loaded = load_settings({});
  ::unsetenv("PERDURE_MAX_PARALLELISM");
  ASSERT_TRUE(loaded.ok());
  EXPECT_EQ(loaded->settings.max_parallelism, 7U);
}

TEST_F(SettingSources, VariablesLoseTheirQuotesAndCarriageReturns) {
  environment = {"PERDURE_SCRATCH=\"/my data\"\r"};
  EXPECT_EQ(load("").settings.scratch, "/my data");
}

TEST_F(SettingSources, AnEmptyVariableClearsAPathAndLeavesOtherKeys) {
  environment = {"PERDURE_MODE=", "PERDURE_PERSISTENT="};
  const Settings settings = load("mode = sync\nscratch = /s\npersistent = /p").settings;
  EXPECT_EQ(settings.mode, Mode::sync);
  EXPECT_EQ(settings.persistent, "");
}

TEST_F(SettingSources, KeysAndWordsMayBeInAnyCaseWhilePathsKeepTheirs) {
  const LoadedSettings loaded = load("[Perdure]\nMODE = Sync\nMax-Versions = 2\nScratch = /Data");
  EXPECT_EQ(loaded.settings.mode, Mode::sync);
  EXPECT_EQ(loaded.settings.max_versions, 2U);
  EXPECT_EQ(loaded.settings.scratch, "/Data");
  EXPECT_THAT(loaded.warnings, IsEmpty());
}

TEST_F(SettingSources, AnUnknownKeyWarnsWithTheNearestKnownOne) {
  environment = {"PERDURE_MAX_VERSION=2"};
  sources.overrides = {{"scratch_directory", "/s"}};
  EXPECT_THAT(
      load("persistant = /p").warnings,
      ElementsAre(
          AllOf(HasSubstr("run.ini:1: unknown setting \"persistant\""), EndsWith(" persistent")),
          AllOf(HasSubstr("PERDURE_MAX_VERSION is"), EndsWith(" PERDURE_MAX_VERSIONS")),
          AllOf(StartsWith("the call: unknown setting"), EndsWith(" scratch"))));
}

TEST_F(SettingSources, VariablesWithOtherUsesDoNotWarn) {
  environment = {"PERDURE_CONFIG=x", "PERDURE_JOB_ID=1", "PERDURE_TEST_DATA=x", "VELOC_BIN=x", "x"};
  EXPECT_THAT(load("").warnings, IsEmpty());
}

TEST_F(SettingSources, AnUnknownSectionWarnsOnceAndSetsNothing) {
  const LoadedSettings loaded = load("[tier.flash]\npath = /f\nmode = sync");
  EXPECT_EQ(loaded.settings.mode, Mode::async);
  EXPECT_THAT(loaded.warnings, ElementsAre(HasSubstr("unknown section [tier.flash]")));
}

TEST_F(SettingSources, TheLastOfADuplicateWinsWithAWarning) {
  const LoadedSettings loaded = load("mode = sync\nMode = thread");
  EXPECT_EQ(loaded.settings.mode, Mode::thread);
  EXPECT_THAT(loaded.warnings,
              ElementsAre(AllOf(HasSubstr("run.ini:2: mode is set again"), EndsWith("run.ini:1"))));
}

TEST_F(SettingSources, ABadValueNamesItsKeyAndOrigin) {
  EXPECT_EQ(error_from("\n\nmode = fast"),
            files.root() + "/run.ini:3: bad value for mode: \"fast\" is not sync, thread or async");
  environment = {"VELOC_MODE=fast"};
  EXPECT_THAT(error_from(""), StartsWith("VELOC_MODE: bad value for mode"));
}

TEST_F(SettingSources, ABadValueThatIsOverriddenDoesNoHarm) {
  environment = {"PERDURE_MODE=sync"};
  EXPECT_EQ(load("mode = fast").settings.mode, Mode::sync);
}

}  // namespace
}  // namespace perdure
