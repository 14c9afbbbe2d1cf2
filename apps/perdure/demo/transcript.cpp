#include "demo/transcript.hpp"

#include "base/units.hpp"
#include "output/phrases.hpp"
#include "system/interruption.hpp"
#include "system/process_tree.hpp"

namespace perdure::cli {
namespace {

constexpr Duration patience_with_command = std::chrono::minutes(3);
constexpr std::size_t lines_kept = 20;

}  // namespace

Result<ShownCommand> ShownCommand::start(const std::vector<std::string>& command,
                                         std::vector<std::string> environment, RankMemory& memory) {
  std::vector<std::string> words;
  words.reserve(command.size());
  for (const std::string& word : command) {
    words.push_back(shell_word(word.starts_with('/') ? word.substr(word.rfind('/') + 1) : word));
  }
  fmt::print("   $ {}\n", joined(words, " "));
  PERDURE_ASSIGN(ChildProcess process, ChildProcess::start(command, std::move(environment)));
  return ShownCommand(std::move(process), memory);
}

Result<std::optional<std::string>> ShownCommand::next_line() {
  const Instant limit = real_clock().now() + patience_with_command;
  while (unread_.empty()) {
    if (process_.outcome()) return std::optional<std::string>();
    if (was_interrupted()) return Error{ErrorKind::io, "interrupted"};
    if (real_clock().now() > limit) {
      return failure("said nothing for " + format_duration(patience_with_command));
    }
    for (std::string& line : process_.read_lines(std::chrono::milliseconds(100))) {
      unread_.push_back(std::move(line));
    }
    memory_.note(descendants_of(process_.pid()));
  }
  std::string line = std::move(unread_.front());
  unread_.pop_front();
  last_lines_.push_back(line);
  if (last_lines_.size() > lines_kept) last_lines_.pop_front();
  // Launchers put rules around their reports of a rank's exit.
  const bool is_rule = line.starts_with("--------");
  if (is_rule) is_in_banner_ = !is_in_banner_;
  const bool is_routine = line.empty() || line.starts_with("checkpoint at") || line[0] == '=';
  if (!is_rule && !is_in_banner_ && !is_routine) fmt::print("     {}\n", line);
  return std::optional(std::move(line));
}

Result<std::string> ShownCommand::await_line(std::string_view start) {
  while (true) {
    PERDURE_ASSIGN(const std::optional<std::string> line, next_line());
    if (!line) return failure(fmt::format("ended early, with status {}", *process_.outcome()));
    if (line->starts_with(start)) return line->substr(start.size());
  }
}

Result<int> ShownCommand::await_end() {
  while (true) {
    PERDURE_ASSIGN(const std::optional<std::string> line, next_line());
    if (!line) return process_.outcome().value_or(0);
  }
}

Status ShownCommand::finish(int status) {
  PERDURE_ASSIGN(const int outcome, await_end());
  return outcome == status ? Status() : failure(fmt::format("ended with status {}", outcome));
}

Error ShownCommand::failure(std::string_view how) const {
  Error error = make_error(ErrorKind::io, "a command of the demo {}", how);
  if (!last_lines_.empty()) error.message += "; its last output was:";
  for (const std::string& line : last_lines_) error.message += "\n  " + line;
  return error;
}

}  // namespace perdure::cli
