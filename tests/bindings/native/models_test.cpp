#include <cmath>
#include <perdure/models.hpp>

#include "gpu.hpp"
#include "store_fixture.hpp"

namespace perdure::test {
namespace {

class Models : public StoreTest {
 protected:
  void TearDown() override { ModelCache("models", options).stop(); }

  static std::vector<std::string> names_of(const std::vector<ModelInfo>& models) {
    std::vector<std::string> names;
    names.reserve(models.size());
    for (const ModelInfo& model : models) names.push_back(model.name);
    return names;
  }

  Options options = Options().set("listen", "127.0.0.1");
};

TEST_F(Models, ArePutListedKeptAndGot) {
  ModelCache cache{"models", options.set("model_rank", "lowest loss").set("model_keep", "1")};
  std::vector<float> weights(6, 1);
  const int epoch = 3;
  cache.put_and_keep(Model("base").add("weights", weights));
  for (const double loss : std::vector<double>{NAN, 0.5, 0.25}) {
    weights[0] += 1;
    cache.put(Model("trial " + std::to_string(int(weights[0])), "base")
                  .add("weights", weights, {{2, 3}})
                  .add("epoch", epoch)
                  .metric("loss", loss));
  }
  cache.set_metric("trial 2", "size", 7);
  cache.discard("trial 3");
  cache.wait();
  EXPECT_THAT(names_of(cache.list()), testing::ElementsAre("trial 4", "trial 2", "base"));
  EXPECT_THAT(names_of(cache.list(ModelQuery().highest("loss").parent("base").all())),
              testing::ElementsAre("trial 3", "trial 4", "trial 2"));
  const ModelInfo best = cache.list().front();
  EXPECT_TRUE(best.best && !best.kept && best.state == ModelState::durable);
  EXPECT_EQ(best.metrics.at("loss"), 0.25);

  const Model model = cache.get("trial 4");
  EXPECT_EQ(model.read<float>("weights"), weights);
  EXPECT_THAT(model.tensors().front().shape.local(), testing::ElementsAre(2, 3));
  EXPECT_THAT([&] { model.read<double>("weights"); }, fails_with(PERDURE_ERROR_MISMATCH));
  EXPECT_THAT([&] { cache.keep("trial 3"); }, fails_with(PERDURE_ERROR_NOT_FOUND, "discarded"));
  EXPECT_THAT([&] { cache.put(Model("base")); }, fails_with(PERDURE_ERROR_EXISTS));
  cache.close();

  Checkpointer versions{"models"};
  versions.select(best.version);
  EXPECT_EQ(versions.read<float>("weights"), weights);
}

TEST_F(Models, ComeFromAGpuAndGoBackToOne) {
  ModelCache cache{"models", options};
  const gpu::Buffer weights({1, 2, 3});
  cache.put(Model("one").add("weights", weights.data(), {{3}}));
  weights.set({0, 0, 0});
  cache.get("one").read("weights", weights.data(), 12);
  EXPECT_THAT(weights.get(), testing::ElementsAre(1, 2, 3));
}

TEST_F(Models, RefuseBadNamesAndTheSeriesOfACheckpoint) {
  EXPECT_THAT([] { Model(""); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT));
  EXPECT_THAT([] { Model("a\nb"); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT));
  EXPECT_EQ(perdure_models_keep(nullptr, "one"), PERDURE_ERROR_INVALID_ARGUMENT);
  save(1, "step", 7);
  EXPECT_THAT([&] { ModelCache("run", options); },
              fails_with(PERDURE_ERROR_MISMATCH, "is a checkpoint"));
}

}  // namespace
}  // namespace perdure::test
