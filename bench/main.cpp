#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "base/log.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "launcher.hpp"
#include "libraries.hpp"
#include "native_job.hpp"
#include "stepping_job.hpp"

namespace perdure::bench {
namespace {

constexpr int could_not_do_it = 2;
constexpr std::uint64_t quick_size = 64 * mib;
constexpr std::uint64_t least_size = 128 * kib;

struct Arguments {
  std::string size;
  std::string folder = ".";
  std::string memory_folder = "/dev/shm";
  std::string peer;
  std::string timeout = "10min";
  std::vector<std::string> only;
  int rounds = 0;
  bool quick = false;
  bool json = false;
};

void describe_options(CLI::App& app, Arguments& arguments) {
  std::vector<std::string> names;
  std::string cases = "Cases:";
  for (const Case& each : all_cases()) {
    names.emplace_back(each.name);
    cases += fmt::format("\n  {:<13}{}", each.name, each.summary);
  }
  app.footer(cases);
  app.add_option("--size", arguments.size, "Of one checkpoint (default: 1GiB)")->type_name("SIZE");
  app.add_option("--dir", arguments.folder, "Where to write; it is cleaned up (default: here)")
      ->type_name("DIR");
  app.add_option("--scratch", arguments.memory_folder, "Shared memory (default: /dev/shm)")
      ->type_name("DIR");
  app.add_option("--peer", arguments.peer, "Also measure the VeloC that is installed there")
      ->type_name("PREFIX");
  app.add_option("--only", arguments.only, "Run these cases alone")
      ->type_name("CASE")
      ->delimiter(',')
      ->check(CLI::IsMember(names).description(""));
  app.add_option("--rounds", arguments.rounds, "Launches of each library in a case (default: 3)")
      ->type_name("N")
      ->check(CLI::Range(1, 1000).description(""));
  app.add_flag("--quick", arguments.quick, "Fewer checkpoints; by default one round of 64MiB");
  app.add_option("--timeout", arguments.timeout, "Give up on a silent job (default: 10min)")
      ->type_name("TIME");
  app.add_flag("--json", arguments.json, "Print JSON, with every sample");
}

Result<std::string> real_path(const std::string& path) {
  std::error_code error;
  std::string resolved = std::filesystem::canonical(path, error);
  if (error) return system_failure("use", path, error.value());
  return resolved;
}

Result<Plan> make_plan(const Arguments& arguments) {
  Plan plan = arguments.quick ? Plan{.size = quick_size, .rounds = 1, .quick = true} : Plan{};
  if (arguments.rounds > 0) plan.rounds = arguments.rounds;
  if (!arguments.size.empty()) {
    const Result<std::uint64_t> size = parse_size(arguments.size);
    if (!size.ok()) return size.error().within("--size");
    plan.size = *size;
  }
  if (plan.size < least_size || plan.size > 1024 * gib) {
    return make_error(ErrorKind::invalid_argument, "--size must lie between {} and 1 TiB",
                      format_size(least_size));
  }
  const Result<Duration> timeout = parse_duration(arguments.timeout);
  if (!timeout.ok()) return timeout.error().within("--timeout");
  plan.timeout = *timeout;
  PERDURE_ASSIGN(plan.folder, real_path(arguments.folder));
  PERDURE_ASSIGN(plan.memory_folder, real_path(arguments.memory_folder));
  if (!arguments.peer.empty()) {
    PERDURE_ASSIGN(plan.peer, real_path(arguments.peer));
    PERDURE_TRY(check_peer(plan));
  }
  return plan;
}

/// A case that fails doesn't stop the others. A missed target is a result, not a failure.
Status run(const Arguments& arguments) {
  PERDURE_ASSIGN(const Plan plan, make_plan(arguments));
  isolate_environment();
  catch_interrupts();
  if (!arguments.json) print_heading(plan);

  Status outcome;
  std::vector<Section> sections;
  for (const Case& each : all_cases()) {
    if (!arguments.only.empty() && std::ranges::count(arguments.only, each.name) == 0) continue;
    Section& section = sections.emplace_back(Section{std::string(each.name)});
    const Status status = without_exceptions([&] { return each.run(plan, section); });
    if (is_interrupted()) return Error{ErrorKind::io, "interrupted"};
    if (!status.ok()) {
      section.failed = true;
      section.notes.push_back("Failed: " + status.error().message);
      outcome.also(make_error(ErrorKind::io, "the case {} failed", each.name));
    }
    if (!arguments.json) print_table(section);
  }
  if (arguments.json) print_json(plan, sections);
  return outcome;
}

}  // namespace
}  // namespace perdure::bench

int main(int argc, char** argv) {
  using namespace perdure::bench;
  if (argc == 3 && argv[1] == job_flag) return run_native_job(argv[2]);
  if (argc == 2 && argv[1] == stepping_flag) return run_stepping_job();
  CLI::App app("Measures checkpoint and restart speed against this machine's limits.",
               "perdure bench");
  Arguments arguments;
  describe_options(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    perdure::log_error(fmt::format("{}; see `perdure bench --help`", error.what()));
    return could_not_do_it;
  }
  const perdure::Status status = perdure::without_exceptions([&] { return run(arguments); });
  if (status.ok()) return 0;
  perdure::log_error(status.error().message);
  return could_not_do_it;
}
