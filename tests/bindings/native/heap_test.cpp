#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <perdure/heap.hpp>

namespace {

class Heaps : public testing::Test {
 protected:
  void SetUp() override {
    const auto ignore = [](void*, const perdure_memory_class*) -> perdure_status { return 0; };
    if (perdure_memory_classes(ignore, nullptr) == PERDURE_ERROR_UNSUPPORTED) {
      GTEST_SKIP() << perdure_last_error();
    }
  }
};

TEST_F(Heaps, ContainersStayWhereTheyAreThroughAMigration) {
  perdure::Heap heap{"cxl99, local"};
  EXPECT_EQ(heap.memory_class(), "local");
  std::pmr::vector<int> large(1 << 19, &heap);
  std::iota(large.begin(), large.end(), 0);
  std::pmr::map<int, std::pmr::string> small{&heap};
  for (int key = 0; key < 1000; ++key) small[key].assign(key, 'x');

  const std::string farthest = perdure::memory_classes().back().name;
  heap.migrate(farthest);
  EXPECT_EQ(heap.memory_class(), farthest);
  EXPECT_EQ(large.back(), (1 << 19) - 1);
  EXPECT_EQ(std::string_view(small[999]), std::string(999, 'x'));
  EXPECT_GE(heap.residence().placed_bytes, large.size() * sizeof(int));
}

TEST_F(Heaps, RefuseBadArguments) {
  perdure_heap* handle = nullptr;
  EXPECT_EQ(perdure_heap_open("cxl99", 0, &handle), PERDURE_ERROR_NOT_FOUND);
  EXPECT_EQ(perdure_heap_open("local", 2, &handle), PERDURE_ERROR_UNSUPPORTED);
  EXPECT_EQ(perdure_heap_open(nullptr, 0, &handle), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(perdure_heap_class(nullptr), nullptr);

  perdure::Heap heap{"local", PERDURE_HEAP_STRICT};
  void* block = nullptr;
  EXPECT_EQ(perdure_heap_allocate(heap.handle(), 8, 24, &block), PERDURE_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(perdure_heap_allocate(heap.handle(), SIZE_MAX, 0, &block), PERDURE_ERROR_NO_SPACE);
  EXPECT_THROW((void)heap.allocate(std::size_t{1} << 60), std::bad_alloc);
  EXPECT_THROW(heap.migrate("fast"), perdure::Error);
}

}  // namespace
