#include "training/rows/volatile_medium.hpp"

#include <numeric>

#include "base/host.hpp"
#include "base/units.hpp"
#include "training/rows/row_cache.hpp"

namespace perdure::tables {
namespace {

class VolatileMedium final : public Medium {
 public:
  explicit VolatileMedium(Layout layout) : layout_(std::move(layout)) {
    for (const TableShape& table : layout_) caches_.emplace_back(table, 1);
  }

  const Layout& layout() const override { return layout_; }
  bool is_new() const override { return is_new_; }

  Status fill(std::size_t table, RowId first, std::size_t count, const float* rows) override {
    if (rows == nullptr) return {};
    std::vector<RowId> ids(count);
    std::iota(ids.begin(), ids.end(), first);
    caches_[table].put(ids, {rows, layout_[table].row_floats()});
    return {};
  }

  Status establish(const Progress& progress) override {
    progress_ = progress;
    is_new_ = false;
    return {};
  }

  const Progress& progress() const override { return progress_; }
  Result<Level> wait() override { return Level::none; }
  Result<Statistics> statistics() override { return Statistics{}; }

  Status read(std::size_t table, Ids ids, float* rows) override {
    caches_[table].get(ids, rows);
    return {};
  }

  Status commit(const Record& batch) override {
    progress_ = *batch.progress();
    for (std::size_t table = 0; table < caches_.size(); ++table) {
      caches_[table].put(batch.ids(table), batch.rows(table));
    }
    return {};
  }

 private:
  const Layout layout_;
  std::vector<RowCache> caches_;
  Progress progress_;
  bool is_new_ = true;
};

}  // namespace

Result<std::unique_ptr<Medium>> make_volatile_medium(Layout layout) {
  if (layout.empty()) return Error{ErrorKind::invalid_argument, "it needs its rows and dimensions"};
  if (const std::uint64_t limit = memory_facts().limit_bytes; total_entry_bytes(layout) > limit) {
    return make_error(ErrorKind::no_space, "{} don't fit into {} of memory; give it a folder",
                      format_size(total_entry_bytes(layout)), format_size(limit));
  }
  return std::make_unique<VolatileMedium>(std::move(layout));
}

}  // namespace perdure::tables
