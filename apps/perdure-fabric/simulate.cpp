#include "actions.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"
#include "cluster/fabric/replay.hpp"
#include "memory/advisor/quantities.hpp"
#include "memory/advisor/whole_file.hpp"
#include "output/json.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

using fabric::Assumptions;
using fabric::replayed_kinds;
using fabric::ReplayOutcome;

constexpr Parameter trace_argument{
    "TRACE", Arity::optional,
    "CSV of submit, duration, hosts, gpus, memory, drives (default: made up)"};
constexpr Parameter job_count_option{"--jobs", Arity::optional,
                                     "Of a made-up trace (default: 2000)", "N"};
constexpr Parameter seed_option{"--seed", Arity::optional, "Of that (default: 1)", "N"};
constexpr Parameter load_option{"--load", Arity::optional, "Its share of the hosts (default: 55%)",
                                "SHARE"};
constexpr Parameter racks_option{"--racks", Arity::optional, "How many (default: 4)", "N"};
constexpr Parameter servers_option{"--servers", Arity::optional, "In each rack (default: 8)", "N"};
constexpr std::array<Parameter, 3> each_server_options{
    {{"--gpus", Arity::optional, "For each server (default: 4)", "N"},
     {"--memory-blocks", Arity::optional, "Of 64 GiB, for each server (default: 4)", "N"},
     {"--drives", Arity::optional, "For each server (default: 4)", "N"}}};
constexpr Parameter compose_option{"--compose-time", Arity::optional,
                                   "To compose one system (default: 1min)", "TIME"};
constexpr Parameter slowdown_option{"--slowdown", Arity::optional,
                                    "Of a job on pooled devices (default: 5%)", "SLOWDOWN"};

Result<Assumptions> assumptions_of(const Arguments& arguments) {
  Assumptions assumed;
  const auto read = [&](const Parameter& option, std::uint32_t& value,
                        std::uint32_t least) -> Status {
    PERDURE_ASSIGN(const auto given, arguments.number(option, least));
    value = given.value_or(value);
    return value <= 1024
               ? Status()
               : make_error(ErrorKind::invalid_argument, "{} takes up to 1024", option.name);
  };
  PERDURE_TRY(read(racks_option, assumed.racks, 1));
  PERDURE_TRY(read(servers_option, assumed.servers, 1));
  std::uint64_t devices = 1;
  for (std::size_t index = 0; index < each_server_options.size(); ++index) {
    PERDURE_TRY(read(each_server_options[index], assumed.each_server[index + 1], 0));
    devices += assumed.each_server[index + 1];
  }
  if (devices * assumed.racks * assumed.servers > 1'000'000)
    return Error{ErrorKind::invalid_argument, "that is over a million devices"};
  PERDURE_ASSIGN(const Duration time, arguments.time(compose_option, std::chrono::minutes(1)));
  assumed.compose_seconds = to_seconds(time);
  PERDURE_ASSIGN(assumed.slowdown,
                 arguments.value(slowdown_option, advisor::parse_slowdown, assumed.slowdown));
  return assumed;
}

Result<std::vector<fabric::TracedJob>> trace_of(const Arguments& arguments,
                                                const Assumptions& assumed) {
  if (arguments.has(trace_argument)) {
    const std::string path = arguments.text(trace_argument);
    PERDURE_ASSIGN(const std::string bytes, advisor::read_whole_file(path));
    const Result<std::string> text = decode_text(bytes);
    auto jobs = text.ok() ? fabric::parse_trace(*text, assumed.memory_block_bytes) : text.error();
    if (!jobs.ok()) return jobs.error().within(path);
    return jobs;
  }
  PERDURE_ASSIGN(const auto count, arguments.number(job_count_option, 1));
  PERDURE_ASSIGN(const auto seed, arguments.number(seed_option, 0));
  PERDURE_ASSIGN(const double load, arguments.value(load_option, advisor::parse_fraction, 0.55));
  if (load == 0 || count > 10'000'000U)
    return Error{ErrorKind::invalid_argument, "it takes a load above 0, and up to 10 million jobs"};
  return fabric::make_trace(count.value_or(2000), seed.value_or(1), load, assumed);
}

std::vector<std::string> stated(const Assumptions& assumed, bool is_made_up) {
  const auto& each = assumed.each_server;
  const auto watts = [&](std::size_t index) {
    return fmt::format("{}/{}", assumed.busy_watts[index], assumed.idle_watts[index]);
  };
  return {
      is_made_up ? "The trace is made up: 40% CPU jobs, 35% GPU, 15% large-memory and 10% storage, "
                   "of 10 min to 8 h."
                 : "Jobs take as long as the trace says, and none fails.",
      fmt::format(
          "Both have {} racks of {} hosts, with {} GPUs, {} of memory and {} drives for each host.",
          assumed.racks, assumed.servers, each[1],
          format_size(each[2] * assumed.memory_block_bytes), each[3]),
      "Fixed: a job takes whole servers until they cover it, and spreads over them at no cost.",
      fmt::format("Composed: it takes its hosts, and devices from their rack. That takes {} s, and "
                  "slows it by {:.0f}%.",
                  assumed.compose_seconds, 100 * (assumed.slowdown - 1)),
      "A job stays in one rack and shares no host.",
      "Later jobs may use what the earliest that waits can't.",
      "Stranded is idle in a server that has a job, or in a rack that has no free host.",
      fmt::format("Busy/idle watts: host {}, GPU {}, memory block {}, drive {}; {} for each pooled "
                  "enclosure of {}.",
                  watts(0), watts(1), watts(2), watts(3), assumed.enclosure_watts,
                  assumed.enclosure_slots),
      "Servers and enclosures with no job are off, and come on at once. Cooling isn't counted."};
}

Json::Object outcome_json(const ReplayOutcome& outcome) {
  Json::Object utilisation;
  Json::Object stranded;
  for (std::size_t index = 0; index < replayed_kinds.size(); ++index) {
    utilisation.emplace_back(replayed_kinds[index], outcome.utilisation[index]);
    stranded.emplace_back(replayed_kinds[index], outcome.stranded[index]);
  }
  return {{"finished", outcome.finished},         {"impossible", outcome.impossible},
          {"makespan_seconds", outcome.makespan}, {"mean_wait_seconds", outcome.mean_wait},
          {"p95_wait_seconds", outcome.p95_wait}, {"kwh", outcome.kilowatt_hours},
          {"utilisation", utilisation},           {"stranded", stranded}};
}

void print_outcomes(const ReplayOutcome& fixed, const ReplayOutcome& composed) {
  Table table({{" "}, {"FIXED", Align::right}, {"COMPOSED", Align::right}});
  const auto row = [&](const std::string& title, auto cell) {
    table.add({title, cell(fixed), cell(composed)});
  };
  const auto hours = [](double seconds) { return fmt::format("{:.2f} h", seconds / 3600); };
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  row("Jobs finished", [](auto& one) { return std::to_string(one.finished); });
  if (fixed.impossible + composed.impossible > 0)
    row("Too large for a rack", [](auto& one) { return std::to_string(one.impossible); });
  row("Makespan", [&](auto& one) { return hours(one.makespan); });
  row("Wait, mean", [&](auto& one) { return hours(one.mean_wait); });
  row("Wait, 95th percentile", [&](auto& one) { return hours(one.p95_wait); });
  for (std::size_t index = 0; index < replayed_kinds.size(); ++index) {
    row(fmt::format("Utilisation of {}", replayed_kinds[index]),
        [&](auto& one) { return percent(one.utilisation[index]); });
  }
  for (std::size_t index = 0; index < replayed_kinds.size(); ++index) {
    row(fmt::format("Stranded {}", replayed_kinds[index]),
        [&](auto& one) { return percent(one.stranded[index]); });
  }
  row("Energy", [](auto& one) { return fmt::format("{:.0f} kWh", one.kilowatt_hours); });
  table.print();
}

Result<Exit> simulate(const Arguments& arguments) {
  PERDURE_ASSIGN(const Assumptions assumed, assumptions_of(arguments));
  PERDURE_ASSIGN(const auto jobs, trace_of(arguments, assumed));
  const ReplayOutcome fixed = replay(jobs, assumed, false);
  const ReplayOutcome composed = replay(jobs, assumed, true);
  const std::vector<std::string> lines = stated(assumed, !arguments.has(trace_argument));
  if (arguments.has(json_flag)) {
    print_json({{"fixed", outcome_json(fixed)},
                {"composed", outcome_json(composed)},
                {"assumptions", json_array(lines)}});
    return Exit::success;
  }
  print_outcomes(fixed, composed);
  fmt::print("\nThis is a simulation. It assumes:\n");
  for (const std::string& line : lines) fmt::print("- {}\n", line);
  return Exit::success;
}

}  // namespace

Verb simulate_action() {
  return {"simulate",
          "Replay a trace of jobs on fixed servers and on composed ones",
          {trace_argument, job_count_option, seed_option, load_option, racks_option, servers_option,
           each_server_options[0], each_server_options[1], each_server_options[2], compose_option,
           slowdown_option, json_flag},
          simulate};
}

}  // namespace perdure::cli
