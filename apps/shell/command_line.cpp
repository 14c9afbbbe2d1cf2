#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"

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
  for (const Verb& verb : parent.actions)
    text += fmt::format("  {:<13}{}\n", verb.name, verb.summary);
  return text + fmt::format("\nRun `perdure {} COMMAND --help` for its arguments.\n", parent.name);
}

/// `command` is what the user has typed before `word`.
Result<const Verb*> find_verb(std::span<const Verb> verbs, std::string_view word,
                              std::string_view command = "perdure") {
  const auto found = std::ranges::find(verbs, word, &Verb::name);
  if (found != verbs.end()) return &*found;
  if (word.starts_with('-')) {
    return make_error(ErrorKind::invalid_argument, "a command must come before {}; see `{} --help`",
                      in_quotes(word), command);
  }
  std::vector<std::string_view> names;
  for (const Verb& verb : verbs) names.push_back(verb.name);
  return make_error(ErrorKind::invalid_argument,
                    "there is no command {}; the nearest is {}, and `{} --help` lists all",
                    in_quotes(word), nearest_word(word, names), command);
}

CLI::Option* declare(CLI::App& app, const Parameter& parameter) {
  const std::string name(parameter.name);
  const std::string help(parameter.help);
  if (parameter.arity == Arity::flag) return app.add_flag(name, help)->disable_flag_override();
  CLI::Option* option = app.add_option(name, CLI::callback_t{}, help);
  option->type_name(std::string(parameter.placeholder));
  if (parameter.arity == Arity::required) option->required();
  if (parameter.arity == Arity::repeated) option->take_all();
  if (parameter.arity == Arity::repeated && option->get_positional()) option->allow_extra_args();
  return option;
}

Result<Exit> parse_and_run(const Verb& verb, std::span<const std::string> words) {
  if (!verb.actions.empty()) {
    if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
      fmt::print(words.empty() ? stderr : stdout, "{}", overview(verb));
      return words.empty() ? Exit::failure : Exit::success;
    }
    PERDURE_ASSIGN(const Verb* found,
                   find_verb(verb.actions, words[0], fmt::format("perdure {}", verb.name)));
    const std::string name = fmt::format("{} {}", verb.name, found->name);
    return parse_and_run({name, found->summary, found->parameters, found->run}, words.subspan(1));
  }
  Arguments::Values values;
  if (verb.passes_arguments_on) {
    values[std::string(verb.parameters.front().name)].assign(words.begin(), words.end());
    return verb.run(Arguments(std::move(values)));
  }

  CLI::App app(std::string(verb.summary) + '.', fmt::format("perdure {}", verb.name));
  app.set_help_flag("-h,--help", "Print this help");
  app.get_formatter()->column_width(24);
  app.get_formatter()->label("Positionals", "Arguments");
  app.get_formatter()->label("REQUIRED", "(required)");
  std::map<std::string, const CLI::Option*> options;
  std::string advice = fmt::format("see `perdure {} --help`", verb.name);
  for (const Parameter& parameter : verb.parameters) {
    if (parameter.arity != Arity::command) {
      options.emplace(parameter.name, declare(app, parameter));
      continue;
    }
    app.footer(fmt::format("Last of all:\n  -- {:<19}{}", parameter.name, parameter.help));
    const auto dashes = std::ranges::find(words, "--");
    if (dashes == words.end()) advice = "a command goes after `--`; " + advice;
    if (words.end() - dashes > 1)
      values[std::string(parameter.name)].assign(dashes + 1, words.end());
    words = {words.begin(), dashes};
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    std::string help = app.help();
    if (std::ranges::count(verb.parameters, Arity::command, &Parameter::arity) > 0) {
      help.insert(help.find('\n', help.find("Usage:")), " -- COMMAND");
    }
    fmt::print("{}", help);
    return Exit::success;
  } catch (const CLI::ParseError& error) {
    return make_error(ErrorKind::invalid_argument, "{}; {}", error.what(), advice);
  }
  for (const auto& [name, option] : options) {
    if (option->count() > 0) values[name] = option->results();
  }
  return verb.run(Arguments(std::move(values)));
}

Result<Exit> run_command(std::span<const Verb> verbs, std::span<const std::string> words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", overview(verbs));
    return Exit::failure;
  }
  if (words[0] == "--version") {
    fmt::print("perdure {}\n", PERDURE_VERSION_TEXT);
    return Exit::success;
  }
  if (words[0] == "help" && words.size() > 1) {
    PERDURE_ASSIGN(const Verb* verb, find_verb(verbs, words[1]));
    return parse_and_run(*verb, std::vector<std::string>{"--help"});
  }
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    fmt::print("{}", overview(verbs));
    return Exit::success;
  }
  PERDURE_ASSIGN(const Verb* verb, find_verb(verbs, words[0]));
  return parse_and_run(*verb, words.subspan(1));
}

}  // namespace

int run_program(std::span<const Verb> verbs, std::span<const std::string> words) {
  // Keeps results in order with warnings when both go to one file.
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Result<Exit> outcome = without_exceptions([&] { return run_command(verbs, words); });
  if (outcome.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
    outcome = system_failure("write to", "standard output", errno);
  }
  if (!outcome.ok()) log_error(outcome.error().message);
  return static_cast<int>(outcome.value_or(Exit::failure));
}

}  // namespace perdure::cli
