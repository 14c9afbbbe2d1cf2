#include <gmock/gmock.h>

#include "settings_fixture.hpp"

namespace perdure {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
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
  for (const std::string name : {"POOL", "POOL_TOKEN", "FAR_LOCAL", "FAR_REPORT", "XGBOOST"}) {
    environment.push_back("PERDURE_" + name + "=x");
  }
  EXPECT_THAT(load("").warnings, IsEmpty());
}

TEST_F(SettingSources, AnUnknownSectionWarnsOnceAndSetsNothing) {
  const LoadedSettings loaded = load("[teir.flash]\npath = /f\nmode = sync");
  EXPECT_EQ(loaded.settings.mode, Mode::async);
  EXPECT_THAT(loaded.warnings, ElementsAre(HasSubstr("unknown section [teir.flash]")));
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

TEST_F(SettingSources, TiersComeInTheOrderOfTheirFirstMentionWithEachKeyFromItsStrongestSource) {
  environment = {"PERDURE_TIER_BURST_BUFFER_PATH=/env", "PERDURE_TIER_BURST_BUFFER_KEEP=2",
                 "PERDURE_TIER_AUX_PATH=/a", "PERDURE_TIER_SSD_CAPACITY="};
  sources.overrides = {{"Tier.burst-buffer.keep", "all"}};
  const LoadedSettings loaded =
      load("[tier.ssd]\npath = /s\ncapacity = 5\n[Tier Burst-Buffer]\npath = /b\nshared = true");
  EXPECT_THAT(
      loaded.settings.tiers,
      ElementsAre(TierSettings{"ssd", "/s", 5}, TierSettings{"burst_buffer", "/env", 0, 0, true, 0},
                  TierSettings{"aux", "/a"}));
  EXPECT_EQ(shown(loaded, "tier.burst_buffer.path"), "/env (PERDURE_TIER_BURST_BUFFER_PATH)");
  EXPECT_EQ(shown(loaded, "tier.burst_buffer.keep"), "all (the call)");
  EXPECT_EQ(shown(loaded, "tier.ssd.keep"), "none (default)");
  EXPECT_THAT(loaded.warnings, IsEmpty());
}

TEST_F(SettingSources, APathOfNoneTurnsATierOrModuleOff) {
  environment = {"PERDURE_TIER_SSD_PATH=", "PERDURE_MODULE_A_PATH=none"};
  const Settings settings = load("modules = a.so\n[tier.ssd]\npath = /s\nkeep = 1").settings;
  EXPECT_THAT(settings.tiers, IsEmpty());
  EXPECT_THAT(settings.modules, IsEmpty());
}

TEST_F(SettingSources, ATierNeedsAPathANameAndAFolderOfItsOwn) {
  EXPECT_THAT(error_from("[tier.a]\npth = /a"),
              AllOf(HasSubstr("the tier a has no path"), HasSubstr("nearest known one is path")));
  EXPECT_THAT(error_from("[tier.scratch]\npath = /a"), HasSubstr("can't be named scratch"));
  EXPECT_THAT(error_from("[tier.a.b]\npath = /a"), HasSubstr("can't be named \"a.b\""));
  EXPECT_THAT(error_from("tier.a.path = /a\ntier.b.path = /a/"), HasSubstr("are both /a;"));
  EXPECT_THAT(error_from("tier.a.path = /a\npersistent = /a"), HasSubstr("are both /a;"));
  EXPECT_THAT(error_from("[tier.a]\npath = /a\ncapacity = big"),
              HasSubstr("run.ini:3: bad value for tier.a.capacity"));
  EXPECT_EQ(load("persistent_interval = -1\ntier.a.path = /a").settings.tiers.size(), 1U);
}

TEST_F(SettingSources, AKeyInTheWrongPlaceWarns) {
  environment = {"PERDURE_TIER_A_BANDWITH=1", "PERDURE_TIER_PATH=/b"};
  EXPECT_THAT(load("tier.path = /b\n[tier.a]\npath = /a\nmode = sync\n[module.m]\npath = /m\n"
                   "scratch = /s")
                  .warnings,
              ElementsAre(EndsWith("is tier.NAME.path"), EndsWith("is PERDURE_TIER_NAME_PATH"),
                          HasSubstr("goes before any section"), EndsWith("is bandwidth"),
                          HasSubstr("scratch is taken as an option of the module m")));
}

TEST_F(SettingSources, ModulesTakeFreeOptionsFromEverySource) {
  environment = {"PERDURE_MODULE_MY_CIPHER_KEY_PATH=/k", "PERDURE_MODULE_LOG_ALL_PATH=/log.so",
                 "PERDURE_MODULE_LOG_ALL_FILE_PATH=/out"};
  sources.overrides = {{"module.b.Level", "2"}};
  EXPECT_THAT(
      load("modules = /x/libmy-cipher.so.1, /a.so,\n[module.b]\npath = /b.so\nlevel = 1")
          .settings.modules,
      ElementsAre(ModuleSettings{"my_cipher", "/x/libmy-cipher.so.1", {{"key_path", "/k"}}},
                  ModuleSettings{"a", "/a.so"}, ModuleSettings{"b", "/b.so", {{"level", "2"}}},
                  ModuleSettings{"log_all", "/log.so", {{"file_path", "/out"}}}));
  EXPECT_THAT(error_from(""), HasSubstr("the module b has no path"));
}

TEST_F(SettingSources, AModulesOptionsAreNeverShown) {
  const LoadedSettings loaded = load("[module.a]\npath = /a.so\nkey = hush\nkey = hush2");
  EXPECT_THAT(shown(loaded, "module.a.key"), StartsWith("(not shown)"));
  EXPECT_THAT(loaded.warnings, ElementsAre(Not(HasSubstr("hush"))));
  for (const std::string text : {"[module.a]\nkey hush", "\nmodule.a.key = 'a'hush"}) {
    EXPECT_THAT(error_from(text), AllOf(HasSubstr("run.ini:2"), Not(HasSubstr("hush"))));
  }
}

}  // namespace
}  // namespace perdure
