#include "command_line.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "verb_parser.hpp"

namespace perdure::cli {
namespace {

std::string overview(std::span<const Verb> verbs) {
  std::string text =
      "Looks after the checkpoints of jobs that use Perdure.\n"
      "Usage: perdure COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const Verb& verb : verbs) text += fmt::format("  {:<13}{}\n", verb.name, verb.summary);
  return text +
         "\nRun `perdure COMMAND --help` for its arguments, or `perdure demo` to see it work.\n"
         "Exit status: 0 success, 1 damaged, stale or different, 2 could not do it, 3 undecided,\n"
         "75 suspended.\n";
}

std::string overview(const Verb& parent) {
  std::string text = fmt::format("{}.\nUsage: perdure {} COMMAND [ARGUMENTS]\n\nCommands:\n",
                                 parent.summary, parent.name);
  for (const Verb& verb : parent.actions) {
    if (!verb.is_internal) text += fmt::format("  {:<13}{}\n", verb.name, verb.summary);
  }
  return text + fmt::format("\nRun `perdure {} COMMAND --help` for its arguments.\n", parent.name);
}

/// `command` is what the user has typed before `word`, with its space.
Result<const Verb*> find_verb(std::span<const Verb> verbs, std::string_view word,
                              std::string_view command) {
  const auto found = std::ranges::find(verbs, word, &Verb::name);
  if (found != verbs.end()) return &*found;
  if (word.starts_with('-')) {
    return make_error(ErrorKind::invalid_argument, "a command must come before {}; see `{}--help`",
                      in_quotes(word), command);
  }
  std::vector<std::string_view> names;
  for (const Verb& verb : verbs) {
    if (!verb.is_internal) names.push_back(verb.name);
  }
  return make_error(ErrorKind::invalid_argument,
                    "there is no command {}; the nearest is {}, and `{}--help` lists all",
                    in_quotes(word), nearest_word(word, names), command);
}

Result<Exit> parse_and_run(const Verb& verb, std::span<const std::string> words) {
  if (verb.passes_arguments_on) {
    Arguments::Values values;
    values[std::string(verb.parameters.front().name)].assign(words.begin(), words.end());
    return verb.run(Arguments(std::move(values)));
  }
  PERDURE_ASSIGN(const std::optional<Arguments> arguments, parse_arguments(verb, words));
  return arguments ? verb.run(*arguments) : Exit::success;
}

/// Runs the one of `verbs` that the first word names. They are the actions of `parent`, if any.
Result<Exit> choose_and_run(std::span<const Verb> verbs, const Verb* parent,
                            std::vector<std::string> words) {
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words.empty() || words[0] == "--help" || words[0] == "-h") {
    fmt::print(words.empty() ? stderr : stdout, "{}",
               parent != nullptr ? overview(*parent) : overview(verbs));
    return words.empty() ? Exit::failure : Exit::success;
  }
  if (words[0] == "--version") {
    fmt::print("perdure {}\n", PERDURE_VERSION_TEXT);
    return Exit::success;
  }
  const std::string path = parent != nullptr ? fmt::format("{} ", parent->name) : "";
  PERDURE_ASSIGN(const Verb* verb, find_verb(verbs, words[0], "perdure " + path));
  words.erase(words.begin());
  if (!verb->actions.empty()) return choose_and_run(verb->actions, verb, std::move(words));
  const std::string name = path + std::string(verb->name);
  Verb named = *verb;
  named.name = name;
  Result<Exit> outcome = parse_and_run(named, words);
  if (outcome.ok() || !(parent != nullptr ? parent : verb)->reports_damage) return outcome;
  log_error(outcome.error().message);
  return exit_for(outcome.error());
}

}  // namespace

int run_program(std::span<const Verb> verbs, std::span<const std::string> words) {
  // Keeps results in order with warnings when both go to one file.
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Result<Exit> outcome = without_exceptions([&] {
    return choose_and_run(verbs, nullptr, {words.begin(), words.end()});
  });
  if (outcome.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
    outcome = system_failure("write to", "standard output", errno);
  }
  if (!outcome.ok()) log_error(outcome.error().message);
  return static_cast<int>(outcome.value_or(Exit::failure));
}

}  // namespace perdure::cli
