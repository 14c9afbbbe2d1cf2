#pragma once

// What the actions of `perdure advise` share.

#include "memory/advisor/forecast.hpp"
#include "memory/advisor/notebook.hpp"
#include "memory/advisor/stopwatch.hpp"
#include "output/json.hpp"
#include "verb.hpp"

namespace perdure::cli {

inline constexpr Parameter advice_folder{"FOLDER", Arity::required,
                                         "Where the runs and the model are kept"};
inline constexpr Parameter advice_workload{"WORKLOAD", Arity::required, "The workload's name"};
inline constexpr Parameter advice_shares{"--local", Arity::repeated,
                                         "As in 0.25 or grid=0.25,*=1; may be repeated", "SHARES"};
inline constexpr Parameter advice_latency{"--latency", Arity::optional,
                                          "What the link adds, as in 50us", "TIME"};
inline constexpr Parameter advice_bandwidth{"--bandwidth", Arity::optional,
                                            "Of the link, as in 1GB/s", "RATE"};
inline constexpr Parameter advice_load{"--load", Arity::optional,
                                       "Others' traffic on it, as in 200MB/s or 20%", "RATE"};
inline constexpr Parameter advice_pool{"--pool", Arity::optional,
                                       "A real pool, whose link is measured now", "URL"};
inline constexpr Parameter advice_repeat{"--repeat", Arity::optional,
                                         "Take the median of exactly so many runs", "N"};
inline constexpr Parameter advice_timeout{"--timeout", Arity::optional, "Of one run (default: 1h)",
                                          "TIME"};
inline constexpr Parameter advice_confidence{
    "--confidence", Arity::optional, "How often a bound should hold (default: 95%)", "SHARE"};

Result<double> confidence_given(const Arguments& arguments);
Result<advisor::Notebook> open_notebook(const Arguments& arguments, bool creates = false);
Result<advisor::Link> link_given(const Arguments& arguments);
/// One for each --local, of which there must be some.
Result<std::vector<advisor::Shares>> shares_given(const Arguments& arguments,
                                                  const advisor::Workload& workload);

/// Calls `action`, which runs workloads. None of them outlives it, even if it is interrupted.
Result<Exit> with_patience(const Arguments& arguments,
                           const std::function<Result<Exit>(const advisor::Patience&)>& action);

/// "1.15x"
std::string format_slowdown(double slowdown);
Json::Object link_json(const advisor::Link& link);
Json::Object shares_json(const advisor::Workload& workload, const advisor::Shares& shares);
Json::Object timed_run_json(const advisor::Run& run);

}  // namespace perdure::cli
