#include "output/removal_report.hpp"

#include <algorithm>
#include <array>

#include "base/units.hpp"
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

void RemovalReport::add(const RemovalPlan& plan, const std::vector<WriteId>& removed) {
  for (const WriteId& write : plan.doomed) {
    if (!std::ranges::binary_search(removed, write)) {
      add_kept(plan.series, write, "held", "it was pinned or held just now");
      continue;
    }
    removed_.emplace_back(write_fields(plan.series, write));
    if (as_json_) continue;
    fmt::print("{} {}\n", dry_run_ ? "would remove" : "removed", label(plan.series, write));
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
    print_json({{"dry_run", dry_run_}, {"removed", removed_}, {"kept", kept_}});
  } else if (removed_.empty()) {
    fmt::print("nothing to remove\n");
  }
}

}  // namespace perdure::cli
