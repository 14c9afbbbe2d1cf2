#include "output/removal_report.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "output/phrases.hpp"
#include "storage/store/holds.hpp"
#include "version_arguments.hpp"

namespace perdure::cli {
namespace {

std::string_view reason_name(Protection why) {
  constexpr std::array<std::string_view, 3> names{"pinned", "held", "running"};
  return names.at(static_cast<std::size_t>(why));
}

}  // namespace

std::string explain(const OpenedStore& opened, const Series& series, const WriteId& write,
                    Protection why) {
  if (why == Protection::pinned) {
    return fmt::format("it is pinned; {} releases it",
                       opened.suggest("unpin", label(series, write)));
  }
  return fmt::format("it is held by {} (if that died on another node, its hold lapses within {})",
                     why == Protection::being_read ? "a reader; try again when that has finished"
                                                   : "a running job; try again when that has ended",
                     format_duration(hold_lifetime));
}

void RemovalReport::add(const RemovalPlan& plan, const Deleted& removed) {
  freed_bytes_ += removed.freed_bytes;
  for (const WriteId& write : plan.doomed) {
    if (!std::ranges::binary_search(removed.writes, write)) {
      add_kept(plan.series, write, "held",
               "it was pinned just now, or a reader took hold of it; try again later");
      continue;
    }
    removed_.emplace_back(write_fields(plan.series, write));
    if (as_json_) continue;
    fmt::print("{} {}\n", dry_run_ ? "would remove" : "removed", label(plan.series, write));
  }
  for (const WriteId& write : removed.prints)
    removed_prints_.emplace_back(write_fields(plan.series, write));
  if (!as_json_ && !removed.prints.empty()) {
    fmt::print("{} the fingerprints of {} of {}\n", dry_run_ ? "would remove" : "removed",
               counted(removed.prints.size(), "version"), to_string(plan.series));
  }
  for (const auto& [write, why] : plan.spared) {
    add_kept(plan.series, write, reason_name(why), explain(opened_, plan.series, write, why));
  }
}

void RemovalReport::add_kept(const Series& series, const WriteId& write, std::string_view reason,
                             std::string_view explanation) {
  kept_.emplace_back(write_fields(series, write, {{"reason", reason}}));
  if (as_json_) return;
  fmt::print("{} {}: {}\n", dry_run_ ? "would keep" : "kept", label(series, write), explanation);
}

void RemovalReport::finish() const {
  if (as_json_) {
    print_json({{"dry_run", dry_run_},
                {"removed", removed_},
                {"removed_fingerprints", removed_prints_},
                {"kept", kept_},
                {"freed_bytes", freed_bytes_}});
  } else if (removed_.empty() && freed_bytes_ == 0) {
    fmt::print("nothing to remove\n");
  } else {
    fmt::print("{} {}\n", dry_run_ ? "would free" : "freed", format_size(freed_bytes_));
  }
}

}  // namespace perdure::cli
