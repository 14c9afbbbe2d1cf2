#pragma once

#include <functional>

#include "checkpoint/client/stamps.hpp"
#include "training/redo/redo_medium.hpp"
#include "training/tables/dense.hpp"
#include "training/tables/engine.hpp"

namespace perdure::tables {

struct Options {
  RedoOptions redo;
  std::uint32_t dense_lag = 0;
  bool corrects_sums = false;
};

Result<Duration> patience_of(double seconds);

/// Sets some of a table's rows, which arrive as zeros. They are asked for in order.
using RowSource =
    std::function<Status(const TableShape& table, RowId first, std::size_t count, float* rows)>;

/// From one that gives only the values, without Adagrad's sums.
RowSource rows_from_values(RowSource values);

/// What a group is made of, if there is none yet.
struct Seed {
  Layout layout;   ///< Empty if there must be one.
  RowSource rows;  ///< Optional.
  Progress progress;
  bool must_be_new = false;
};

/// Bags as PyTorch describes them.
struct GivenBags {
  Ids ids;
  std::optional<Ids> offsets;  ///< Where each bag starts. Without, each id is a bag.
  const float* weights = nullptr;
  bool is_mean = false;

  std::size_t count() const { return offsets ? offsets->size() : ids.size(); }
};

/// Tables that commit together. perdure/table.h has the contracts. One thread uses it at a time.
class Group {
 public:
  static Result<std::unique_ptr<Group>> open(const std::string& location, const Seed& seed,
                                             const Options& options);
  /// The same with an engine that has been opened for `seed`.
  static Result<std::unique_ptr<Group>> adopt(std::string location, std::unique_ptr<Engine> engine,
                                              const Seed& seed, const Options& options);
  /// Waits for the committed batches, and logs a failure. In the child of a fork, it does nothing.
  ~Group();
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  const Layout& layout() const { return engine_->layout(); }
  const Progress& progress() const { return engine_->progress(); }
  Result<std::size_t> find(std::string_view name) const;
  Result<Statistics> statistics();

  Status prepare(std::size_t table, std::uint64_t batch, const GivenBags& given);
  Status lookup(std::size_t table, Ids given, float* values);
  Status pool(std::size_t table, const GivenBags& given, float* pooled);
  Status scan(std::size_t table, RowId first, std::size_t count, float* rows);

  // These add to the open batch, unless they fail.
  Status assign(std::size_t table, Ids ids, const float* values);
  Status descend(std::size_t table, const GivenBags& given, const float* gradients,
                 Descent descent);
  Status add_dense(const RegionInfo& info, const std::byte* bytes, device::Stream stream = {});

  bool is_dense_due() const;
  /// Without a cursor, the last stays. The open batch is dropped if this fails.
  Status commit(std::uint64_t batch, std::optional<std::string> cursor);
  void abort();
  Result<Level> wait();
  /// Does what `wait` does. Afterwards only the destructor may be called.
  Status close();

  /// The stamps of a table's values, or of its Adagrad sums, as one region of a snapshot.
  std::shared_ptr<const Stamps> stamps(std::size_t table, bool of_sums);

 private:
  Group(std::string location, std::unique_ptr<Engine> engine, const Options& options);
  Status check_usable() const;
  Status stage(std::size_t table, TableChange change);
  Status commit_staged(std::uint64_t batch, std::string cursor);
  void restamp();
  Status located(std::string_view action, const Status& outcome) const;

  const std::string location_;
  const Options options_;
  const int process_;
  std::unique_ptr<Engine> engine_;
  const std::uint64_t opened_at_;
  Change change_;
  DenseWriter dense_;
  std::vector<Stamps> stamps_;  ///< Two for each table, from the first snapshot on.
};

}  // namespace perdure::tables
