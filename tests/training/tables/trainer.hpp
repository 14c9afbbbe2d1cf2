#pragma once

// A small training whose every batch depends on all before it, through rows, sums and dense
// weights.

#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "support/sandbox.hpp"
#include "training/rows/volatile_medium.hpp"
#include "training/tables/group.hpp"
#include "training/tables/local_engine.hpp"

namespace perdure::tables {

using ::testing::HasSubstr;

template <class T>
T sure(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

inline Seed training_seed() {
  const auto values = [](const TableShape& table, RowId first, std::size_t count, float* rows) {
    for (std::size_t at = 0; at < count * table.dim && table.name == "users"; ++at) {
      rows[at] = static_cast<float>((static_cast<std::size_t>(first) * table.dim + at) % 97) / 97;
    }
    return Status{};
  };
  return {sure(make_layout({{"users", 700, 19}, {"items", 60, 4}})), rows_from_values(values)};
}

inline Result<std::unique_ptr<Group>> group_on(Result<std::unique_ptr<Medium>> medium,
                                               const Options& options = {}) {
  PERDURE_TRY(medium);
  return Group::adopt("test", make_local_engine(*std::move(medium), options.redo.threaded),
                      training_seed(), options);
}

inline std::unique_ptr<Group> volatile_group(Options options = {}) {
  options.redo.threaded = false;
  return sure(group_on(make_volatile_medium(training_seed().layout), options));
}

inline constexpr std::array<RowId, 5> bag_offsets{0, 3, 3, 4, 11};

inline std::vector<RowId> ids_of_batch(std::uint64_t batch) {
  std::minstd_rand dice(static_cast<std::uint32_t>(batch));
  std::vector<RowId> ids(16);
  for (RowId& id : ids) id = static_cast<RowId>(dice() % (dice() % 2 == 0 ? 9 : 700));
  return ids;
}

inline Status train_batch(Group& group, bool prepares = true) {
  const std::uint64_t batch = group.progress().batch + 1;
  if (prepares) PERDURE_TRY(group.prepare(0, batch + 1, {ids_of_batch(batch + 1), bag_offsets}));
  const std::vector<RowId> ids = ids_of_batch(batch);
  std::vector<float> sums(bag_offsets.size() * 19);
  PERDURE_TRY(group.pool(0, {ids, bag_offsets}, sums.data()));
  PERDURE_TRY(group.descend(0, {ids, bag_offsets}, sums.data(), {0.1F, true, 1e-8F}));

  const std::array items{static_cast<RowId>(batch % 59), RowId{59}};
  std::array<float, 8> values{};
  PERDURE_TRY(group.lookup(1, items, values.data()));
  for (std::size_t at = 0; at < values.size(); ++at) values[at] += sums[at];
  PERDURE_TRY(group.assign(1, items, values.data()));

  if (group.is_dense_due()) {
    const RegionInfo info{"bias", RegionKind::array, ElementType::float32, 4, {1 + batch % 8}};
    PERDURE_TRY(group.add_dense(info, std::as_bytes(std::span(values)).data()));
  }
  return group.commit(batch, fmt::format("after {}", batch));
}

inline Status train_to(Group& group, std::uint64_t batch) {
  while (group.progress().batch < batch) PERDURE_TRY(train_batch(group));
  return {};
}

/// All that a group holds, as a short text; or why that can't be read.
inline std::string image_of(Group& group) {
  Encoder all;
  encode(all, group.progress(), /*with_dense=*/true);
  for (std::size_t table = 0; table < group.layout().size(); ++table) {
    const TableShape& shape = group.layout()[table];
    std::vector<float> rows(shape.rows * shape.row_floats());
    const Status read = group.scan(table, 0, shape.rows, rows.data());
    if (!read.ok()) return read.error().message;
    all.raw(std::as_bytes(std::span(rows)));
  }
  return fmt::format("batch {}: {:016x}", group.progress().batch, hash_bytes(all.bytes()).low);
}

/// After that batch of an undisturbed run, which prepares nothing.
inline const std::string& expected_image(std::uint64_t batch) {
  static const std::unique_ptr<Group> group = volatile_group();
  static std::vector<std::string> images{image_of(*group)};
  while (images.size() <= batch) {
    EXPECT_OK(train_batch(*group, /*prepares=*/false));
    images.push_back(image_of(*group));
  }
  return images[batch];
}

}  // namespace perdure::tables
