#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/ini.hpp"
#include "memory/advisor/forecast.hpp"
#include "memory/advisor/pricing.hpp"

namespace perdure::advisor {

/// A link as a user states it. What is left empty is measured on the pool, if there is one.
struct LinkWords {
  std::string pool;
  std::string latency;
  std::string bandwidth;
  std::string load;
};

/// `measured` with whatever `words` state in its place.
Result<Link> stated_link(const LinkWords& words, Link measured = {});

struct PlanEntry {
  std::string workload;
  double limit = default_limit;
  std::size_t line = 0;
};

/// What `perdure advise place` is asked.
struct Plan {
  std::vector<PlanEntry> entries;
  LinkWords link;
  std::optional<Market> market;
};

/// Errors start with `path`, and the line if one is at fault.
Result<Plan> parse_plan(const std::vector<IniEntry>& lines, const std::string& path);

}  // namespace perdure::advisor
