#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>
#include <numeric>

#include "actions.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "compare/report.hpp"
#include "output/page_file.hpp"
#include "output/phrases.hpp"

namespace perdure::cli::comparing {
namespace {

constexpr std::string_view versus = "vs";
/// Of a length whose two ends are in whole seconds, as in older Darshan logs.
constexpr double rounding_deviation = 0.41;

constexpr Parameter runs_argument{
    "RUNS", Arity::repeated,
    "Two or more recordings or traces; or baseline runs, the word vs, and others"};
constexpr Parameter noise_option{"--noise", Arity::optional,
                                 "The least that like runs deviate in length (default: 3%)",
                                 "PERCENT"};
constexpr Parameter store_option{"--store", Arity::repeated,
                                 "Compare results too; once for each run, in their order", "STORE"};
constexpr Parameter atol_option{"--atol", Arity::optional,
                                "Absolute tolerance for results, as in diff", "X"};
constexpr Parameter rtol_option{"--rtol", Arity::optional, "Relative tolerance", "X"};
constexpr Parameter html_option{"--html", Arity::optional, "Also draw timelines and spreads",
                                "FILE"};

struct Request {
  std::vector<std::string> paths;
  std::optional<Sides> sides;
  AssumedNoise assumed;
  std::vector<std::string> stores;
  std::optional<PageFile> page;
};

Status take_runs(Request& request, std::vector<std::string> words) {
  const auto divider = std::ranges::find(words, versus);
  const auto before = static_cast<std::size_t>(divider - words.begin());
  const std::size_t dividers = std::erase(words, versus);
  if (dividers > 1 || (dividers == 1 && (before == 0 || before == words.size()))) {
    return Error{ErrorKind::invalid_argument,
                 "write vs once, with the baseline runs before it and the others after it; a run "
                 "of that name is ./vs"};
  }
  if (words.size() < 2) {
    return Error{ErrorKind::invalid_argument,
                 "name two or more runs to compare; `perdure profile show` summarises one"};
  }
  if (dividers == 1) {
    Sides& sides = request.sides.emplace(Sides{Group(before), Group(words.size() - before)});
    std::iota(sides.baseline.begin(), sides.baseline.end(), 0);
    std::iota(sides.others.begin(), sides.others.end(), before);
  }
  request.paths = std::move(words);
  return {};
}

Result<double> share_in(std::string_view given) {
  const std::string_view text = trimmed(given);
  double percent = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  if (error == std::errc{} && trimmed(text.substr(stop - text.data())) == "%" && percent >= 0 &&
      percent <= 100) {
    return percent / 100;
  }
  return make_error(ErrorKind::invalid_argument,
                    "--noise takes from 0% to 100%, with the sign, not {}", in_quotes(given));
}

Result<Request> request_in(const Arguments& arguments) {
  Request request{.stores = arguments.all(store_option)};
  PERDURE_TRY(take_runs(request, arguments.all(runs_argument)));
  if (arguments.has(noise_option)) {
    PERDURE_ASSIGN(request.assumed.share, share_in(arguments.text(noise_option)));
  }
  const bool wants_results =
      !request.stores.empty() || arguments.has(atol_option) || arguments.has(rtol_option);
  if (wants_results && request.stores.size() != request.paths.size()) {
    return make_error(ErrorKind::invalid_argument,
                      "to compare results, give --store once for each run: {}, but {}",
                      counted(request.paths.size(), "run"),
                      counted(request.stores.size(), "store"));
  }
  if (arguments.has(html_option)) {
    PERDURE_ASSIGN(request.page, PageFile::at(arguments.text(html_option)));
  }
  return request;
}

Result<Run> open_run(const std::string& path) {
  PERDURE_ASSIGN(Profile opened, Profile::open(path));
  const auto profile = std::make_shared<Profile>(std::move(opened));
  Run run{.name = path};
  PERDURE_ASSIGN(run.summary, profile->summary());
  run.each_event = [profile](TraceId process, const auto& visit) {
    return profile->each_event(process, visit);
  };
  run.samples = [profile](TraceId process) { return profile->samples(process); };
  for (const std::string& warning : run.summary.warnings) warn(path + ": " + warning);
  return run;
}

std::vector<std::string> diff_arguments(const Arguments& arguments, const Request& request,
                                        const Variation& found) {
  std::vector<std::string> words;
  for (const Parameter& option : {atol_option, rtol_option}) {
    if (!arguments.has(option)) continue;
    words.push_back(fmt::format("{}={}", option.name, arguments.text(option)));
  }
  words.insert(words.end(),
               {"--", request.stores[found.baseline_run], request.stores[found.other_run]});
  return words;
}

Result<Exit> run_compare(const Arguments& arguments) {
  PERDURE_ASSIGN(const Request request, request_in(arguments));
  Report report{.assumed = request.assumed};
  for (const std::string& path : request.paths) {
    PERDURE_ASSIGN(Run run, open_run(path));
    if (sees_only_io(run) && length_of(run) == std::round(length_of(run))) {
      report.assumed.seconds = rounding_deviation;
    }
    report.runs.push_back(std::move(run));
  }
  PERDURE_ASSIGN(report.found, explain_variation(report.runs, request.sides, report.assumed));
  if (!request.stores.empty()) {
    auto series = compare_stores(report, diff_arguments(arguments, request, report.found));
    if (!series.ok()) return series.error().within("cannot compare the stores");
    report.series = *std::move(series);
  }
  (arguments.has(json_flag) ? print_as_json : print_as_text)(report);
  if (request.page) {
    PERDURE_ASSIGN(const std::string page, as_page(report));
    PERDURE_TRY(request.page->write(page));
  }
  return report.found.shift.is_real ? Exit::negative : Exit::success;
}

}  // namespace
}  // namespace perdure::cli::comparing

namespace perdure::cli {

Verb compare_action() {
  namespace own = comparing;
  return {"compare",
          "Explain why runs took different times, and find where they part",
          {own::runs_argument, own::html_option, json_flag, own::noise_option, own::store_option,
           own::atol_option, own::rtol_option},
          own::run_compare};
}

}  // namespace perdure::cli
