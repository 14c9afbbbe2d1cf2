#include "memory/far/report.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "base/environment.hpp"
#include "base/file_system.hpp"
#include "base/log.hpp"
#include "memory/far/per_process.hpp"

namespace perdure::far {
namespace {

struct DueReports {
  std::mutex mutex;
  std::map<Region*, std::string> paths;
};

/// A region's name needs no escapes.
std::string report_line(const std::string& name, const Statistics& statistics) {
  const perdure_far_statistics& counts = statistics.counts;
  std::string line = fmt::format(R"({{"name": "{}", "pid": {})", name, ::getpid());
  for (const CountField& field : count_fields) {
    line += fmt::format(R"(, "{}": {})", field.name, counts.*field.member);
  }
  return line + fmt::format(
                    R"(, "stalled_seconds": {:.6f}, "lifetime_seconds": {:.6f}, "refaults": [{}]}})"
                    "\n",
                    counts.stalled_seconds, counts.lifetime_seconds,
                    fmt::join(statistics.refaults, ", "));
}

/// In one write, so that the lines of several processes don't mix.
void append_report(Region& region, const std::string& path) noexcept {
  const Status outcome = without_exceptions([&]() -> Status {
    PERDURE_ASSIGN(const Statistics statistics, region.statistics());
    return status_of(real_file_system().append(path, report_line(region.name(), statistics)));
  });
  if (!outcome.ok()) warn(outcome.error().within("cannot report a far region").message);
}

void report_open_regions() {
  auto& due = per_process<DueReports>();
  const std::lock_guard lock(due.mutex);
  for (const auto& [region, path] : due.paths) append_report(*region, path);
  due.paths.clear();
}

}  // namespace

void expect_report(Region& region) {
  auto& due = per_process<DueReports>();
  const std::string path = environment_value(report_variable);
  if (path.empty()) return;
  [[maybe_unused]] static const int at_exit = std::atexit(report_open_regions);
  // The program may change its working directory.
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  const std::lock_guard lock(due.mutex);
  due.paths[&region] = error ? path : absolute;
}

void report_now(Region& region) noexcept {
  auto& due = per_process<DueReports>();
  const std::lock_guard lock(due.mutex);
  if (const auto entry = due.paths.extract(&region)) append_report(region, entry.mapped());
}

}  // namespace perdure::far
