#include "verb_parser.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace perdure::cli {
namespace {

bool is_command(const Parameter& parameter) {
  return parameter.arity == Arity::command || parameter.arity == Arity::optional_command;
}

/// "--output", of "-o,--output".
std::string_view long_name(const Parameter& parameter) {
  return parameter.name.substr(parameter.name.find(',') + 1);
}

/// The one that `word` names, as in "--keep" or "--keep=2".
const Parameter* find_option(const Verb& verb, std::string_view word) {
  if (!word.starts_with('-')) return nullptr;
  for (const Parameter& parameter : verb.parameters) {
    if (std::ranges::count(split(parameter.name, ','), word.substr(0, word.find('='))) > 0)
      return &parameter;
  }
  return nullptr;
}

Error no_such_option(const Verb& verb, std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  std::vector<std::string_view> names{"--help"};
  for (const Parameter& parameter : verb.parameters) {
    if (parameter.name.starts_with('-')) names.push_back(long_name(parameter));
  }
  return make_error(ErrorKind::invalid_argument, "there is no option {}; the nearest is {}",
                    in_quotes(name), nearest_word(name, names));
}

/// CLI11 takes any next word for a value. In `rm --scratch $UNSET --dry-run`, that would delete.
Status check_options(const Verb& verb, std::span<const std::string> words) {
  std::set<const Parameter*> seen;
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    const Parameter* const option = find_option(verb, *word);
    if (option == nullptr && word->starts_with("--")) return no_such_option(verb, *word);
    if (option == nullptr) continue;
    const auto refuse = [&](std::string_view why) {
      return make_error(ErrorKind::invalid_argument, "{} {}", long_name(*option), why);
    };
    const std::size_t equals = word->find('=');
    if (option->arity == Arity::flag) {
      if (equals != std::string::npos) return refuse("takes no value");
      continue;
    }
    if (!seen.insert(option).second && option->arity != Arity::repeated)
      return refuse("is given twice");
    const bool has_value = equals != std::string::npos
                               ? equals + 1 < word->size()
                               : ++word != words.end() && !word->empty() && *word != "--" &&
                                     find_option(verb, *word) == nullptr;
    if (!has_value) return refuse(fmt::format("needs its {}", option->placeholder));
  }
  return {};
}

CLI::Option* declare(CLI::App& app, const Parameter& parameter) {
  const std::string name(parameter.name);
  const std::string help(parameter.help);
  if (parameter.arity == Arity::flag) return app.add_flag(name, help);
  CLI::Option* option = app.add_option(name, CLI::callback_t{}, help);
  option->type_name(std::string(parameter.placeholder));
  if (parameter.arity == Arity::required) option->required();
  if (parameter.arity == Arity::repeated) option->take_all();
  if (parameter.arity == Arity::repeated && option->get_positional()) option->allow_extra_args();
  return option;
}

void print_help(CLI::App& app, const Verb& verb, const Parameter* command) {
  for (const Parameter& parameter : verb.parameters) {
    if (parameter.arity == Arity::required_last)
      app.get_option(std::string(parameter.name))->required();
  }
  app.footer(std::string(verb.footer));
  app.get_formatter()->column_width(24);
  app.get_formatter()->label("Positionals", "Arguments");
  app.get_formatter()->label("REQUIRED", "(required)");
  if (command != nullptr)
    app.footer(fmt::format("Last of all:\n  -- {:<19}{}", command->name, command->help));
  std::string help = app.help();
  if (command != nullptr) {
    help.insert(help.find('\n', help.find("Usage:")),
                command->arity == Arity::command ? " -- COMMAND" : " [-- COMMAND]");
  }
  fmt::print("{}", help);
}

Error explain(const CLI::ParseError& error, const CLI::App& app, const Verb& verb) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (word.starts_with('-')) return no_such_option(verb, word);
    return make_error(
        ErrorKind::invalid_argument, "{} is one argument too many{}", in_quotes(word),
        std::ranges::any_of(verb.parameters, is_command) ? "; a command goes after `--`" : "");
  }
  return Error{ErrorKind::invalid_argument, error.what()};
}

Result<std::optional<Arguments>> parse_words(const Verb& verb, std::span<const std::string> words) {
  CLI::App app(std::string(verb.summary) + '.', fmt::format("perdure {}", verb.name));
  app.set_help_flag("-h,--help", "Print this help");
  std::map<std::string, const CLI::Option*> options;
  Arguments::Values values;
  const Parameter* command = nullptr;
  for (const Parameter& parameter : verb.parameters) {
    if (!is_command(parameter)) {
      options.emplace(parameter.name, declare(app, parameter));
      continue;
    }
    command = &parameter;
    const auto dashes = std::ranges::find(words, "--");
    if (words.end() - dashes > 1)
      values[std::string(parameter.name)].assign(dashes + 1, words.end());
    words = {words.begin(), dashes};
  }
  const bool lacks_command =
      command != nullptr && command->arity == Arity::command && values.empty();
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    print_help(app, verb, command);
    return std::optional<Arguments>();
  } catch (const CLI::ParseError& error) {
    // Without the dashes, the options after a stray word may be the command's.
    if (!lacks_command || app.remaining().empty()) PERDURE_TRY(check_options(verb, words));
    return explain(error, app, verb);
  }
  PERDURE_TRY(check_options(verb, words));
  if (lacks_command) return Error{ErrorKind::invalid_argument, "give a command after `--`"};
  for (const auto& [name, option] : options) {
    if (option->count() == 0) continue;
    if (std::ranges::count(option->results(), "") > 0)
      return make_error(ErrorKind::invalid_argument, "{} is empty", name);
    values[name] = option->results();
  }
  return std::optional(Arguments(std::move(values)));
}

}  // namespace

Result<std::optional<Arguments>> parse_arguments(const Verb& verb,
                                                 std::span<const std::string> words) {
  Result<std::optional<Arguments>> arguments = parse_words(verb, words);
  if (arguments.ok()) return arguments;
  return make_error(ErrorKind::invalid_argument, "{}; see `perdure {} --help`",
                    arguments.error().message, verb.name);
}

}  // namespace perdure::cli
