#include <algorithm>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "compare/diff_reports.hpp"
#include "compare/side.hpp"
#include "output/page_file.hpp"
#include "output/progress_bar.hpp"
#include "system/mpi_ranks.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter side_a{
    "A", Arity::required, "A store, or a file: fingerprints, .npy, .npz, HDF5, safetensors or raw"};
constexpr Parameter side_b{"B", Arity::required, "Another"};
constexpr Parameter choice_in_a{"--in-a", Arity::optional, "The series or versions of A alone",
                                "NAME[@VERSIONS]"};
constexpr Parameter choice_in_b{"--in-b", Arity::optional, "Those of B alone", "NAME[@VERSIONS]"};
constexpr Parameter diff_region{"--region", Arity::repeated,
                                "Only regions that match, with * and ?; may be repeated",
                                "PATTERN"};
constexpr Parameter diff_id{"--id", Arity::repeated,
                            "Match particles by the ids in this region; may be repeated", "REGION"};
constexpr Parameter diff_quick{"--quick", Arity::flag,
                               "Verdicts only; read data only where fingerprints can't decide"};
constexpr Parameter diff_html{"--html", Arity::optional, "Also write the report as a web page",
                              "FILE"};
constexpr Parameter diff_threads{"--threads", Arity::optional,
                                 "For each process (default: its share of the cores, up to 16)",
                                 "N"};
constexpr Parameter diff_mpi{"--mpi", Arity::flag,
                             "Share the work among the ranks that MPI's launcher started"};

/// Each has buffers of its own, and more would only wait for memory or the disk.
constexpr std::size_t most_default_diff_threads = 16;

struct DiffJob {
  Side a;
  Side b;
  analysis::CompareOptions options;
  std::optional<PageFile> page;
};

/// What is chosen for both sides passes over a file that has no versions.
Status choose_versions(DiffJob& job, const Arguments& arguments) {
  for (const auto& [side, own] : {std::pair(&job.a, choice_in_a), {&job.b, choice_in_b}}) {
    const bool takes_common =
        side->has_versions() || (!job.a.has_versions() && !job.b.has_versions());
    if (arguments.has(versions_argument) && takes_common) {
      PERDURE_TRY(side->choose(arguments.text(versions_argument)));
    }
    if (arguments.has(own)) PERDURE_TRY(side->choose(arguments.text(own)));
  }
  return {};
}

/// Relative paths in settings files, or a variable, may lead two names to one store.
void warn_if_one_store(const DiffJob& job) {
  if (job.a.opened && job.b.opened && job.a.argument != job.b.argument &&
      job.a.opened->root() == job.b.opened->root()) {
    warn(fmt::format("{} and {} are the same store, {}", job.a.argument, job.b.argument,
                     job.a.opened->root()));
  }
}

Result<DiffJob> prepare_diff(const Arguments& arguments, const ReadMeter& meter, bool is_reporter,
                             std::size_t cores) {
  DiffJob job{.options = {.quick = arguments.has(diff_quick),
                          .regions = arguments.all(diff_region),
                          .ids = arguments.all(diff_id)}};
  PERDURE_ASSIGN(job.options.tolerance, parse_tolerance(arguments));
  // Not those of a store's setting, which may be meant for other series.
  PERDURE_ASSIGN(const GivenTypes types, parse_types(arguments));
  for (const auto& [name, type] : types.typing.by_region) job.options.typed.insert(name);
  PERDURE_ASSIGN(const auto threads, arguments.number(diff_threads, 1));
  job.options.threads =
      threads ? *threads : std::clamp<std::size_t>(cores, 1, most_default_diff_threads);
  PERDURE_ASSIGN(job.a, open_side(arguments.text(side_a), arguments, meter));
  PERDURE_ASSIGN(job.b, open_side(arguments.text(side_b), arguments, meter));
  PERDURE_TRY(choose_versions(job, arguments));
  warn_if_one_store(job);
  if (is_reporter && arguments.has(diff_html)) {
    PERDURE_ASSIGN(job.page, PageFile::at(arguments.text(diff_html)));
  }
  return job;
}

/// Rank 0 gets the sum.
Result<std::uint64_t> sum_over_ranks(Group& group, std::uint64_t mine) {
  Encoder out;
  out.fixed64(mine);
  PERDURE_ASSIGN(const std::vector<Bytes> all, group.gather(out.bytes()));
  std::uint64_t sum = 0;
  for (const Bytes& each : all) sum += Decoder(each).fixed64();
  return sum;
}

std::string name_of_side(const Arguments& arguments, const Parameter& side, const Parameter& own) {
  return arguments.text(side) + (arguments.has(own) ? ", " + arguments.text(own) : "");
}

/// Every rank gets the same result, and rank 0 reports it.
Result<Exit> diff_in(Group& group, const Arguments& arguments) {
  const bool is_reporter = group.rank() == 0;
  const auto meter = std::make_shared<std::atomic<std::uint64_t>>(0);
  PERDURE_ASSIGN(const Neighbours neighbours, group.neighbours(0));
  // All ranks would warn of the same settings.
  if (!is_reporter) set_log_sink([](std::string_view) {});
  Result<DiffJob> job =
      prepare_diff(arguments, meter, is_reporter, usable_cores() / neighbours.size);
  set_log_sink({});
  PERDURE_TRY(group.agree(status_of(job)));

  ProgressBar progress("comparing");
  if (is_reporter) job->options.on_progress = [&](double done) { progress.show(done); };
  if (group.size() > 1) job->options.group = &group;
  Comparison comparison{.a = name_of_side(arguments, side_a, choice_in_a),
                        .b = name_of_side(arguments, side_b, choice_in_b),
                        .tolerance = job->options.tolerance,
                        .quick = job->options.quick};
  PERDURE_ASSIGN(comparison.findings,
                 compare_histories(*job->a.history, job->a.choice, *job->b.history, job->b.choice,
                                   job->options));
  progress.erase();
  PERDURE_ASSIGN(comparison.bytes_read, sum_over_ranks(group, *meter));

  if (is_reporter) (arguments.has(json_flag) ? print_diff_json : print_diff_text)(comparison);
  PERDURE_TRY(group.agree(job->page ? job->page->write(diff_page(comparison)) : Status{}));
  if (comparison.findings.verdict == analysis::Verdict::undecided) return Exit::undecided;
  return comparison.findings.verdict == analysis::Verdict::same ? Exit::success : Exit::negative;
}

Result<Exit> run_diff(const Arguments& arguments) {
  if (!arguments.has(diff_mpi)) return diff_in(*make_solo_group(), arguments);
  PERDURE_ASSIGN(const auto ranks, MpiRanks::join());
  try {
    // The launcher ends all ranks when one fails, so all is printed before any leaves MPI.
    const Result<Exit> outcome = diff_in(ranks->group(), arguments);
    if (!outcome.ok() && ranks->group().rank() == 0) log_error(outcome.error().message);
    return outcome.value_or(Exit::failure);
  } catch (...) {
    set_log_sink({});
    log_error(fmt::format("rank {}: {}", ranks->group().rank(), error_from_exception().message));
    ranks->abort(static_cast<int>(Exit::failure));
    return Exit::failure;
  }
}

}  // namespace

Verb diff_verb() {
  return {"diff",
          "Find the version and the place at which two runs part",
          {side_a, side_b, versions_argument, atol_option, rtol_option, diff_quick, diff_html,
           json_flag, diff_region, diff_id, dtype_option, choice_in_a, choice_in_b, diff_threads,
           diff_mpi, scratch_option, set_option},
          run_diff};
}

}  // namespace perdure::cli
