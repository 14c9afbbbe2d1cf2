#include "cluster/jobs/launchers.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace perdure::jobs {
namespace {

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_count_option(std::string_view launcher, std::string_view option) {
  if (launcher == "torchrun") return option == "--nproc-per-node" || option == "--nproc_per_node";
  if (launcher == "srun") return option == "-n" || option == "--ntasks";
  return option == "-n" || option == "-np" || option == "--n" || option == "--np" || option == "-c";
}

}  // namespace

bool is_launcher(std::string_view program) {
  constexpr std::array<std::string_view, 6> names{"mpirun",  "mpiexec", "orterun",
                                                  "prterun", "srun",    "torchrun"};
  program = base_name(program);
  return std::ranges::count(names, program.substr(0, program.find('.'))) > 0;
}

Result<std::vector<std::string>> with_ranks(std::vector<std::string> command, std::uint32_t ranks,
                                            const IsProgram& is_program) {
  const auto launcher = std::find_if(command.begin(), command.end(), is_launcher);
  if (launcher == command.end() || std::ranges::count(command, ":") > 0) {
    return Error{ErrorKind::invalid_argument,
                 "--ranks needs a command with mpirun, mpiexec, srun or torchrun, and one program; "
                 "give the whole new command after `--`"};
  }
  const std::string name(base_name(*launcher));
  const std::string count = std::to_string(ranks);
  const std::string* doubt = nullptr;  // The program, or else an option's value.
  for (auto word = launcher + 1; word != command.end(); ++word) {
    if (!word->starts_with('-')) {
      const std::string& before = *(word - 1);
      const bool may_be_value = before.starts_with('-') && before.find('=') == std::string::npos;
      // Open MPI has options with two values, so only a program ends its options.
      if (!is_program(*word) && (may_be_value || name != "srun")) continue;
      if (!may_be_value || word->find('/') != std::string::npos) break;
      if (doubt == nullptr) doubt = &*word;
      continue;
    }
    const std::string option = word->substr(0, word->find('='));
    if (is_count_option(name, *word) && word + 1 != command.end()) {
      *(word + 1) = count;
    } else if (is_count_option(name, option)) {
      *word = option + '=' + count;
    } else if (word->starts_with("-n") && whole_number<std::uint32_t>(word->substr(2))) {
      *word = "-n" + count;
    } else {
      continue;
    }
    if (doubt == nullptr) return command;
    return make_error(ErrorKind::invalid_argument,
                      "--ranks can't tell whether {} is the program or an option's value; give the "
                      "whole new command after `--`",
                      in_quotes(*doubt));
  }
  command.insert(launcher + 1, {name == "torchrun" ? "--nproc-per-node" : "-n", count});
  return command;
}

std::optional<Duration> parse_slurm_time(std::string_view text) {
  std::int64_t days = 0;
  if (const std::size_t dash = text.find('-'); dash != std::string_view::npos) {
    const auto number = whole_number<std::uint16_t>(text.substr(0, dash));
    if (!number) return std::nullopt;
    days = *number;
    text.remove_prefix(dash + 1);
  }
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  std::int64_t seconds = 0;
  for (const std::string_view part : parts) {
    const auto number = whole_number<std::uint8_t>(part);
    if (!number) return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return std::chrono::hours(24 * days) + std::chrono::seconds(seconds);
}

}  // namespace perdure::jobs
