#include <gmock/gmock.h>

#include <tuple>

#include "base/bytes.hpp"
#include "base/setting_keys.hpp"
#include "base/text.hpp"
#include "settings_fixture.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

auto fields(const Settings& s) {
  return std::tuple(s.persistent, s.scratch, s.staging_dir, s.mode, s.staging_size, s.max_versions,
                    s.scratch_versions, s.interval, s.mtbf, s.persistent_interval, s.timeout,
                    s.daemon_timeout, s.watchdog_interval, s.max_parallelism, s.failure_domain,
                    s.log_prefix, s.daemon, s.persistent_bandwidth, s.placement, s.aggregated,
                    s.incremental, s.max_chunk_age, s.write_tracking, s.check_changes,
                    s.compression, s.meta, s.tiers, s.modules, s.redundancy, s.ec_interval,
                    s.listen, s.transport, s.peer_timeout, s.fingerprint_atol, s.fingerprint_rtol,
                    s.dtype, s.keep_fingerprints, s.reference);
}

std::string in_working_directory(std::string_view name) {
  return std::filesystem::current_path() / name;
}

TEST_F(SettingsTest, DefaultsAreThoseOfTheStructWithAStoreInTheWorkingDirectory) {
  const LoadedSettings loaded = load("");
  EXPECT_EQ(fields(loaded.settings), fields({.persistent = in_working_directory("perdure-store")}));
  EXPECT_THAT(loaded.warnings, IsEmpty());
  EXPECT_EQ(loaded.origins.size(), setting_keys().size());
}

constexpr std::string_view every_key = R"(
  persistent = /p
  scratch = /s
  staging_dir = /m
  mode = thread
  staging_size = 2 GiB
  max_versions = 3
  scratch_versions = all
  interval = 15min
  mtbf = 2d
  persistent_interval = 60
  timeout = 1h
  daemon_timeout = 500ms
  watchdog_interval = 30
  max_parallelism = 8
  failure_domain = Rack 7
  log_prefix = /l
  daemon = /d
  persistent_bandwidth = 25MB/s
  placement = wait
  aggregated = false
  incremental = no
  max_chunk_age = never
  write_tracking = on
  check_changes = on
  compression = zstd
  modules = /a.so
  meta = /v
  redundancy = rs:4+2
  ec_interval = 90
  listen = [fd00::]/64:7400
  transport = ucx
  peer_timeout = 1min
  fingerprint_atol = 1e-6
  fingerprint_rtol = 0
  dtype = f64, 3=int32
  keep_fingerprints = no
  reference = s3://bucket/run
  [tier.flash]
  path = /f
  capacity = 1 GiB
  bandwidth = 2 GiB/s
  shared = yes
  keep = 3
)";

TEST_F(SettingsTest, EveryKeySetsItsField) {
  EXPECT_EQ(fields(load(every_key).settings), fields({"/p",
                                                      "/s",
                                                      "/m",
                                                      Mode::thread,
                                                      2 * gib,
                                                      3,
                                                      0,
                                                      15min,
                                                      48h,
                                                      60s,
                                                      1h,
                                                      500ms,
                                                      30s,
                                                      8,
                                                      "Rack 7",
                                                      "/l",
                                                      "/d",
                                                      {{"flash", "/f", gib, 2 * gib, true, 3}},
                                                      25'000'000,
                                                      Placement::wait,
                                                      false,
                                                      false,
                                                      0s,
                                                      true,
                                                      true,
                                                      Compression::zstd,
                                                      {{"a", "/a.so"}},
                                                      "/v",
                                                      Scheme{4, 2},
                                                      90s,
                                                      "[fd00::]/64:7400",
                                                      Transport::ucx,
                                                      60s,
                                                      1e-6,
                                                      0.0,
                                                      "f64, 3=int32",
                                                      false,
                                                      "s3://bucket/run"}));
}

TEST_F(SettingsTest, TheValuesThatAreShownLoadBackToTheSameSettings) {
  for (const std::string_view text : {std::string_view(), every_key}) {
    const LoadedSettings first = load(text);
    std::string written;
    for (const auto& [key, value, origin] : first.origins) {
      written += fmt::format("{} = {}\n", key, in_quotes(value));
    }
    const LoadedSettings second = load(written);
    EXPECT_EQ(fields(second.settings), fields(first.settings));
    EXPECT_THAT(second.warnings, IsEmpty());
  }
}

TEST_F(SettingsTest, AutoUndoesAWeakerSource) {
  environment = {"PERDURE_STAGING_SIZE=auto", "PERDURE_INTERVAL=AUTO", "PERDURE_DAEMON=auto",
                 "PERDURE_SCRATCH_VERSIONS=auto", "PERDURE_PERSISTENT=auto"};
  EXPECT_EQ(fields(load("staging_size=1G\ninterval=1\ndaemon=/d\nscratch_versions=1\npersistent=/p")
                       .settings),
            fields({.persistent = in_working_directory("perdure-store")}));
}

TEST_F(SettingsTest, ValuesOutOfRangeAreRefused) {
  for (const std::string line : {"mode=",
                                 "max_versions=-1",
                                 "max_versions=2.5",
                                 "max_versions=4294967296",
                                 "scratch_versions=few",
                                 "staging_size=0",
                                 "staging_size=1.5",
                                 "max_parallelism=0",
                                 "timeout=0",
                                 "daemon_timeout=-1",
                                 "mtbf=0",
                                 "interval=-1",
                                 "persistent_interval=-1h",
                                 "ec_interval=often",
                                 "transport=udp",
                                 "peer_timeout=0",
                                 "threaded=maybe",
                                 "aggregated=2",
                                 "chksum=sha",
                                 "placement=near",
                                 "compression=gzip",
                                 "max_chunk_age=-1",
                                 "persistent_bandwidth=1 GB/h",
                                 "persistent_bandwidth=10 Gb/s",
                                 "persistent_bandwidth=10 Gbps",
                                 "modules=/a.so,/b/a.so"}) {
    EXPECT_THAT(error_from(line),
                HasSubstr("run.ini:1: bad value for " + line.substr(0, line.find('=')) + ":"));
    EXPECT_TRUE(try_load(line).is(ErrorKind::invalid_argument));
  }
}

TEST_F(SettingsTest, AVelocFileLoadsInSilence) {
  sources.veloc_defaults = true;
  const LoadedSettings loaded = load(
      "scratch = /s\npersistent = /p\nmeta = /m\nmode = async\nchksum = true\nec_interval = -1\n"
      "persistent_interval = -1\naggregated = false\nmax_versions = 2\nscratch_versions = 1\n");
  EXPECT_LT(loaded.settings.persistent_interval, 0s);
  EXPECT_THAT(loaded.warnings, IsEmpty());
}

TEST_F(SettingsTest, ThreadedTurnsOnlyAsyncIntoThread) {
  EXPECT_EQ(load("threaded = yes").settings.mode, Mode::thread);
  EXPECT_EQ(load("threaded = false").settings.mode, Mode::async);
  EXPECT_EQ(load("threaded = true\nmode = sync").settings.mode, Mode::sync);
  EXPECT_EQ(shown(load("mode = async\nthreaded = 1"), "mode"),
            "thread (" + files.root() + "/run.ini:2)");
}

TEST_F(SettingsTest, VelocKeysThatDoNothingSaySo) {
  EXPECT_THAT(
      load("\n\naxl_type = native\ndaos_pool = a\ndaos_cont = b").warnings,
      ElementsAre(HasSubstr(":3: axl_type is not used"), HasSubstr(":4: daos_pool is not used"),
                  HasSubstr(":5: daos_cont is not used")));
}

TEST_F(SettingsTest, TheVelocApiHasNoDefaultStore) {
  sources.veloc_defaults = true;
  EXPECT_EQ(load("scratch = /s").settings.persistent, "");
  EXPECT_THAT(error_from("scrach = /s"), AllOf(HasSubstr("nowhere to keep"), HasSubstr("scrach")));
}

TEST_F(SettingsTest, PersistentCanBeTurnedOffOnlyWithAScratch) {
  for (const std::string off : {"persistent =", "persistent = None", "persistent = \"\""}) {
    EXPECT_EQ(load(off + "\nscratch = /s").settings.persistent, "");
    EXPECT_THAT(error_from(off), AllOf(HasSubstr("nowhere to keep"), HasSubstr("run.ini:1")));
  }
  EXPECT_THAT(error_from("persistent_interval = -1"), HasSubstr("nowhere to keep"));
}

TEST_F(SettingsTest, ScratchAndPersistentMustDiffer) {
  EXPECT_THAT(error_from("scratch = /a/b/\npersistent = /a//c/../b"), HasSubstr("are both /a/b;"));
  std::filesystem::create_directory_symlink(files.root(), files.root() + "/link");
  sources.overrides = {{"scratch", files.root() + "/s"}, {"persistent", files.root() + "/link/s"}};
  EXPECT_THAT(error_from(""), HasSubstr("are both"));
}

TEST_F(SettingsTest, PathsBecomeAbsoluteAndNormal) {
  environment = {"HOME=/home/ada/"};
  EXPECT_EQ(load("scratch = a b/./c//").settings.scratch, in_working_directory("a b/c"));
  EXPECT_EQ(load("scratch = ./none").settings.scratch, in_working_directory("none"));
  EXPECT_EQ(load("scratch = /a/b/..").settings.scratch, "/a");
  EXPECT_EQ(load("scratch = /").settings.scratch, "/");
  EXPECT_EQ(load("scratch = ~/run").settings.scratch, "/home/ada/run");
  EXPECT_EQ(load("scratch = ~").settings.scratch, "/home/ada");
}

TEST_F(SettingsTest, WhatIsNotALocalPathNeverBecomesAFolder) {
  for (const std::string url : {"nfs://host:7/a", "file:///a"}) {
    EXPECT_THAT(error_from("persistent = " + url), HasSubstr("is a URL"));
  }
  EXPECT_THAT(error_from("scratch = C:\\data"), HasSubstr("is a Windows path"));
  EXPECT_THAT(error_from("scratch = ~ada/run"), HasSubstr("names a user's home"));
  EXPECT_THAT(error_from("scratch = ~/run"), HasSubstr("needs HOME"));
}

TEST_F(SettingsTest, ARateIsASizeWithOrWithoutPerSecond) {
  const auto rate = [&](const std::string& text) {
    return load("persistent_bandwidth = " + text).settings.persistent_bandwidth;
  };
  EXPECT_EQ(rate("1 GiB / s"), gib);
  EXPECT_EQ(rate("1.5mb/sec"), 1'500'000U);
  EXPECT_EQ(rate("64M"), 64 * mib);
  EXPECT_EQ(rate("None"), 0U);
  EXPECT_EQ(rate("0"), 0U);
}

TEST_F(SettingsTest, AggregatingWithoutTheDaemonWarns) {
  EXPECT_THAT(load("aggregated = true").warnings, IsEmpty());
  EXPECT_THAT(load("aggregated = true\nthreaded = true").warnings,
              ElementsAre(AllOf(HasSubstr("run.ini:1"), HasSubstr("needs the daemon"))));
}

TEST_F(SettingsTest, ABucketIsNormalisedAndShared) {
  EXPECT_EQ(load("persistent = S3://my-data//Run/1/").settings.persistent, "s3://my-data/Run/1");
  EXPECT_EQ(load("persistent = s3:/my-data/").settings.persistent, "s3://my-data");
  EXPECT_TRUE(load("tier.far.path = s3://my-data").settings.tiers.at(0).shared);
  const LoadedSettings loaded = load("[tier.far]\npath = s3://my-data\nshared = no");
  EXPECT_TRUE(loaded.settings.tiers.at(0).shared);
  EXPECT_THAT(loaded.warnings, ElementsAre(HasSubstr("shared is taken as true")));
  EXPECT_THAT(error_from("scratch = s3://my-data"), HasSubstr("is a URL"));
  for (const std::string url :
       {"s3://", "s3:///run", "s3://Data", "s3://host:9000/b", "s3://abc/../d"}) {
    EXPECT_THAT(error_from("persistent = " + url), HasSubstr("bad value for persistent: the URL"));
  }
}

TEST_F(SettingsTest, CredentialsInAUrlAreRefusedAndNotRepeated) {
  for (const std::string line :
       {"persistent = s3://key:hush@bucket/a", "persistent = s3://key:hush/more@bucket",
        "persistent = s3://bucket/a?token=hush", "persistent = https://key:hush@host/a",
        "persistent = pool://hush@a:1/run", "persistent = pool://a:1/run?Token=hush",
        "scratch = s3://key:hush@bucket", "tier.far.path = s3://key:hush/bucket"}) {
    EXPECT_THAT(error_from(line), AllOf(HasSubstr("bad value"), Not(HasSubstr("hush"))));
  }
  EXPECT_THAT(load("persistent = s3://key:hush@bucket\npersistent = /p").warnings,
              ElementsAre(Not(HasSubstr("hush"))));
}

TEST_F(SettingsTest, AVariableInAPathWarnsThatItIsNotExpanded) {
  EXPECT_THAT(load("scratch = /tmp/$USER").warnings, ElementsAre(HasSubstr("not expanded")));
}

}  // namespace
}  // namespace perdure
