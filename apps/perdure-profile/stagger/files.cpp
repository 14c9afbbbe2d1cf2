#include "stagger/files.hpp"

#include <algorithm>
#include <filesystem>

#include "base/setting_values.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "output/phrases.hpp"
#include "output/whole_file.hpp"

namespace perdure::cli {
namespace {

constexpr std::string_view plan_magic = "perdure_stagger_plan";
constexpr std::uint32_t plan_format = 1;
constexpr std::size_t most_batch_jobs = 1000;
constexpr std::size_t longest_job_name = 64;

Result<std::string> parse_word(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return std::string(text);
  return make_error(ErrorKind::invalid_argument, "{} has a zero byte", in_quotes(text));
}

Result<std::uint32_t> parse_positive_count(std::string_view text) {
  const auto count = whole_number<std::uint32_t>(trimmed(text));
  if (count > 0U) return *count;
  return make_error(ErrorKind::invalid_argument, "{} is not a whole number above 0",
                    in_quotes(text));
}

Result<std::uint32_t> parse_group(std::string_view text) {
  return is_word(text, {"none"}) ? stagger::no_group : parse_positive_count(text);
}

Result<double> parse_plan_time(std::string_view text) {
  PERDURE_ASSIGN(const Duration time, parse_duration(text));
  return to_seconds(time);
}

/// A bare 40 is surely not meant as bytes.
Result<double> read_amount(const YamlValue& value, Result<std::uint64_t> (*parse)(std::string_view),
                           std::string_view example) {
  PERDURE_ASSIGN(const std::uint64_t amount, value.parsed(parse));
  if (amount >= 4096) return static_cast<double>(amount);
  return value.fault(fmt::format("{} is too little; write it with a unit, like {}",
                                 in_quotes(value.text), example));
}

Result<std::vector<std::string>> read_words(std::span<const YamlValue> values) {
  std::vector<std::string> words;
  for (const YamlValue& value : values) {
    if (value.type != YamlValue::Type::text)
      return value.fault("it takes text; put that in quotes");
    PERDURE_ASSIGN(words.emplace_back(), value.parsed(parse_word));
  }
  return words;
}

/// With links resolved, so that ".." means what it does to the system.
std::filesystem::path real_folder_of(const std::string& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path).parent_path());
}

Result<BatchJob> read_batch_job(const YamlValue& value) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  };
  if (value.key.empty() || value.key.size() > longest_job_name ||
      !std::ranges::all_of(value.key, is_plain)) {
    return value.fault("a job's name is up to 64 letters, digits, dots, dashes and underscores");
  }
  BatchJob job{value.key};
  const YamlValue& command = *value.find("command");
  PERDURE_ASSIGN(job.command, read_words(command.as_list()));
  if (job.command.empty() || trimmed(job.command[0]).empty()) return command.fault("it is empty");
  if (command.type == YamlValue::Type::text) job.command = {"/bin/sh", "-c", command.text};
  PERDURE_ASSIGN(job.slurm_options, read_words(value.list_of("slurm")));
  for (const std::string& option : job.slurm_options) {
    if (option.starts_with("--") && option.find(" --") == std::string::npos) continue;
    return value.find("slurm")->fault(
        "it takes a list of long options, like [--mem=8G, --time=30]");
  }
  return job;
}

Result<stagger::Needs> read_needs(std::span<const YamlValue> jobs) {
  std::vector<std::string_view> names;
  for (const YamlValue& job : jobs) names.emplace_back(job.key);
  stagger::Needs needs;
  for (const YamlValue& job : jobs) {
    needs.emplace_back();
    for (const YamlValue& need : job.list_of("needs")) {
      PERDURE_ASSIGN(const std::string name, need.parsed(parse_word));
      const auto found = std::find(names.begin(), names.end(), name);
      if (found == names.end()) {
        return need.fault(
            fmt::format("there is no job {}; {}", in_quotes(name),
                        name.find_first_of(", ") == std::string::npos
                            ? fmt::format("the nearest is {}", nearest_word(name, names))
                            : "write a list like [a, b]"));
      }
      needs.back().push_back(static_cast<stagger::JobId>(found - names.begin()));
    }
  }
  const std::vector<stagger::JobId> cycle = stagger::find_cycle(needs);
  if (cycle.empty()) return needs;
  std::vector<std::string> round;
  for (const stagger::JobId job : cycle) round.emplace_back(names[job]);
  return jobs[cycle[0]].fault(
      fmt::format("it can never start, as {} needs {}", joined(round, " needs "), round[0]));
}

/// What both files have. Each job may have these `keys`, and must have the first `required`.
Result<Batch> read_batch(const YamlValue& file, std::initializer_list<std::string_view> keys,
                         std::size_t required) {
  PERDURE_ASSIGN(const auto jobs, file.entries_of("jobs"));
  if (jobs.empty() || jobs.size() > most_batch_jobs) {
    return file.find("jobs")->fault(fmt::format("it takes from 1 to {} jobs", most_batch_jobs));
  }
  Batch batch;
  PERDURE_ASSIGN(batch.slots, file.find("slots")->parsed(parse_positive_count));
  for (const YamlValue& job : jobs) {
    PERDURE_TRY(job.check_keys(keys, required));
    PERDURE_ASSIGN(batch.jobs.emplace_back(), read_batch_job(job));
  }
  PERDURE_ASSIGN(batch.needs, read_needs(jobs));
  return batch;
}

Status read_turn(const YamlValue& job, BatchPlan& plan) {
  stagger::Turn turn{static_cast<stagger::JobId>(plan.schedule.size())};
  PERDURE_ASSIGN(turn.group, job.find("group")->parsed(parse_group));
  if (const YamlValue* delay = job.find("delay")) {
    PERDURE_ASSIGN(turn.delay_seconds, delay->parsed(parse_plan_time));
  }
  plan.schedule.push_back(turn);
  stagger::Period& period = plan.predicted.emplace_back();
  PERDURE_ASSIGN(period.start, job.find("predicted_start")->parsed(parse_plan_time));
  PERDURE_ASSIGN(period.end, job.find("predicted_end")->parsed(parse_plan_time));
  return period.end < period.start ? job.fault("it ends before it starts") : Status{};
}

Status check_none_is_stuck(const BatchPlan& plan, std::span<const YamlValue> jobs) {
  std::vector<bool> starts(jobs.size());
  for (const stagger::Handover& start : predicted_handovers(plan)) starts[start.turn.job] = true;
  const stagger::Turn* stuck = nullptr;
  for (const stagger::Turn& turn : plan.schedule) {
    if (starts[turn.job] || turn.group == stagger::no_group) continue;
    if (stuck == nullptr || turn.group < stuck->group) stuck = &turn;
  }
  if (stuck == nullptr) return {};
  return jobs[stuck->job].fault("it can never start, as it needs a job of a later group");
}

std::string yaml_text(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    const bool is_control = static_cast<unsigned char>(c) < 0x20 || c == 0x7f;
    quoted += is_control ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

std::string yaml_list(std::string_view key, std::vector<std::string> items) {
  for (std::string& item : items) item = yaml_text(item);
  return items.empty() ? "" : fmt::format("    {}: [{}]\n", key, joined(items));
}

std::string text_of_plan(const BatchPlan& plan, const std::filesystem::path& home) {
  const Batch& batch = plan.batch;
  const std::string folder = std::filesystem::path(batch.folder).lexically_relative(home);
  std::string text = fmt::format("{}: {}\nfolder: {}\nslots: {}\njobs:\n", plan_magic, plan_format,
                                 yaml_text(folder), batch.slots);
  for (const stagger::Turn& turn : plan.schedule) {
    const BatchJob& job = batch.jobs[turn.job];
    std::vector<std::string> needs;
    for (const stagger::JobId need : batch.needs[turn.job]) needs.push_back(batch.jobs[need].name);
    text += fmt::format("  {}:\n{}{}{}    group: {}\n", yaml_text(job.name),
                        yaml_list("command", job.command), yaml_list("needs", needs),
                        yaml_list("slurm", job.slurm_options),
                        turn.group == stagger::no_group ? "none" : std::to_string(turn.group));
    if (turn.delay_seconds > 0) text += fmt::format("    delay: {:.3f}s\n", turn.delay_seconds);
    text += fmt::format("    predicted_start: {:.3f}s\n    predicted_end: {:.3f}s\n",
                        plan.predicted[turn.job].start, plan.predicted[turn.job].end);
  }
  // These come last, so that a file that was cut off is refused.
  return text + fmt::format("predicted: {:.3f}s\npredicted_together: {:.3f}s\n",
                            plan.predicted_seconds, plan.together_seconds);
}

}  // namespace

bool is_plan_file(const YamlValue& file) { return file.find(plan_magic) != nullptr; }

Result<PlanRequest> read_jobs_file(const YamlValue& file, const std::string& path) {
  if (is_plan_file(file)) return file.fault("this is a plan already; give the file of jobs");
  PERDURE_TRY(file.check_keys({"jobs", "cache", "bandwidth", "slots"}, /*required=*/4));
  PlanRequest request;
  PERDURE_ASSIGN(request.batch,
                 read_batch(file, {"command", "profile", "needs", "slurm"}, /*required=*/2));
  const std::filesystem::path folder = real_folder_of(path);
  request.batch.folder = folder;
  request.machine.slots = request.batch.slots;
  PERDURE_ASSIGN(request.machine.cache_bytes,
                 read_amount(*file.find("cache"), parse_size, "48 GiB"));
  PERDURE_ASSIGN(request.machine.bytes_per_second,
                 read_amount(*file.find("bandwidth"), parse_rate_limit, "500 MB/s"));
  for (const YamlValue& job : file.find("jobs")->children) {
    const YamlValue& value = *job.find("profile");
    PERDURE_ASSIGN(const std::string name, value.parsed(parse_word));
    std::error_code error;
    if (name.empty() || (!std::filesystem::exists(folder / name, error) && !error)) {
      return value.fault(fmt::format("there is no {} in {}; make it with `perdure profile record`",
                                     in_quotes(name), printable(folder.string())));
    }
    request.profiles.push_back({folder / name, value.place});
  }
  return request;
}

Result<BatchPlan> read_plan_file(const YamlValue& file, const std::string& path) {
  PERDURE_ASSIGN(const std::uint32_t format, file.find(plan_magic)->parsed(parse_positive_count));
  if (format > plan_format) {
    return make_error(ErrorKind::unsupported,
                      "{} is a plan of format {}, and this Perdure reads up to {}; use a newer one",
                      path, format, plan_format);
  }
  PERDURE_TRY(file.check_keys(
      {plan_magic, "folder", "slots", "jobs", "predicted", "predicted_together"}, /*required=*/6));
  BatchPlan plan;
  PERDURE_ASSIGN(plan.batch, read_batch(file,
                                        {"command", "group", "predicted_start", "predicted_end",
                                         "delay", "needs", "slurm"},
                                        /*required=*/4));
  PERDURE_ASSIGN(const std::string folder, file.find("folder")->parsed(parse_word));
  plan.batch.folder = std::filesystem::weakly_canonical(real_folder_of(path) / folder);
  if (!std::filesystem::is_directory(plan.batch.folder)) {
    return file.find("folder")->fault(fmt::format(
        "the commands are to run in {}, which is no folder", printable(plan.batch.folder)));
  }
  PERDURE_ASSIGN(plan.predicted_seconds, file.find("predicted")->parsed(parse_plan_time));
  PERDURE_ASSIGN(plan.together_seconds, file.find("predicted_together")->parsed(parse_plan_time));
  for (const YamlValue& job : file.find("jobs")->children) PERDURE_TRY(read_turn(job, plan));
  PERDURE_TRY(check_none_is_stuck(plan, file.find("jobs")->children));
  return plan;
}

Status write_plan_file(const BatchPlan& plan, const std::string& path) {
  std::error_code error;
  if (std::filesystem::exists(path, error) && std::filesystem::file_size(path, error) != 0) {
    const Result<YamlValue> old = read_yaml(path);
    if (!old.ok() || !is_plan_file(*old)) {
      return make_error(ErrorKind::exists, "{} exists and is not a plan; give -o another name",
                        path);
    }
  }
  return write_whole_file(path, text_of_plan(plan, real_folder_of(path)));
}

}  // namespace perdure::cli
