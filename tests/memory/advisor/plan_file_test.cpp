#include "memory/advisor/plan_file.hpp"

#include "made_up.hpp"

namespace perdure::advisor {
namespace {

Result<Plan> plan_from(const std::string& text) {
  return parse_plan(*parse_ini(text, "plan.ini"), "plan.ini");
}

TEST(PlanFile, GivesLimitsTheLinkAndPrices) {
  const Plan plan = *plan_from(
      "[Workloads]\nkv = 15 %\nScan: 1.5x\n[link]\nLoad = 20%\nlatency = 50 us\n"
      "bandwidth = 1 GB/s\n[dimms]\n64 GB = $209.99\n[node]\nslots = 8\nmemory = 1TiB\n");
  ASSERT_EQ(plan.entries.size(), 2U);
  EXPECT_DOUBLE_EQ(plan.entries[0].limit, 1.15);
  EXPECT_EQ(plan.entries[1].workload, "Scan");
  EXPECT_DOUBLE_EQ(plan.entries[1].limit, 1.5);
  const Link link = *stated_link(plan.link);
  EXPECT_DOUBLE_EQ(link.latency_seconds, 50e-6);
  EXPECT_DOUBLE_EQ(link.load, 2e8);
  EXPECT_EQ(plan.market->dimms.at(0).size, 64 * gib);
  EXPECT_DOUBLE_EQ(plan.market->dimms.at(0).price, 209.99);
  EXPECT_EQ(plan.market->slots, 8U);
  EXPECT_EQ(plan.market->node_memory, 1024 * gib);
}

TEST(PlanFile, RefusesWhatIsWrongOrCouldMeanTwoThings) {
  const std::string start = "[link]\nbandwidth = 1GB/s\n[workloads]\nkv = 15%\n";
  for (const auto& [rest, says] : std::initializer_list<std::pair<const char*, const char*>>{
           {"scan = 1.15", "plan.ini:5: \"1.15\" is not a slowdown"},
           {"scan = 0.5x", "not a slowdown"},
           {"kv = 20%", "line 4 gives \"kv\" too"},
           {"[link]\nlatency = 50", "needs a unit"},
           {"[link]\nload = 0.3", "needs a unit"},
           {"[link]\nload = 10 Gb/s", "looks like bits"},
           {"[link]\nlatancy = 5us", "nearest is latency"},
           {"[dimm]\n64 GiB = 200", "did you mean [dimms]"},
           {"[dimms]\n64 = 200", "not a size of memory"},
           {"[dimms]\n64 GiB = 1,100", "not a price"},
           {"[dimms]\n64 GiB = 1.100", "could be thousands"},
           {"[node]\nslots = 0", "not a number of slots"},
           {"[node]\nslots = 8", "needs prices"}}) {
    EXPECT_THAT(complaint(plan_from(start + rest)), testing::HasSubstr(says));
  }
  EXPECT_THAT(complaint(plan_from("")), testing::HasSubstr("names no workload"));
  EXPECT_THAT(complaint(plan_from("[workloads]\nkv = 5%")), testing::HasSubstr("can carry"));
}

}  // namespace
}  // namespace perdure::advisor
