#pragma once

// Embedding tables in C++17, a header-only wrapper of table.h, which has the contracts:
//
//     perdure::Table table{"emb", 10'000'000, 64};
//     table.update(table.batch() + 1, ids, [&](std::vector<float>& rows) { ... });
//     table.wait();

#include <optional>
#include <perdure/table_group.hpp>

namespace perdure {
inline namespace v1 {

/// Some items side by side, from a pointer or from any contiguous container, which it doesn't own.
template <class Item>
struct ArrayView {
  ArrayView() = default;
  ArrayView(const Item* start, std::size_t count) : data(start), size(count) {}
  template <class Items, class = std::enable_if_t<std::is_convertible_v<
                             decltype(std::data(std::declval<const Items&>())), const Item*>>>
  ArrayView(const Items& items) : data(std::data(items)), size(std::size(items)) {}

  const Item* data = nullptr;
  std::size_t size = 0;
};

enum class Pooling : perdure_table_pooling {
  sum = PERDURE_TABLE_POOLING_SUM,
  mean = PERDURE_TABLE_POOLING_MEAN
};

/// As perdure_table_bags.
struct Bags {
  Bags(ArrayView<std::int64_t> all_ids, ArrayView<std::int64_t> starts, Pooling how = Pooling::sum)
      : ids(all_ids), offsets(starts), pooling(how) {}
  Bags(ArrayView<std::int64_t> all_ids, ArrayView<std::int64_t> starts, ArrayView<float> of_ids)
      : ids(all_ids), offsets(starts), weights(of_ids) {}
  /// Each id is a bag.
  explicit Bags(ArrayView<std::int64_t> all_ids) : ids(all_ids) {}

  std::size_t count() const { return offsets ? offsets->size : ids.size; }

  ArrayView<std::int64_t> ids;
  std::optional<ArrayView<std::int64_t>> offsets;
  std::optional<ArrayView<float>> weights;
  Pooling pooling = Pooling::sum;
};

struct Sgd {
  float rate = 0.01F;
};

struct RowwiseAdagrad {
  float rate = 0.01F;
  float epsilon = 1e-10F;
};

/// One table of a group. Rows and bags are `dim()` floats each, side by side.
class Table {
 public:
  /// Opens a group that has only this table, whose name is "table".
  Table(const std::string& location, Extent rows, Extent dim, const TableOptions& options = {})
      : Table(TableGroup(location, {{"table", rows, dim}}, options), "table") {}

  Table(TableGroup group, std::string name) : group_(std::move(group)), name_(std::move(name)) {
    detail::check_status(
        perdure_table_lookup(group_.handle(), detail::whole_name(name_), nullptr, 0, nullptr));
    for (const TableShape& table : group_.tables()) {
      if (table.name != name_) continue;
      rows_ = table.rows.value;
      dim_ = static_cast<std::size_t>(table.dim.value);
    }
  }

  TableGroup& group() { return group_; }
  const std::string& name() const { return name_; }
  std::uint64_t rows() const { return rows_; }
  std::size_t dim() const { return dim_; }

  void prepare(std::int64_t batch, ArrayView<std::int64_t> ids) { prepare(batch, Bags(ids)); }
  void prepare(std::int64_t batch, const Bags& bags) {
    const perdure_table_bags given = to_c(bags);
    detail::check_status(perdure_table_prepare(group_.handle(), name_.c_str(), batch, &given));
  }

  void lookup(ArrayView<std::int64_t> ids, float* values) {
    detail::check_status(
        perdure_table_lookup(group_.handle(), name_.c_str(), ids.data, ids.size, values));
  }
  std::vector<float> lookup(ArrayView<std::int64_t> ids) {
    std::vector<float> values(ids.size * dim_);
    lookup(ids, values.data());
    return values;
  }

  void pool(const Bags& bags, float* pooled) {
    const perdure_table_bags given = to_c(bags);
    detail::check_status(perdure_table_pool(group_.handle(), name_.c_str(), &given, pooled));
  }
  std::vector<float> pool(const Bags& bags) {
    std::vector<float> pooled(bags.count() * dim_);
    pool(bags, pooled.data());
    return pooled;
  }

  void assign(ArrayView<std::int64_t> ids, ArrayView<float> values) {
    check_size(values.size, ids.size * dim_, "values");
    detail::check_status(
        perdure_table_assign(group_.handle(), name_.c_str(), ids.data, ids.size, values.data));
  }

  void descend(const Bags& bags, ArrayView<float> gradients, Sgd sgd) {
    descend(bags, gradients, PERDURE_TABLE_OPTIMIZER_SGD, {sgd.rate, 0});
  }
  void descend(const Bags& bags, ArrayView<float> gradients, RowwiseAdagrad adagrad) {
    descend(bags, gradients, PERDURE_TABLE_OPTIMIZER_ROWWISE_ADAGRAD, adagrad);
  }

  /// Calls `change` with a std::vector<float> of the rows of `ids`, which are distinct, and commits
  /// what it leaves there. Inside its group's update, that commits.
  template <class Change>
  void update(std::int64_t batch, ArrayView<std::int64_t> ids, const Change& change,
              std::string_view cursor = {}) {
    const auto change_rows = [&] {
      std::vector<float> values = lookup(ids);
      change(values);
      assign(ids, values);
    };
    group_.update(batch, change_rows, cursor);
  }

  // These are its group's.
  std::int64_t batch() const { return group_.batch(); }
  std::string cursor() const { return group_.cursor(); }
  void commit(std::int64_t batch, std::string_view cursor = {}) { group_.commit(batch, cursor); }
  void abort() { group_.abort(); }
  Level wait() { return group_.wait(); }
  Taken snapshot(Checkpointer& snapshots) { return group_.snapshot(snapshots); }
  void close() { group_.close(); }

 private:
  void check_size(std::size_t given, std::size_t wanted, const char* what) const {
    if (given == wanted) return;
    throw Error(PERDURE_ERROR_INVALID_ARGUMENT, name_ + " needs " + std::to_string(wanted) + " " +
                                                    what + " here, and not " +
                                                    std::to_string(given));
  }

  perdure_table_bags to_c(const Bags& bags) const {
    // An empty container may have no address, which in C means that there are no offsets.
    static constexpr std::int64_t none = 0;
    perdure_table_bags given = PERDURE_TABLE_BAGS_INIT;
    given.ids = bags.ids.data;
    given.id_count = bags.ids.size;
    if (bags.offsets) {
      given.offsets = bags.offsets->size > 0 ? bags.offsets->data : &none;
      given.offset_count = bags.offsets->size;
    }
    if (bags.weights) {
      check_size(bags.weights->size, bags.ids.size, "weights");
      given.weights = bags.weights->data;
    }
    given.pooling = static_cast<perdure_table_pooling>(bags.pooling);
    return given;
  }

  void descend(const Bags& bags, ArrayView<float> gradients, perdure_table_optimizer_kind kind,
               RowwiseAdagrad numbers) {
    check_size(gradients.size, bags.count() * dim_, "gradients");
    const perdure_table_bags given = to_c(bags);
    const perdure_table_optimizer optimizer{sizeof optimizer, kind, numbers.rate, numbers.epsilon};
    detail::check_status(
        perdure_table_descend(group_.handle(), name_.c_str(), &given, gradients.data, &optimizer));
  }

  TableGroup group_;
  std::string name_;
  std::uint64_t rows_ = 0;
  std::size_t dim_ = 0;
};

}  // namespace v1
}  // namespace perdure
