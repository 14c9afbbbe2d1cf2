#include "cluster/fabric/allocator.hpp"

#include <gmock/gmock.h>

#include <random>

namespace perdure::fabric {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Device gpu(std::string id, std::string zone, std::string model = "X 100",
           std::string domain = "d") {
  return {.id = std::move(id),
          .kind = kind::gpu,
          .model = std::move(model),
          .zones = {zone},
          .enclosure = zone,
          .domain = std::move(domain),
          .bytes = 80,
          .watts = 100};
}

Need gpus(std::uint32_t count, std::string model = "") {
  return {.kind = kind::gpu, .count = count, .model = std::move(model)};
}

TEST(Allocator, FillsTheFullestZoneThatWillDo) {
  Stock stock;
  for (const char* id : {"a1", "a2", "a3"}) stock.put(gpu(id, "a"), {});
  for (const char* id : {"b1", "b2"}) stock.put(gpu(id, "b"), {});
  EXPECT_THAT(*allocate(stock, {{gpus(2)}}), ElementsAre("b1", "b2"));
  EXPECT_THAT(*allocate(stock, {{gpus(3)}}), ElementsAre("a1", "a2", "a3"));
}

TEST(Allocator, LeavesTheRareModelToTheNeedThatAsksForIt) {
  Stock stock;
  stock.put(gpu("rare", "a", "X 10"), {});
  stock.put(gpu("usual", "a"), {});
  EXPECT_THAT(*allocate(stock, {{gpus(1, "x-10")}}), ElementsAre("rare"));
  EXPECT_THAT(*allocate(stock, {{gpus(1), gpus(1, "x 10")}}), ElementsAre("rare", "usual"));
}

TEST(Allocator, PrefersAnEnclosureThatIsOn) {
  Stock stock;
  Device dark = gpu("dark", "a");
  dark.enclosure = "off";
  stock.put(dark, {});
  stock.put(gpu("lit", "a"), {});
  stock.put(Enclosure{.id = "off", .is_on = false});
  EXPECT_THAT(*allocate(stock, {{gpus(1)}}), ElementsAre("lit"));
}

TEST(Allocator, NamesTheConstraintThatFails) {
  Stock stock;
  for (const char* id : {"a1", "a2", "a3"}) stock.put(gpu(id, "a"), {});
  for (const char* id : {"b1", "b2"}) stock.put(gpu(id, "b"), {});
  stock.put(gpu("b3", "b"), {.is_taken = true});
  stock.put(Enclosure{.id = "a", .budget_watts = 250});
  const auto constraint = [&](const Wish& wish) {
    return allocate(stock, wish).error().constraint;
  };
  EXPECT_EQ(constraint({{{.kind = "fpga"}}}), "kind");
  EXPECT_EQ(constraint({{gpus(1, "Y")}}), "model");
  EXPECT_EQ(constraint({{{.kind = kind::gpu, .labels = {{"team", "a"}}}}}), "labels");
  EXPECT_EQ(constraint({{{.kind = kind::gpu, .bytes = 40, .is_exact = true}}}), "size");
  EXPECT_EQ(constraint({{gpus(7)}}), "capacity");
  EXPECT_EQ(constraint({{gpus(6)}}), "free");
  EXPECT_EQ(constraint({{gpus(4)}}), "zone");
  EXPECT_EQ(constraint({{gpus(3)}}), "power");
  EXPECT_EQ(constraint({.needs = {gpus(2)}, .spread = Spread::apart}), "domain");
  EXPECT_EQ(constraint({.needs = {gpus(1)}, .avoided = {"d"}}), "domain");
  EXPECT_TRUE(allocate(stock, {{gpus(3)}}).error().may_pass);
  EXPECT_FALSE(allocate(stock, {{gpus(4)}}).error().may_pass);
  EXPECT_THAT(allocate(stock, {{gpus(6)}}).error().message, HasSubstr("of 6 in service, 5 free"));
}

TEST(Allocator, KeepsEveryConstraintOnRandomStocks) {
  std::mt19937 random(7);
  int granted = 0;
  for (int round = 0; round < 500; ++round) {
    Stock stock;
    std::map<std::string, Device> devices;
    for (const char* zone : {"0", "1", "2"}) stock.put(Enclosure{zone, 100.0 * (1 + random() % 8)});
    for (int index = 0; index < 30; ++index) {
      const auto pick = [&](unsigned count) { return std::to_string(random() % count); };
      const std::string id = std::to_string(index);
      stock.put(devices[id] = gpu(id, pick(3), pick(2), pick(4)), {.is_taken = random() % 4 == 0});
    }
    const Wish wish{.needs = {gpus(1 + random() % 2, "1"), gpus(1 + random() % 2)},
                    .spread = static_cast<Spread>(random() % 3)};
    const Answer<Names> ids = allocate(stock, wish);
    if (!ids.ok()) continue;
    ++granted;
    Wish result = wish;
    for (const std::string& id : *ids) {
      ASSERT_TRUE(stock.is_free(id));
      stock.set_taken(id, true);
      result.beside.push_back(&devices[id]);
      EXPECT_TRUE(check_power(stock, devices[id]).ok());
    }
    EXPECT_EQ(ids->size(), wish.needs[0].count + wish.needs[1].count);
    EXPECT_TRUE(check_together(result).ok());
  }
  EXPECT_GT(granted, 100);
}

}  // namespace
}  // namespace perdure::fabric
