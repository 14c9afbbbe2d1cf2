#include "storage/store/find_shard.hpp"

#include "storage/store/handmade_store.hpp"

namespace perdure {
namespace {

using NotedPacks = HandmadeStore;

TEST_F(NotedPacks, ReplaceThoseOfEarlierRestores) {
  const ShardId earlier{series, put_version(Role::persistent, write_of(1, 3)), 1};
  const ShardId later{series, write_of(2, 3), 1};
  const ShardFileName pair{0, ShardFile::pack, {1}};
  const ShardFileName all{0, ShardFile::pack, {1, 2}};
  store.note_pack(earlier, pair);
  store.note_pack(later, all);
  EXPECT_EQ(store.noted_pack(later), all);
  EXPECT_EQ(store.noted_pack(earlier), std::nullopt);
  EXPECT_EQ(store.noted_pack({series, later.write, 2}), std::nullopt);
  EXPECT_EQ(must(find_shard(store, Role::persistent, earlier)), ShardFileName{1});
}

}  // namespace
}  // namespace perdure
