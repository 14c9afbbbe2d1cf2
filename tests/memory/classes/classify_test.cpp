#include "memory/classes/classify.hpp"

#include <gmock/gmock.h>

#include "base/bytes.hpp"

namespace perdure::classes {
namespace {

using testing::HasSubstr;

/// "local=0,1 cxl=2"
std::string summary(const std::vector<MemoryClass>& found) {
  std::string text;
  for (const MemoryClass& one : found) {
    text += (text.empty() ? "" : " ") + one.name;
    for (const std::uint32_t node : one.nodes) {
      text += fmt::format("{}{}", node == one.nodes.front() ? '=' : ',', node);
    }
  }
  return text;
}

/// Socket N has processor N. Row N of `distances` is from it to every node.
Topology sockets_and(const std::vector<std::vector<std::uint64_t>>& distances,
                     const std::vector<Node>& others = {}) {
  Topology topology;
  for (std::uint32_t socket = 0; socket < distances.size(); ++socket) {
    topology.push_back({.cpus = {socket}});
  }
  topology.insert(topology.end(), others.begin(), others.end());
  for (std::uint32_t number = 0; number < topology.size(); ++number) {
    topology[number].number = number;
    topology[number].bytes = gib;
    for (std::uint32_t from = 0; from < distances.size(); ++from) {
      topology[number].distances[from] = distances[from].at(number);
    }
  }
  return topology;
}

TEST(Classify, LocalGoesByWhereTheThreadMayRun) {
  const Topology two = sockets_and({{10, 21}, {21, 10}});
  EXPECT_EQ(summary(classify(two, {0})), "local=0 remote=1");
  EXPECT_EQ(summary(classify(two, {1})), "local=1 remote=0");
  EXPECT_EQ(summary(classify(two, {0, 1})), "local=0,1");
  EXPECT_EQ(classify(two, {0, 1})[0].bytes, 2 * gib);
}

TEST(Classify, SocketsAtOneDistanceShareAClass) {
  const Topology ring =
      sockets_and({{10, 21, 31, 21}, {21, 10, 21, 31}, {31, 21, 10, 21}, {21, 31, 21, 10}});
  EXPECT_EQ(summary(classify(ring, {0})), "local=0 remote=1,3 remote2=2");
}

TEST(Classify, ANodeWithoutProcessorsIsCxlWhereverHwlocPutsIt) {
  const Topology machine =
      sockets_and({{10, 21, 14, 24, 50}, {21, 10, 24, 14, 50}}, {{.cpus = {0}}, {.cpus = {1}}, {}});
  EXPECT_EQ(summary(classify(machine, {0})), "local=0 cxl=2 remote=1 cxl2=3 cxl3=4");
  EXPECT_EQ(summary(classify(machine, {0, 1})), "local=0,1 cxl=2,3 cxl2=4");
}

TEST(Classify, SubtypesDecide) {
  const Topology machine =
      sockets_and({{10, 31, 14, 17, 80}}, {{.subtype = "MCDRAM", .cpus = {0}},
                                           {.subtype = "CXL-DRAM", .cpus = {0}},
                                           {.subtype = "NVM", .cpus = {0}},
                                           {.subtype = "GPUMemory"}});
  EXPECT_EQ(summary(classify(machine, {0})), "local=0 cxl=2 nvm=3 hbm=1 gpu=4");
}

TEST(Classify, HbmThatIsAllTheProcessorsHaveIsLocal) {
  Topology machine = sockets_and({{10, 21}, {21, 10}});
  for (Node& node : machine) node.subtype = "HBM";
  EXPECT_EQ(summary(classify(machine, {1})), "local=1 remote=0");
}

TEST(Classify, TheNearestStandsInForMemoryThatIsForbiddenOrMissing) {
  Topology machine = sockets_and({{10, 12, 32}, {12, 10, 32}, {32, 32, 10}});
  machine[0].bytes = 0;
  EXPECT_EQ(summary(classify(machine, {0})), "local=1 remote=2");
  machine[1].is_allowed = false;
  EXPECT_EQ(summary(classify(machine, {0})), "local=2");
}

TEST(ChooseClass, TakesTheFirstThatIsThereAndRefusesAMisspelling) {
  const auto found = classify(sockets_and({{10, 21}, {21, 10}}), {0});
  EXPECT_EQ(choose_class(found, "cxl, remote,local")->name, "remote");
  ASSERT_TRUE(choose_class(found, "hbm").is(ErrorKind::not_found));
  EXPECT_THAT(choose_class(found, "hbm").error().message, HasSubstr("only local, remote"));
  for (const char* bad : {"", "local,", "local,cxk", "2"}) {
    EXPECT_TRUE(choose_class(found, bad).is(ErrorKind::invalid_argument)) << bad;
  }
}

}  // namespace
}  // namespace perdure::classes
