#include "net/listen_plan.hpp"

#include <map>

#include "net_fixture.hpp"

namespace perdure::net {
namespace {

Interface on(std::string name, const std::string& address, bool has_link = true) {
  return {std::move(name), IpAddress::parse(address).value(), has_link};
}

/// A made-up host, on which nothing is bound or looked up.
class ListenPlanTest : public testing::Test {
 protected:
  Result<ListenPlan> plan(const std::string& where) {
    const auto look_up = [this](const std::string& name) {
      ++look_ups;
      std::vector<IpAddress> found;
      for (const std::string& address : names[name]) found.push_back(on("", address).address);
      return found;
    };
    return plan_listening(where, {"n7", interfaces, look_up});
  }

  std::string chosen(const std::string& where) {
    const Result<ListenPlan> planned = plan(where);
    if (!planned.ok()) return planned.error().message;
    EXPECT_EQ(planned->bound, planned->advertised);
    return planned->advertised.text();
  }

  std::vector<Interface> interfaces{on("lo", "127.0.0.1"),     on("docker0", "172.17.0.1", false),
                                    on("usb0", "169.254.0.2"), on("eth0", "192.0.2.7"),
                                    on("ib0", "10.1.128.7"),   on("lo", "::1"),
                                    on("ib0", "fe80::7"),      on("ib0", "fd00::7")};
  std::map<std::string, std::vector<std::string>> names{
      {"n7", {"127.0.1.1", "10.1.128.7"}}, {"n7-eth", {"192.0.2.7"}}, {"n8", {"10.1.128.8"}}};
  int look_ups = 0;
};

TEST_F(ListenPlanTest, TheDefaultIsTheAddressOfTheHostsName) {
  EXPECT_EQ(chosen(""), "10.1.128.7");
  EXPECT_EQ(must(plan(":7400")).port, 7400);
  EXPECT_THAT(must(plan("")).reason, HasSubstr("n7, on ib0"));
}

TEST_F(ListenPlanTest, ANameThatGivesNoAddressOfAnInterfaceGivesWayToTheFirstRealOne) {
  for (const auto& addresses :
       {std::vector<std::string>{}, {"127.0.1.1"}, {"127.0.0.1"}, {"10.9.9.9"}}) {
    names["n7"] = addresses;
    EXPECT_EQ(chosen(""), "192.0.2.7");
  }
}

TEST_F(ListenPlanTest, NoNameIsLookedUpWhereThereIsNoChoice) {
  interfaces = {on("lo", "::1"), on("lo", "127.0.0.1"), on("eth0", "fe80::7")};
  EXPECT_EQ(chosen(""), "127.0.0.1");
  interfaces.push_back(on("eth0", "fd00::7"));
  EXPECT_EQ(chosen(""), "fd00::7");
  interfaces.push_back(on("eth0", "192.0.2.7"));
  EXPECT_EQ(chosen(""), "192.0.2.7");
  EXPECT_EQ(chosen("eth0"), "192.0.2.7");
  EXPECT_EQ(look_ups, 0);
  interfaces.clear();
  EXPECT_THAT(chosen(""), HasSubstr("no interface that is up"));
}

TEST_F(ListenPlanTest, AnInterfaceSubnetNameOrAddressPicksItsOwn) {
  EXPECT_EQ(chosen("ib0"), "10.1.128.7");
  EXPECT_EQ(chosen("10.1.0.0/16"), "10.1.128.7");
  EXPECT_EQ(chosen("10.1.255.255/17"), "10.1.128.7");
  EXPECT_EQ(chosen("[fd00::]/8"), "fd00::7");
  EXPECT_EQ(chosen("::/0"), "fd00::7");
  EXPECT_EQ(chosen("n7-eth"), "192.0.2.7");
  EXPECT_EQ(chosen("172.17.0.1"), "172.17.0.1");
  EXPECT_EQ(chosen("127.0.0.5"), "127.0.0.5");
}

TEST_F(ListenPlanTest, WhatTheHostLacksIsAnErrorThatListsWhatItHas) {
  for (const std::string where : {"ib1", "10.1.0.0/17", "10.1.128.8", "n8", "fe80::7"}) {
    EXPECT_THAT(chosen(where), AllOf(HasSubstr("n7 has no"), HasSubstr(where),
                                     HasSubstr("192.0.2.7 on eth0, 10.1.128.7 on ib0")));
  }
}

TEST_F(ListenPlanTest, TheWildcardIsBoundButNeverAdvertised) {
  const ListenPlan planned = must(plan("0.0.0.0"));
  EXPECT_TRUE(planned.bound.is_wildcard());
  EXPECT_EQ(planned.advertised.text(), "10.1.128.7");
  names["n7"] = {"fd00::7"};
  EXPECT_EQ(must(plan("0.0.0.0")).advertised.text(), "192.0.2.7");
  EXPECT_EQ(must(plan("[::]")).advertised.text(), "fd00::7");
}

}  // namespace
}  // namespace perdure::net
