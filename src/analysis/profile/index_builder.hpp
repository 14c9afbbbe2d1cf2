#pragma once

#include <limits>
#include <string>
#include <vector>

#include "analysis/events/numbering.hpp"
#include "analysis/events/sink.hpp"
#include "analysis/profile/event_sorter.hpp"
#include "storage/database/database.hpp"

namespace perdure {

/// Fills an empty index. Its memory grows with the number of names, but not of events.
class IndexBuilder final : public TraceSink {
 public:
  /// `index` must outlive it.
  static Result<std::unique_ptr<IndexBuilder>> start(Database& index, std::unique_ptr<File> spill);

  TraceId add_process(const TracedProcess& process) override;
  void describe(TraceId id, const TracedProcess& process) override;
  TraceId operation(Layer layer, Effect effect, std::string_view name) override;
  TraceId file(std::string_view path) override;
  TraceId site(std::string_view place) override;
  void rename_file(TraceId id, std::string_view path) override;
  Status add(const TraceEvent& event) override;
  Status add(const UsageSample& sample) override;
  void describe(const RunFacts& facts) override { facts_ = facts; }
  void warn(std::string_view message) override;

  /// Once the reader has ended.
  Status finish();

 private:
  struct Extent {
    std::int64_t first_ns = std::numeric_limits<std::int64_t>::max();
    std::int64_t last_ns = std::numeric_limits<std::int64_t>::min();

    bool empty() const { return first_ns > last_ns; }
    void cover(std::int64_t start_ns, std::int64_t end_ns);
  };

  IndexBuilder(Database& index, std::unique_ptr<File> spill, Statement insert_sample);

  bool admit(const TraceEvent& event);
  void settle_facts();
  Status write_events();
  Status write_names();
  Status write_run();

  Database& index_;
  EventSorter sorter_;
  Statement insert_sample_;

  RunFacts facts_;
  std::vector<TracedProcess> processes_;
  std::vector<std::int64_t> events_of_{0};  ///< Of no process, and then of each.
  Numbering operation_numbers_;
  std::vector<Operation> operations_;
  NumberedNames paths_;
  std::vector<TraceId> path_of_file_;  ///< Itself, unless it was renamed.
  std::vector<TraceId> used_paths_;    ///< By the id that the index gives them.
  NumberedNames sites_;
  std::vector<std::string> warnings_;
  std::int64_t warnings_dropped_ = 0;

  Extent timeline_;
  Extent totals_;
  std::int64_t events_ = 0;
  std::int64_t impossible_ = 0;
  std::int64_t all_calls_ = 0;
  std::int64_t all_bytes_ = 0;
  std::int64_t all_busy_ns_ = 0;
};

}  // namespace perdure
