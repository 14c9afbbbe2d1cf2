#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "command_line.hpp"
#include "launcher.hpp"
#include "libraries.hpp"
#include "native_job.hpp"
#include "stepping_job.hpp"

namespace perdure::bench {
namespace {

using cli::Arguments;
using cli::Arity;
using cli::Parameter;

constexpr std::uint32_t most_rounds = 1000;
constexpr std::uint64_t quick_size = 64 * mib;
constexpr std::uint64_t least_size = 128 * kib;

constexpr Parameter size_option{"--size", Arity::optional, "Of one checkpoint (default: 1GiB)",
                                "SIZE"};
constexpr Parameter folder_option{"--dir", Arity::optional,
                                  "Where to write; it is cleaned up (default: here)", "DIR"};
constexpr Parameter scratch_option{"--scratch", Arity::optional,
                                   "Shared memory (default: /dev/shm)", "DIR"};
constexpr Parameter peer_option{"--peer", Arity::optional,
                                "Also measure the VeloC that is installed there", "PREFIX"};
constexpr Parameter only_option{"--only", Arity::repeated, "Run these cases alone", "CASE"};
constexpr Parameter rounds_option{"--rounds", Arity::optional,
                                  "Launches of each library in a case (default: 3)", "N"};
constexpr Parameter quick_flag{"--quick", Arity::flag,
                               "Fewer checkpoints; by default one round of 64MiB"};
constexpr Parameter timeout_option{"--timeout", Arity::optional,
                                   "Give up on a silent job (default: 10min)", "TIME"};
constexpr Parameter samples_flag{"--json", Arity::flag, "Print JSON, with every sample"};

std::string describe_cases() {
  std::string cases = "Cases:";
  for (const Case& each : all_cases())
    cases += fmt::format("\n  {:<13}{}", each.name, each.summary);
  return cases;
}

/// The names that --only gives, or else all.
Result<std::vector<std::string_view>> chosen_cases(const Arguments& arguments) {
  std::vector<std::string_view> names;
  for (const Case& each : all_cases()) names.push_back(each.name);
  if (!arguments.has(only_option)) return names;
  std::vector<std::string_view> chosen;
  for (const std::string& list : arguments.all(only_option)) {
    for (const std::string_view word : split(list, ',')) {
      const auto found = std::ranges::find(names, word);
      if (found == names.end()) {
        return make_error(ErrorKind::invalid_argument,
                          "--only: there is no case {}; the nearest is {}", in_quotes(word),
                          nearest_word(word, names));
      }
      chosen.push_back(*found);
    }
  }
  return chosen;
}

/// `--only a b` means `--only a,b`, and the parser takes one word for each option.
std::vector<std::string> with_cases_joined(const std::vector<std::string>& given) {
  std::vector<std::string> words;
  for (const std::string& word : given) {
    if (words.size() >= 2 && words[words.size() - 2] == only_option.name &&
        !words.back().starts_with('-') && !word.starts_with('-')) {
      words.back() += ',' + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

Result<int> parse_rounds(std::string_view text) {
  const auto rounds = whole_number<std::uint32_t>(text);
  if (rounds && *rounds >= 1 && *rounds <= most_rounds) return static_cast<int>(*rounds);
  return make_error(ErrorKind::invalid_argument, "{} is no whole number from 1 to {}",
                    in_quotes(text), most_rounds);
}

Result<std::string> real_path(const std::string& path) {
  std::error_code error;
  std::string resolved = std::filesystem::canonical(path, error);
  if (error) return system_failure("use", path, error.value());
  return resolved;
}

Result<Plan> make_plan(const Arguments& arguments) {
  Plan plan =
      arguments.has(quick_flag) ? Plan{.size = quick_size, .rounds = 1, .quick = true} : Plan{};
  PERDURE_ASSIGN(plan.rounds, arguments.value(rounds_option, parse_rounds, plan.rounds));
  PERDURE_ASSIGN(plan.size, arguments.value(size_option, parse_size, plan.size));
  if (plan.size < least_size || plan.size > 1024 * gib) {
    return make_error(ErrorKind::invalid_argument, "--size must lie between {} and 1 TiB",
                      format_size(least_size));
  }
  PERDURE_ASSIGN(plan.timeout, arguments.time(timeout_option, std::chrono::minutes(10)));
  PERDURE_ASSIGN(plan.folder,
                 real_path(arguments.has(folder_option) ? arguments.text(folder_option) : "."));
  PERDURE_ASSIGN(
      plan.memory_folder,
      real_path(arguments.has(scratch_option) ? arguments.text(scratch_option) : "/dev/shm"));
  if (arguments.has(peer_option)) {
    PERDURE_ASSIGN(plan.peer, real_path(arguments.text(peer_option)));
    PERDURE_TRY(check_peer(plan));
  }
  return plan;
}

/// A case that fails doesn't stop the others. A missed target is a result, not a failure.
Result<cli::Exit> run(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::vector<std::string_view> chosen, chosen_cases(arguments));
  PERDURE_ASSIGN(const Plan plan, make_plan(arguments));
  const bool as_json = arguments.has(samples_flag);
  isolate_environment();
  catch_interrupts();
  if (!as_json) print_heading(plan);

  Status outcome;
  std::vector<Section> sections;
  for (const Case& each : all_cases()) {
    if (std::ranges::count(chosen, each.name) == 0) continue;
    Section& section = sections.emplace_back(Section{std::string(each.name)});
    const Status status = without_exceptions([&] { return each.run(plan, section); });
    if (is_interrupted()) return Error{ErrorKind::io, "interrupted"};
    if (!status.ok()) {
      section.failed = true;
      section.notes.push_back("Failed: " + status.error().message);
      outcome.also(make_error(ErrorKind::io, "the case {} failed", each.name));
    }
    if (!as_json) print_table(section);
  }
  if (as_json) print_json(plan, sections);
  PERDURE_TRY(outcome);
  return cli::Exit::success;
}

}  // namespace
}  // namespace perdure::bench

int main(int argc, char** argv) {
  using namespace perdure::bench;
  if (argc == 3 && argv[1] == job_flag) return run_native_job(argv[2]);
  if (argc == 2 && argv[1] == stepping_flag) return run_stepping_job();
  const std::string cases = describe_cases();
  perdure::cli::Verb bench{"bench",
                           "Measure checkpoint and restart speed against this machine's limits",
                           {size_option, folder_option, scratch_option, peer_option, only_option,
                            rounds_option, quick_flag, timeout_option, samples_flag},
                           run};
  bench.footer = cases;
  std::vector<std::string> words = with_cases_joined({argv, argv + argc});
  words.front() = bench.name;
  return perdure::cli::run_program({&bench, 1}, words);
}
