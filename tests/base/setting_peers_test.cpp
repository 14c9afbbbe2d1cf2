#include "base/setting_peers.hpp"

#include <gmock/gmock.h>

#include "kernels/erasure.hpp"
#include "settings_fixture.hpp"

namespace perdure {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(SettingsTest, RedundancyIsReadAsPeopleTypeIt) {
  const std::vector<std::pair<std::string, std::optional<Scheme>>> cases{
      {"Auto", std::nullopt},      {"none", Scheme{}},        {"OFF", Scheme{}},
      {"false", Scheme{}},         {"Partner", Scheme{1, 1}}, {"xor", Scheme{7, 1}},
      {"XOR : 3", Scheme{3, 1}},   {"xor:3+1", Scheme{3, 1}}, {"rs", Scheme{6, 2}},
      {"RS: 8 + 3", Scheme{8, 3}}, {"rs:1+2", Scheme{1, 2}}};
  for (const auto& [text, scheme] : cases) {
    EXPECT_EQ(load("redundancy = " + text).settings.redundancy, scheme) << text;
  }
}

TEST_F(SettingsTest, ABadSchemeSaysWhatWouldBeRight) {
  for (const std::string text : {"", "raid5", "true", "xor4", "partner:2", "rs:4:2"}) {
    EXPECT_THAT(error_from("redundancy = " + text), HasSubstr("partner, xor:K or rs:K+M")) << text;
  }
  for (const std::string text : {"xor:", "xor:0", "xor:-1", "xor:4+2", "xor:1 6", "xor:2.5"}) {
    EXPECT_THAT(error_from("redundancy = " + text), HasSubstr("like xor:7")) << text;
  }
  for (const std::string text : {"rs:6", "rs:6+0", "rs:0+2", "rs:6,2", "rs:6+2+1", "rs:+2"}) {
    EXPECT_THAT(error_from("redundancy = " + text), HasSubstr("like rs:6+2")) << text;
  }
}

TEST(Scheme, MayBeAsLargeAsTheCodeAllowsAndNoLarger) {
  const auto parses = [](std::uint32_t data, std::uint32_t parity) {
    return parse_scheme(fmt::format("rs:{}+{}", data, parity)).ok();
  };
  EXPECT_TRUE(parses(most_data_pieces, most_parity_pieces));
  EXPECT_FALSE(parses(most_data_pieces + 1, 1));
  EXPECT_FALSE(parses(1, most_parity_pieces + 1));
}

TEST_F(SettingsTest, EcIntervalTurnsRedundancyOffAndWarnsIfThatWasAskedFor) {
  EXPECT_LT(load("ec_interval = -1").settings.ec_interval, Duration::zero());
  EXPECT_THAT(load("ec_interval = 0\nredundancy = xor").warnings, IsEmpty());
  EXPECT_THAT(load("ec_interval = -1\nredundancy = none").warnings, IsEmpty());
  EXPECT_THAT(load("ec_interval = -1\nredundancy = xor").warnings,
              ElementsAre(AllOf(HasSubstr(":2: redundancy has no effect"), HasSubstr("ini:1)"))));
}

TEST(ListenSetting, IsTakenApart) {
  const std::vector<std::pair<std::string, ListenPlace>> cases{
      {"", {}},
      {" AUTO ", {}},
      {"auto:7400", {"", {}, 7400}},
      {":7400", {"", {}, 7400}},
      {"7400", {"", {}, 7400}},
      {"ib0", {"ib0"}},
      {"enP1s0.100 : 7400", {"enP1s0.100", {}, 7400}},
      {"node-7.cluster", {"node-7.cluster"}},
      {"10.1.0.7:65535", {"10.1.0.7", {}, 65535}},
      {"10.1.0.0/16", {"10.1.0.0", 16}},
      {"10.1.0.0/16:7400", {"10.1.0.0", 16, 7400}},
      {"*:7400", {"0.0.0.0", {}, 7400}},
      {"fd00::7", {"fd00::7"}},
      {"[fd00::7]", {"fd00::7"}},
      {"[fd00::7]:7400", {"fd00::7", {}, 7400}},
      {"fd00::/64", {"fd00::", 64}},
      {"[fd00::]/64:7400", {"fd00::", 64, 7400}},
      {"[fd00::/64]:7400", {"fd00::", 64, 7400}}};
  for (const auto& [text, place] : cases) {
    EXPECT_EQ(parse_listen(text).value_or({"refused"}), place) << text;
  }
}

TEST_F(SettingsTest, ABadPlaceToListenIsRefused) {
  for (const std::string text :
       {"10.1.0", "10.1.0.256", "10.1.*.*", "ib0,eth0", "ib0/16", "[fd00::7", "tcp://node:7400",
        "fe80::1%eth0", "two words", "10.0.0.0/8/8"}) {
    EXPECT_THAT(error_from("listen = " + text), HasSubstr("write it like ib0")) << text;
  }
  for (const std::string text : {"ib0:", "ib0:65536", "ib0:http", "ib0:7400-7415", "70000"}) {
    EXPECT_THAT(error_from("listen = " + text), HasSubstr("port from 0 to 65535")) << text;
  }
  EXPECT_THAT(error_from("listen = 10.0.0.0/33"), HasSubstr("prefix length from 0 to 32"));
  EXPECT_THAT(error_from("listen = off"), HasSubstr("set redundancy = none"));
  EXPECT_EQ(load("listen = Auto").settings.listen, "");
}

}  // namespace
}  // namespace perdure
