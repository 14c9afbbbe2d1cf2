#include <perdure/table.hpp>

#include "store_fixture.hpp"

namespace perdure::test {
namespace {

using testing::ElementsAre;
using RowIds = std::vector<std::int64_t>;

class Tables : public StoreTest {
 protected:
  const std::string place = staging + "/emb";
};

TEST_F(Tables, AnUpdateCommitsUnlessItThrows) {
  const RowIds ids{7, 2};
  {
    Table table{place, 10, 2};
    table.prepare(1, ids);
    table.update(
        1, ids,
        [](std::vector<float>& rows) {
          rows = {1, 2, 3, 4};
        },
        "second file");
    const auto fail = [](std::vector<float>& rows) {
      rows[0] = 9;
      throw std::logic_error("mine");
    };
    EXPECT_THROW(table.update(2, ids, fail), std::logic_error);
    EXPECT_THAT([&] { table.update(2, ids, [](std::vector<float>& rows) { rows.pop_back(); }); },
                fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "needs 4 values here, and not 3"));
    EXPECT_THAT([&] { table.update(3, ids, fail); },
                fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "batch 3 can't follow batch 1"));
    EXPECT_THAT([&] { Table(place, 10, 2); }, fails_with(PERDURE_ERROR_BUSY, "another writer"));
    EXPECT_EQ(table.wait(), Level::staged);
  }
  EXPECT_THAT([&] { Table(place, 10, 3); }, fails_with(PERDURE_ERROR_MISMATCH, "10 x 2"));
  Table table{place, 10, 2};
  EXPECT_EQ(table.batch(), 1);
  EXPECT_EQ(table.cursor(), "second file");
  EXPECT_THAT(table.lookup(RowIds{2, 7, 0}), ElementsAre(3, 4, 1, 2, 0, 0));
  table.close();
  EXPECT_THAT([&] { table.lookup(ids); }, fails_with(PERDURE_ERROR_WRONG_STATE, "closed"));
}

TEST_F(Tables, AGroupCommitsItsTablesAndDenseWeightsTogether) {
  TableOptions options;
  options.dense_lag = 1;
  options.initial = [](const std::string& table, std::int64_t first, std::size_t count,
                       float* values) {
    for (std::size_t row = 0; row < count; ++row) values[row] = table == "user" ? first + row : 0;
  };
  std::vector<float> bias{0, 0};
  Checkpointer snapshots{"emb"};
  {
    TableGroup group{place, {{"user", 5, 1}, {"item", 3, 1}}, options};
    Table user{group, "user"};
    Table item{group, "item"};
    EXPECT_FALSE(group.protect("bias", bias));
    const RowIds ids{1, 3, 4};
    const RowIds offsets{0, 2};
    EXPECT_THAT(user.pool({ids, offsets, Pooling::mean}), ElementsAre(2, 4));
    EXPECT_THAT(user.pool({ids, offsets, std::vector<float>{10, 1, 2}}), ElementsAre(13, 8));
    for (const int batch : {1, 2}) {
      group.update(batch, [&] {
        user.descend({ids, offsets}, std::vector<float>{1, 2}, Sgd{0.5F});
        item.update(batch, RowIds{0}, [](std::vector<float>& rows) { rows[0] += 1; });
        bias[0] += 1;
      });
    }
    group.snapshot(snapshots);
    EXPECT_THAT([&] { group.update(3, [&] { group.commit(3); }); },
                fails_with(PERDURE_ERROR_WRONG_STATE, "by itself"));
    EXPECT_THAT(
        [&] {
          group.update(3, [&] {
            group.update(
                3, [] {}, "lost");
          });
        },
        fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "outer update"));
  }
  for (TableGroup group : {TableGroup(place), TableGroup::restore("memory:", snapshots)}) {
    EXPECT_EQ(group.batch(), 2);
    EXPECT_EQ(group.dense_batch(), 1);
    EXPECT_THAT(Table(group, "user").lookup(RowIds{1, 4}), ElementsAre(0, 2));
    EXPECT_THAT(Table(group, "item").lookup(RowIds{0}), ElementsAre(2));
    EXPECT_THAT([&] { group.commit(3); }, fails_with(PERDURE_ERROR_WRONG_STATE, "would be lost"));
    double other = 0;
    EXPECT_THAT([&] { group.protect("bias", other); },
                fails_with(PERDURE_ERROR_MISMATCH, "float32[2]"));
    EXPECT_TRUE(group.protect("bias", bias));
    EXPECT_THAT(bias, ElementsAre(1, 0));
    group.include_dense();
    group.commit(3);
    bias[1] = 7;
    EXPECT_THAT([&] { group.commit(9); }, fails_with(PERDURE_ERROR_INVALID_ARGUMENT, "follow"));
    EXPECT_THAT(bias, ElementsAre(1, 0));
    EXPECT_THAT([&] { Table(group, "items"); },
                fails_with(PERDURE_ERROR_NOT_FOUND, "nearest is item"));
  }
}

TEST_F(Tables, NullsAndUnknownKindsAreRefusedInC) {
  Table table{"memory:", 4, 1};
  perdure_table_group* const group = table.group().handle();
  perdure_table_group* other = group;
  const std::int64_t id = 0;
  float value = 0;
  perdure_table_bags bags = PERDURE_TABLE_BAGS_INIT;
  bags.ids = &id;
  bags.id_count = 1;
  perdure_table_optimizer optimizer = PERDURE_TABLE_OPTIMIZER_INIT;
  optimizer.kind = 9;
  for (const perdure_status status : {
           perdure_table_group_open(nullptr, nullptr, 0, nullptr, &other),
           perdure_table_lookup(nullptr, "table", &id, 1, &value),
           perdure_table_lookup(group, nullptr, &id, 1, &value),
           perdure_table_lookup(group, "table", nullptr, 1, &value),
           perdure_table_pool(group, "table", &bags, nullptr),
           perdure_table_descend(group, "table", &bags, &value, &optimizer),
           perdure_table_prepare(group, "table", -1, &bags),
           perdure_table_group_commit(group, 1, nullptr, 1),
           perdure_table_group_get_state(group, nullptr),
       }) {
    EXPECT_EQ(status, PERDURE_ERROR_INVALID_ARGUMENT);
  }
  EXPECT_EQ(other, nullptr);
}

}  // namespace
}  // namespace perdure::test
