#pragma once

// What is read from a complete index.

#include "analysis/profile/index_format.hpp"
#include "analysis/profile/profile.hpp"

namespace perdure {

Result<std::vector<std::string>> read_warnings(Database& index);
Result<RunSummary> read_summary(Database& index);
Result<std::vector<UsageSample>> read_samples(Database& index, TraceId process);

/// The blocks of those processes that have an event that starts by `until_ns`, and one that ends
/// no sooner than `since_ns`.
struct BlockChoice {
  std::int64_t first_process = no_id;
  std::int64_t last_process = INT64_MAX;
  std::int64_t since_ns = INT64_MIN;
  std::int64_t until_ns = INT64_MAX;
};
Result<StoredRows<EventColumn::count>> read_events(Database& index, const BlockChoice& choice);

/// Adds the views `events` and `totals`, and forbids changes. `index` must not move after this.
Status prepare_for_sql(Database& index);
Result<Answer> answer_sql(Database& index, std::string_view sql, std::size_t most_rows);

Result<Answer> answer_window(Database& index, std::int64_t from_ns, std::int64_t to_ns);

}  // namespace perdure
