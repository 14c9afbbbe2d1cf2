#pragma once

// Tables that commit together, in C++17. Include table.hpp; table.h has the contracts.

#include <perdure/table.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <perdure/checkpointer.hpp>
#include <perdure/detail/calls.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perdure {
inline namespace v1 {

struct TableShape {
  std::string name;
  Extent rows;
  Extent dim;
};

/// As perdure_table_options.
struct TableOptions {
  std::uint32_t dense_lag = 0;
  bool correct_sums = false;
  std::uint64_t cache_bytes = 0;
  std::uint64_t log_bytes = 0;
  std::uint32_t max_lag = 8;
  bool repair = false;
  std::chrono::duration<double> timeout = std::chrono::minutes(10);
  std::function<void(const std::string& table, std::int64_t first, std::size_t count,
                     float* values)>
      initial;
};

using TableStatistics = perdure_table_statistics;

/// A handle, whose copies and tables keep the group open. The last to go waits for the committed
/// batches and logs a failure: call close.
class TableGroup {
 public:
  /// Without `tables`, it must exist.
  explicit TableGroup(const std::string& location, const std::vector<TableShape>& tables = {},
                      const TableOptions& options = {}) {
    std::vector<perdure_table_shape> shapes;
    shapes.reserve(tables.size());
    for (const TableShape& table : tables) {
      shapes.push_back({detail::whole_name(table.name), table.rows.value, table.dim.value});
    }
    open(options, [&](auto... rest) {
      return perdure_table_group_open(detail::whole_name(location), shapes.data(), shapes.size(),
                                      rest...);
    });
  }

  static TableGroup restore(const std::string& location, Checkpointer& snapshots,
                            std::int64_t version = PERDURE_NEWEST,
                            const TableOptions& options = {}) {
    TableGroup group;
    group.open(options, [&](auto... rest) {
      return perdure_table_group_restore(detail::whole_name(location), snapshots.handle(), version,
                                         rest...);
    });
    return group;
  }

  std::vector<TableShape> tables() const {
    const perdure_table_state now = state();
    std::vector<TableShape> shapes;
    for (const auto* one = now.tables; one != now.tables + now.table_count; ++one) {
      shapes.push_back({one->name, one->rows, one->dim});
    }
    return shapes;
  }

  std::int64_t batch() const { return state().batch; }
  std::string cursor() const {
    const perdure_table_state now = state();
    return {static_cast<const char*>(now.cursor), now.cursor_size};
  }
  Found dense_batch() const {
    const std::int64_t number = state().dense_batch;
    return number < 0 ? Found() : number;
  }

  /// Has dense weights commit with the tables: a scalar, an array or a contiguous container, which
  /// must outlive the commits. If the group has some of that name, they are first copied into it,
  /// and it returns true.
  template <class Object>
  bool protect(const std::string& name, Object& object) {
    const auto call = [name, &object](auto function, perdure_table_group* group) {
      return detail::with_memory<false>(
          object, nullptr, Distribution::per_rank,
          [&](void* data, std::size_t size, const perdure_layout& layout) {
            return function(group, detail::whole_name(name), data, size, &layout);
          });
    };
    const perdure_status read = call(perdure_table_group_read_dense, handle());
    if (read != PERDURE_ERROR_NOT_FOUND) detail::check_status(read);
    shared_->dense[name] = [call](perdure_table_group* group, bool restores) {
      return restores ? call(perdure_table_group_read_dense, group)
                      : call(perdure_table_group_add_dense, group);
    };
    return read == PERDURE_OK;
  }

  /// Has the next commit take the dense weights, whatever `dense_lag` allows.
  void include_dense() { shared_->includes_dense = true; }

  /// Without a cursor, the last stays. If it fails, it aborts.
  void commit(std::int64_t batch, std::string_view cursor = {}) {
    if (shared_->is_updating) throw Error(PERDURE_ERROR_WRONG_STATE, "update commits by itself");
    try {
      if (state().dense_is_due != 0 || shared_->includes_dense) add_dense();
      detail::check_status(
          perdure_table_group_commit(handle(), batch, cursor.data(), cursor.size()));
    } catch (...) {
      abort();
      throw;
    }
    shared_->includes_dense = false;
  }

  /// Drops the open batch. If the last committed one has dense weights, the objects that are
  /// protected go back to those.
  void abort() {
    detail::check_status(perdure_table_group_abort(handle()));
    if (dense_batch() != batch()) return;
    for (const auto& named : shared_->dense) {
      const perdure_status read = named.second(handle(), /*restores=*/true);
      if (read != PERDURE_ERROR_NOT_FOUND) detail::check_status(read);
    }
  }

  /// Calls `change`, and commits all that it has done to the tables. If it throws, it aborts.
  template <class Change>
  void update(std::int64_t batch, const Change& change, std::string_view cursor = {}) {
    if (batch != this->batch() + 1) {
      throw Error(PERDURE_ERROR_INVALID_ARGUMENT, "batch " + std::to_string(batch) +
                                                      " can't follow batch " +
                                                      std::to_string(this->batch()));
    }
    if (shared_->is_updating && cursor.data() != nullptr) {
      throw Error(PERDURE_ERROR_INVALID_ARGUMENT,
                  "give the cursor to the outer update, which commits");
    }
    const bool is_nested = std::exchange(shared_->is_updating, true);
    try {
      change();
    } catch (...) {
      shared_->is_updating = is_nested;
      if (!is_nested && shared_->handle) abort();
      throw;
    }
    shared_->is_updating = is_nested;
    if (!is_nested) commit(batch, cursor);
  }

  Level wait() {
    perdure_level level = PERDURE_LEVEL_NONE;
    detail::check_status(perdure_table_group_wait(handle(), &level));
    return static_cast<Level>(level);
  }

  Taken snapshot(Checkpointer& snapshots) {
    const perdure_status status = perdure_table_group_snapshot(handle(), snapshots.handle());
    detail::check_status(status);
    return status == PERDURE_EARLIER_FAILURE ? Taken{perdure_last_error()} : Taken{};
  }

  TableStatistics statistics() const {
    TableStatistics counts = PERDURE_TABLE_STATISTICS_INIT;
    detail::check_status(perdure_table_group_get_statistics(handle(), &counts));
    return counts;
  }

  /// It is closed even if this throws, and closing again does nothing.
  void close() {
    if (shared_->handle) detail::check_status(perdure_table_group_close(shared_->handle.release()));
  }

  /// For calls to the C API, other than those that free it.
  perdure_table_group* handle() const {
    if (shared_ && shared_->handle) return shared_->handle.get();
    throw Error(PERDURE_ERROR_WRONG_STATE, "the tables have been closed");
  }

 private:
  struct Shared {
    std::unique_ptr<perdure_table_group, detail::Closer<perdure_table_group_release>> handle;
    std::map<std::string, std::function<perdure_status(perdure_table_group*, bool restores)>> dense;
    bool includes_dense = false;
    bool is_updating = false;
  };

  TableGroup() = default;

  template <class Open>
  void open(const TableOptions& options, const Open& call) {
    struct Context {
      const TableOptions& options;
      detail::Relay relay;
    } context{options, {}};
    perdure_table_options given = PERDURE_TABLE_OPTIONS_INIT;
    given.dense_lag = options.dense_lag;
    given.correct_sums = options.correct_sums ? 1 : 0;
    given.cache_bytes = options.cache_bytes;
    given.log_bytes = options.log_bytes;
    given.max_lag = options.max_lag;
    given.repair = options.repair ? 1 : 0;
    given.timeout = options.timeout.count();
    given.context = &context;
    if (options.initial) {
      given.initial = [](void* held, const char* table, std::int64_t first, std::size_t count,
                         float* values) {
        Context& own = *static_cast<Context*>(held);
        return own.relay.run([&] { own.options.initial(table, first, count, values); });
      };
    }
    perdure_table_group* opened = nullptr;
    const perdure_status status = call(&given, &opened);
    shared_->handle.reset(opened);
    context.relay.rethrow();
    detail::check_status(status);
  }

  perdure_table_state state() const {
    perdure_table_state now = PERDURE_TABLE_STATE_INIT;
    detail::check_status(perdure_table_group_get_state(handle(), &now));
    return now;
  }

  void add_dense() {
    for (std::size_t index = 0, count = state().dense_count; index < count; ++index) {
      perdure_stored stored = PERDURE_STORED_INIT;
      detail::check_status(perdure_table_group_dense_at(handle(), index, &stored));
      if (shared_->dense.count(stored.name) != 0) continue;
      throw Error(PERDURE_ERROR_WRONG_STATE, std::string("the dense weights \"") + stored.name +
                                                 "\" would be lost; protect them before a commit");
    }
    for (const auto& named : shared_->dense)
      detail::check_status(named.second(handle(), /*restores=*/false));
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace v1
}  // namespace perdure
