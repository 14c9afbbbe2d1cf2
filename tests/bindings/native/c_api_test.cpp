// What only a caller of the C functions can do, or get wrong.

#include <thread>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr perdure_status invalid = PERDURE_ERROR_INVALID_ARGUMENT;

class CApi : public StoreTest {
 protected:
  void SetUp() override { ASSERT_EQ(perdure_open("run", nullptr, &run), PERDURE_OK); }
  void TearDown() override { perdure_release(run); }

  perdure_checkpointer* run = nullptr;
  int step = 0;
};

/// A resizable two-dimensional array.
struct Matrix {
  std::array<std::uint64_t, 2> shape{};
  std::vector<float> cells;
  bool ignores_resize = false;
  int releases = 0;

  perdure_locator locator() {
    perdure_locator callbacks = PERDURE_LOCATOR_INIT;
    callbacks.context = this;
    callbacks.locate = [](void* context, void** data, size_t* size,
                          perdure_layout* layout) -> perdure_status {
      auto& self = *static_cast<Matrix*>(context);
      *data = self.cells.data();
      *size = self.cells.size() * sizeof(float);
      layout->type = PERDURE_FLOAT32;
      layout->dimensions = 2;
      layout->shape = self.shape.data();
      return PERDURE_OK;
    };
    callbacks.resize = [](void* context, const perdure_stored* stored) -> perdure_status {
      auto& self = *static_cast<Matrix*>(context);
      if (self.ignores_resize) return PERDURE_OK;
      self.shape = {stored->shape[0], stored->shape[1]};
      self.cells.resize(self.shape[0] * self.shape[1]);
      return PERDURE_OK;
    };
    callbacks.release = [](void* context) { ++static_cast<Matrix*>(context)->releases; };
    return callbacks;
  }
};

perdure_serializer serializer_with(perdure_status (*save)(void*, perdure_sink*)) {
  perdure_serializer serializer = PERDURE_SERIALIZER_INIT;
  serializer.save = save;
  serializer.load = [](void*, const void*, size_t) -> perdure_status { return PERDURE_OK; };
  return serializer;
}

TEST(CVersion, IsTheProjects) { EXPECT_STREQ(perdure_version(), EXPECTED_VERSION); }

TEST_F(CApi, ArraysPlainBytesAndEmptyRegionsComeBack) {
  std::array<double, 2> pair{1, 2};
  step = 3;
  ASSERT_EQ(perdure_protect_array(run, "pair", pair.data(), PERDURE_FLOAT64, 2), PERDURE_OK);
  ASSERT_EQ(perdure_protect(run, "step", &step, sizeof step, nullptr), PERDURE_OK);
  ASSERT_EQ(perdure_protect(run, "empty", nullptr, 0, nullptr), PERDURE_OK);
  std::int64_t version = -1;
  EXPECT_EQ(perdure_restore(run, PERDURE_NEWEST, &version), PERDURE_NO_CHECKPOINT);
  EXPECT_EQ(version, -1);
  ASSERT_EQ(perdure_checkpoint(run, 8), PERDURE_OK);
  ASSERT_EQ(perdure_wait(run, nullptr), PERDURE_OK);

  pair = {};
  step = 0;
  EXPECT_EQ(perdure_restore(run, PERDURE_NEWEST, &version), PERDURE_OK);
  EXPECT_EQ(version, 8);
  EXPECT_EQ(step, 3);
  EXPECT_THAT(pair, ElementsAre(1, 2));
  EXPECT_EQ(perdure_close(std::exchange(run, nullptr)), PERDURE_OK);
}

TEST_F(CApi, ANullCheckpointerIsAnError) {
  perdure_stored stored = PERDURE_STORED_INIT;
  size_t count = 0;
  const std::vector statuses{perdure_protect(nullptr, "a", &step, 4, nullptr),
                             perdure_protect_array(nullptr, "a", &step, PERDURE_INT32, 1),
                             perdure_protect_located(nullptr, "a", nullptr),
                             perdure_protect_serialized(nullptr, "a", nullptr),
                             perdure_unprotect(nullptr, "a"),
                             perdure_checkpoint(nullptr, 1),
                             perdure_begin(nullptr, 1),
                             perdure_add(nullptr, "a"),
                             perdure_add_all(nullptr),
                             perdure_add_buffer(nullptr, "a", &step, 4, nullptr),
                             perdure_commit(nullptr),
                             perdure_abort(nullptr),
                             perdure_start(nullptr, 1),
                             perdure_fence(nullptr),
                             perdure_due(nullptr, &step),
                             perdure_wait(nullptr, nullptr),
                             perdure_restore(nullptr, 1, nullptr),
                             perdure_restore_only(nullptr, 1, nullptr, 0, nullptr),
                             perdure_select(nullptr, 1, nullptr),
                             perdure_stored_count(nullptr, &count),
                             perdure_stored_at(nullptr, 0, &stored),
                             perdure_stored_find(nullptr, "a", &stored),
                             perdure_read(nullptr, "a", &step, 4),
                             perdure_close(nullptr)};
  EXPECT_THAT(statuses, Each(invalid));
  EXPECT_STREQ(perdure_last_error(), "the checkpointer is null");
}

TEST_F(CApi, OtherNullAndOutOfRangeArgumentsAreErrors) {
  ASSERT_EQ(perdure_protect(run, "step", &step, 4, nullptr), PERDURE_OK);
  ASSERT_EQ(perdure_checkpoint(run, 1), PERDURE_OK);
  ASSERT_EQ(perdure_select(run, 1, nullptr), PERDURE_OK);
  perdure_checkpointer* other = run;
  perdure_stored stored = PERDURE_STORED_INIT;
  const perdure_layout shapeless{sizeof(perdure_layout), PERDURE_INT32, 1};
  const perdure_group without_callbacks = PERDURE_GROUP_INIT;
  const std::vector statuses{perdure_open(nullptr, nullptr, &other),
                             perdure_open("run", nullptr, nullptr),
                             perdure_open_group("run", nullptr, nullptr, &other),
                             perdure_open_group("run", &without_callbacks, nullptr, &other),
                             perdure_options_create(nullptr),
                             perdure_options_set(nullptr, "mode", "sync"),
                             perdure_options_set_file(nullptr, "run.ini"),
                             perdure_options_set_owner(nullptr, 1),
                             perdure_protect(run, nullptr, &step, 4, nullptr),
                             perdure_protect(run, "a", nullptr, 4, nullptr),
                             perdure_protect(run, "a", &step, 4, &shapeless),
                             perdure_protect_array(run, "a", &step, 256 + PERDURE_INT32, 1),
                             perdure_protect_located(run, "a", nullptr),
                             perdure_unprotect(run, nullptr),
                             perdure_write(nullptr, "a", 1),
                             perdure_due(run, nullptr),
                             perdure_restore_only(run, 1, nullptr, 1, nullptr),
                             perdure_stored_count(run, nullptr),
                             perdure_stored_at(run, 1, &stored),
                             perdure_stored_find(run, "step", nullptr),
                             perdure_read(run, "step", nullptr, 4)};
  EXPECT_THAT(statuses, Each(invalid));
  EXPECT_EQ(other, nullptr);
}

TEST_F(CApi, TheLastErrorIsPerThreadAndSurvivesSuccess) {
  ASSERT_EQ(perdure_unprotect(run, "absent"), PERDURE_ERROR_NOT_FOUND);
  std::jthread([] { EXPECT_STREQ(perdure_last_error(), ""); }).join();
  ASSERT_EQ(perdure_fence(run), PERDURE_OK);
  EXPECT_THAT(perdure_last_error(), HasSubstr("absent"));
}

TEST_F(CApi, AStructFromANewerHeaderWorksUntilANewFieldIsUsed) {
  struct {
    perdure_layout known = PERDURE_LAYOUT_INIT;
    std::uint64_t added = 0;
  } newer;
  newer.known.type = PERDURE_INT32;
  newer.known.struct_size = sizeof newer;
  EXPECT_EQ(perdure_protect(run, "step", &step, 4, &newer.known), PERDURE_OK);
  newer.added = 1;
  EXPECT_EQ(perdure_protect(run, "step", &step, 4, &newer.known), PERDURE_ERROR_UNSUPPORTED);
  newer.known.struct_size = 0;
  EXPECT_EQ(perdure_protect(run, "step", &step, 4, &newer.known), invalid);
  EXPECT_THAT(perdure_last_error(), HasSubstr("_INIT"));
}

TEST_F(CApi, ALocatedArrayIsResizedInAllDimensionsAndCheckedAfterwards) {
  Matrix matrix{{2, 1}, {1, 2}};
  const perdure_locator locator = matrix.locator();
  ASSERT_EQ(perdure_protect_located(run, "matrix", &locator), PERDURE_OK);
  ASSERT_EQ(perdure_checkpoint(run, 1), PERDURE_OK);

  matrix = {{1, 1}, {9}, /*ignores_resize=*/true};
  EXPECT_EQ(perdure_restore(run, 1, nullptr), PERDURE_ERROR_MISMATCH);
  EXPECT_THAT(matrix.cells, ElementsAre(9));
  matrix.ignores_resize = false;
  EXPECT_EQ(perdure_restore(run, 1, nullptr), PERDURE_OK);
  EXPECT_THAT(matrix.shape, ElementsAre(2, 1));
  EXPECT_THAT(matrix.cells, ElementsAre(1, 2));
  EXPECT_EQ(perdure_unprotect(run, "matrix"), PERDURE_OK);
}

TEST_F(CApi, AContextIsReleasedOnceForEachTimeItIsHandedOver) {
  Matrix matrix;
  const perdure_locator locator = matrix.locator();
  EXPECT_EQ(perdure_protect_located(nullptr, "matrix", &locator), invalid);
  EXPECT_EQ(perdure_protect_located(run, "", &locator), invalid);
  EXPECT_EQ(matrix.releases, 2);
  EXPECT_EQ(perdure_protect_located(run, "matrix", &locator), PERDURE_OK);
  EXPECT_EQ(perdure_protect_located(run, "matrix", &locator), PERDURE_OK);
  EXPECT_EQ(matrix.releases, 3);
  perdure_release(std::exchange(run, nullptr));
  EXPECT_EQ(matrix.releases, 4);
}

TEST_F(CApi, ACallbacksStatusAndMessageArePassedOn) {
  auto serializer = serializer_with(
      [](void*, perdure_sink*) { return perdure_fail(PERDURE_ERROR_BUSY, "the mesh is locked"); });
  ASSERT_EQ(perdure_protect_serialized(run, "mesh", &serializer), PERDURE_OK);
  EXPECT_EQ(perdure_checkpoint(run, 1), PERDURE_ERROR_BUSY);
  EXPECT_STREQ(perdure_last_error(), "cannot save region \"mesh\": the mesh is locked");

  serializer = serializer_with([](void*, perdure_sink*) { return 1; });
  ASSERT_EQ(perdure_protect_serialized(run, "mesh", &serializer), PERDURE_OK);
  EXPECT_EQ(perdure_checkpoint(run, 2), PERDURE_ERROR_OTHER);
  EXPECT_STREQ(perdure_last_error(), "cannot save region \"mesh\": its callback returned 1");
}

TEST_F(CApi, AFailedWriteFailsTheCheckpointEvenIfTheSerializerIgnoresIt) {
  const auto serializer = serializer_with([](void*, perdure_sink* sink) -> perdure_status {
    perdure_write(sink, nullptr, 1);
    return PERDURE_OK;
  });
  ASSERT_EQ(perdure_protect_serialized(run, "mesh", &serializer), PERDURE_OK);
  EXPECT_LT(perdure_checkpoint(run, 1), 0);
  EXPECT_EQ(perdure_select(run, PERDURE_NEWEST, nullptr), PERDURE_NO_CHECKPOINT);
}

}  // namespace
}  // namespace perdure::test
