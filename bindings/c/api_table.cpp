// The C functions of embedding tables.

#include <perdure/table.h>

#include "base/text.hpp"
#include "c/checkpointer.hpp"
#include "c/layout.hpp"
#include "device/scan.hpp"
#include "training/tables/snapshot.hpp"

using namespace perdure;

struct perdure_table_group {
  explicit perdure_table_group(std::unique_ptr<tables::Group> opened) : group(std::move(opened)) {
    for (const tables::TableShape& table : group->layout()) {
      shapes.push_back({table.name.c_str(), table.rows, table.dim});
    }
  }

  Result<const std::vector<tables::DenseArray>*> dense() {
    if (parsed != group->progress().dense) {
      PERDURE_ASSIGN(arrays, tables::parse_dense(group->progress().dense));
      parsed = group->progress().dense;
    }
    return &arrays;
  }

  std::unique_ptr<tables::Group> group;
  std::vector<perdure_table_shape> shapes;
  std::shared_ptr<const Bytes> parsed;
  std::vector<tables::DenseArray> arrays;
};

namespace {

Result<tables::Options> table_options_of(const perdure_table_options* given) {
  if (given == nullptr) return tables::Options{};
  PERDURE_TRY(check_struct(given, "the perdure_table_options"));
  PERDURE_ASSIGN(const Duration patience, tables::patience_of(given->timeout));
  return tables::Options{
      {given->cache_bytes, given->log_bytes, given->max_lag, given->repair != 0, patience},
      given->dense_lag,
      given->correct_sums != 0};
}

Status require_items(const void* items, std::size_t count, std::string_view what) {
  return count == 0 ? Status{} : require(items, what);
}

Result<tables::GivenBags> given_bags(const perdure_table_bags* bags) {
  PERDURE_TRY(check_struct(bags, "the perdure_table_bags"));
  PERDURE_TRY(require_items(bags->ids, bags->id_count, "the list of ids"));
  PERDURE_TRY(require_items(bags->offsets, bags->offset_count, "the list of offsets"));
  if (bags->pooling != PERDURE_TABLE_POOLING_SUM && bags->pooling != PERDURE_TABLE_POOLING_MEAN) {
    return make_error(ErrorKind::invalid_argument, "{} is no kind of pooling", bags->pooling);
  }
  tables::GivenBags given{{bags->ids, bags->id_count},
                          std::nullopt,
                          bags->weights,
                          bags->pooling == PERDURE_TABLE_POOLING_MEAN};
  if (bags->offsets != nullptr) given.offsets = {bags->offsets, bags->offset_count};
  return given;
}

template <class Body>
perdure_status with_group(perdure_table_group* handle, const Body& body) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(handle, "the group of tables"));
    return body(*handle->group);
  });
}

template <class Body>
perdure_status with_table(perdure_table_group* handle, const char* name, const Body& body) {
  return with_group(handle, [&](tables::Group& group) -> Status {
    PERDURE_TRY(require(name, "the table's name"));
    PERDURE_ASSIGN(const std::size_t table, group.find(name));
    return body(group, table);
  });
}

template <class Struct>
Status check_result(const Struct* given, std::string_view what) {
  PERDURE_TRY(require(given, what));
  return check_struct_size(given->struct_size, sizeof(Struct), what);
}

Status check_opening(const char* location, perdure_table_group** group) {
  PERDURE_TRY(require(static_cast<void*>(group), "the place for the group"));
  return require(location, "the tables' location");
}

Result<std::uint64_t> batch_number(std::int64_t batch) {
  if (batch >= 0) return static_cast<std::uint64_t>(batch);
  return make_error(ErrorKind::invalid_argument, "batch {} is negative", batch);
}

}  // namespace

perdure_status perdure_table_group_open(const char* location, const perdure_table_shape* tables,
                                        size_t count, const perdure_table_options* options,
                                        perdure_table_group** group) {
  if (group != nullptr) *group = nullptr;
  return guard([&]() -> Status {
    PERDURE_TRY(check_opening(location, group));
    PERDURE_TRY(require_items(tables, count, "the list of tables"));
    PERDURE_ASSIGN(const tables::Options known, table_options_of(options));
    tables::Seed seed;
    for (const perdure_table_shape& shape : std::span(tables, count)) {
      PERDURE_TRY(require(shape.name, "a table's name"));
      seed.layout.push_back({shape.name, shape.rows, shape.dim});
    }
    if (options != nullptr && options->initial != nullptr) {
      seed.rows = tables::rows_from_values([&](const tables::TableShape& table, tables::RowId first,
                                               std::size_t rows, float* values) -> Status {
        const perdure_status status =
            options->initial(options->context, table.name.c_str(), first, rows, values);
        return status >= 0 ? Status{} : callback_failure(status, "initialise", table.name);
      });
    }
    PERDURE_ASSIGN(auto opened, tables::Group::open(location, seed, known));
    *group = new perdure_table_group(std::move(opened));
    return {};
  });
}

perdure_status perdure_table_group_close(perdure_table_group* group) {
  const perdure_status status = with_group(group, [](tables::Group& open) { return open.close(); });
  perdure_table_group_release(group);
  return status;
}

void perdure_table_group_release(perdure_table_group* group) { delete group; }

perdure_status perdure_table_group_get_state(perdure_table_group* group,
                                             perdure_table_state* state) {
  return with_group(group, [&](const tables::Group& open) -> Status {
    PERDURE_TRY(check_result(state, "the perdure_table_state"));
    PERDURE_ASSIGN(const auto* const dense, group->dense());
    const tables::Progress& progress = open.progress();
    *state = {state->struct_size,
              group->shapes.data(),
              group->shapes.size(),
              static_cast<std::int64_t>(progress.batch),
              progress.cursor.data(),
              progress.cursor.size(),
              progress.dense ? static_cast<std::int64_t>(progress.dense_batch) : -1,
              dense->size(),
              open.is_dense_due() ? 1 : 0};
    return {};
  });
}

perdure_status perdure_table_prepare(perdure_table_group* group, const char* table, int64_t batch,
                                     const perdure_table_bags* bags) {
  return with_table(group, table, [&](tables::Group& open, std::size_t index) -> Status {
    PERDURE_ASSIGN(const std::uint64_t number, batch_number(batch));
    PERDURE_ASSIGN(const tables::GivenBags given, given_bags(bags));
    return open.prepare(index, number, given);
  });
}

perdure_status perdure_table_lookup(perdure_table_group* group, const char* table,
                                    const int64_t* ids, size_t count, float* values) {
  return with_table(group, table, [&](tables::Group& open, std::size_t index) -> Status {
    PERDURE_TRY(require_items(ids, count, "the list of ids"));
    PERDURE_TRY(require_items(values, count, "the place for the rows"));
    return open.lookup(index, {ids, count}, values);
  });
}

perdure_status perdure_table_pool(perdure_table_group* group, const char* table,
                                  const perdure_table_bags* bags, float* pooled) {
  return with_table(group, table, [&](tables::Group& open, std::size_t index) -> Status {
    PERDURE_ASSIGN(const tables::GivenBags given, given_bags(bags));
    PERDURE_TRY(require_items(pooled, given.count(), "the place for the pooled rows"));
    return open.pool(index, given, pooled);
  });
}

perdure_status perdure_table_group_read_dense(perdure_table_group* group, const char* name,
                                              void* data, size_t size,
                                              const perdure_layout* layout) {
  return with_group(group, [&](tables::Group&) -> Status {
    PERDURE_ASSIGN(const auto wanted, describe_buffer(name, data, size, layout));
    PERDURE_ASSIGN(const auto* const dense, group->dense());
    for (const auto& [info, bytes] : *dense) {
      if (info.name != name) continue;
      if (info.has_same_elements(*wanted) && info.shape == wanted->shape) {
        return device::write(static_cast<std::byte*>(data), bytes);
      }
      return make_error(ErrorKind::mismatch, "the dense weights {} are {}, and not {}",
                        in_quotes(name), describe_shape(info), describe_shape(*wanted));
    }
    return make_error(ErrorKind::not_found, "there are no dense weights {}", in_quotes(name));
  });
}

perdure_status perdure_table_group_dense_at(perdure_table_group* group, size_t index,
                                            perdure_stored* stored) {
  return with_group(group, [&](tables::Group&) -> Status {
    PERDURE_ASSIGN(const auto* const dense, group->dense());
    if (index < dense->size()) return describe_into(stored, (*dense)[index].info);
    return make_error(ErrorKind::invalid_argument,
                      "there are {} dense arrays, so none is number {}", dense->size(), index);
  });
}

perdure_status perdure_table_assign(perdure_table_group* group, const char* table,
                                    const int64_t* ids, size_t count, const float* values) {
  return with_table(group, table, [&](tables::Group& open, std::size_t index) -> Status {
    PERDURE_TRY(require_items(ids, count, "the list of ids"));
    PERDURE_TRY(require_items(values, count, "the list of values"));
    return open.assign(index, {ids, count}, values);
  });
}

perdure_status perdure_table_descend(perdure_table_group* group, const char* table,
                                     const perdure_table_bags* bags, const float* gradients,
                                     const perdure_table_optimizer* optimizer) {
  return with_table(group, table, [&](tables::Group& open, std::size_t index) -> Status {
    PERDURE_ASSIGN(const tables::GivenBags given, given_bags(bags));
    PERDURE_TRY(require_items(gradients, given.count(), "the list of gradients"));
    PERDURE_TRY(check_struct(optimizer, "the perdure_table_optimizer"));
    const bool is_adagrad = optimizer->kind == PERDURE_TABLE_OPTIMIZER_ROWWISE_ADAGRAD;
    if (!is_adagrad && optimizer->kind != PERDURE_TABLE_OPTIMIZER_SGD) {
      return make_error(ErrorKind::invalid_argument, "{} is no kind of optimizer", optimizer->kind);
    }
    return open.descend(index, given, gradients,
                        {optimizer->rate, is_adagrad, is_adagrad ? optimizer->epsilon : 0});
  });
}

perdure_status perdure_table_group_add_dense(perdure_table_group* group, const char* name,
                                             const void* data, size_t size,
                                             const perdure_layout* layout) {
  return with_group(group, [&](tables::Group& open) -> Status {
    PERDURE_ASSIGN(const auto info, describe_buffer(name, data, size, layout));
    return open.add_dense(*info, static_cast<const std::byte*>(data));
  });
}

perdure_status perdure_table_group_commit(perdure_table_group* group, int64_t batch,
                                          const void* cursor, size_t cursor_size) {
  return with_group(group, [&](tables::Group& open) -> Status {
    Status valid = status_of(batch_number(batch));
    valid.also(require_items(cursor, cursor_size, "the cursor"));
    if (!valid.ok()) open.abort();
    PERDURE_TRY(valid);
    std::optional<std::string> text;
    if (cursor != nullptr) text.emplace(static_cast<const char*>(cursor), cursor_size);
    return open.commit(static_cast<std::uint64_t>(batch), std::move(text));
  });
}

perdure_status perdure_table_group_abort(perdure_table_group* group) {
  return with_group(group, [](tables::Group& open) {
    open.abort();
    return Status{};
  });
}

perdure_status perdure_table_group_wait(perdure_table_group* group, perdure_level* level) {
  return with_group(group, [&](tables::Group& open) -> Status {
    PERDURE_ASSIGN(const Level reached, open.wait());
    if (level != nullptr) *level = static_cast<perdure_level>(reached);
    return {};
  });
}

perdure_status perdure_table_group_snapshot(perdure_table_group* group,
                                            perdure_checkpointer* checkpointer) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Result<perdure_status> {
    PERDURE_TRY(require(group, "the group of tables"));
    series.selection().forget();
    return status_of_taken(tables::take_snapshot(*group->group, series.session(), series.name()));
  });
}

perdure_status perdure_table_group_restore(const char* location, perdure_checkpointer* checkpointer,
                                           int64_t version, const perdure_table_options* options,
                                           perdure_table_group** group) {
  if (group != nullptr) *group = nullptr;
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_TRY(check_opening(location, group));
    PERDURE_ASSIGN(const tables::Options known, table_options_of(options));
    std::optional<std::uint64_t> wanted;
    if (version != PERDURE_NEWEST) {
      PERDURE_ASSIGN(wanted, batch_number(version));
    }
    series.selection().forget();
    PERDURE_ASSIGN(auto opened, tables::restore_snapshot(location, series.session(), series.name(),
                                                         wanted, known));
    *group = new perdure_table_group(std::move(opened));
    return {};
  });
}

perdure_status perdure_table_group_get_statistics(perdure_table_group* group,
                                                  perdure_table_statistics* statistics) {
  return with_group(group, [&](tables::Group& open) -> Status {
    PERDURE_TRY(check_result(statistics, "the perdure_table_statistics"));
    PERDURE_ASSIGN(const tables::Statistics now, open.statistics());
    *statistics = {statistics->struct_size, now.safe_batch,    now.stored_bytes,
                   now.bytes_written,       now.compactions,   now.replayed_bytes,
                   now.replay_seconds,      now.cache_misses,  now.rows_mended,
                   now.bytes_sent,          now.bytes_received};
    return {};
  });
}
