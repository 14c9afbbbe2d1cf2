#pragma once

// Verbs describe their parameters as plain data, so that only verb_parser.cpp compiles CLI11.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "output/json.hpp"

namespace perdure::cli {

enum class Exit : std::uint8_t {
  success = 0,
  negative = 1,   ///< The command ran, and its answer is "damaged", "stale" or "different".
  failure = 2,    ///< It could not be done. An Error ends as this, but see reports_damage.
  undecided = 3,  ///< What is left of two runs proves neither "same" nor "different".
  // A verb that runs a command passes on its status, which may be any.
};

/// For a verb that reports damage.
inline Exit exit_for(const Error& error) {
  return error.kind == ErrorKind::damaged ? Exit::negative : Exit::failure;
}

enum class Arity : std::uint8_t {
  flag,
  optional,
  required,
  /// Follows an optional argument, which gets the word if only one is given. The verb checks it.
  required_last,
  repeated,
  command,  ///< All that follows "--".
  optional_command,
};

struct Parameter {
  std::string_view name;  ///< "--keep" for an option, or "STORE" for a positional argument.
  Arity arity = Arity::flag;
  std::string_view help;
  std::string_view placeholder;  ///< What the help shows for an option's value.
};

inline constexpr Parameter json_flag{"--json", Arity::flag, "Print JSON instead of text"};
inline constexpr Parameter dry_run_flag{"--dry-run", Arity::flag,
                                        "Say what would be done, and change nothing"};

/// What was given for a verb's parameters.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;

  explicit Arguments(Values values) : values_(std::move(values)) {}

  bool has(const Parameter& parameter) const { return values_.contains(parameter.name); }
  std::vector<std::string> all(const Parameter& parameter) const;
  /// "" if it wasn't given.
  std::string text(const Parameter& parameter) const;
  /// Nothing if it wasn't given; an error unless it is a whole number of at least `least`.
  Result<std::optional<std::uint32_t>> number(const Parameter& parameter,
                                              std::uint32_t least) const;
  /// What `parse` makes of it, or `otherwise` if it wasn't given. An error names the parameter.
  template <class Value>
  Result<Value> value(const Parameter& parameter, Result<Value> (*parse)(std::string_view),
                      std::type_identity_t<Value> otherwise = {}) const {
    if (!has(parameter)) return otherwise;
    Result<Value> parsed = parse(text(parameter));
    if (parsed.ok()) return parsed;
    return parsed.error().within(parameter.name);
  }
  /// At most a year, so that it can be added to a time.
  Result<Duration> time(const Parameter& parameter, Duration otherwise = {}) const;

 private:
  Values values_;
};

/// Prints the result of a verb that has succeeded: `fields` with --json, and else `line`.
Exit report_result(const Arguments& arguments, const Json::Object& fields, std::string_view line);

struct Verb {
  std::string_view name;
  std::string_view summary;
  std::vector<Parameter> parameters;
  Result<Exit> (*run)(const Arguments& arguments) = nullptr;
  /// Its one repeated parameter gets all that follows the verb unparsed, even --help.
  bool passes_arguments_on = false;
  /// If it has any, the next word picks one, and it has no parameters of its own.
  std::vector<Verb> actions;
  /// An action that only Perdure's own programs run, and that the overview leaves out.
  bool is_internal = false;
  /// An Error of damage ends as Exit::negative, in its actions too. Not for a verb in which that
  /// is another verdict, such as "different".
  bool reports_damage = false;
  std::string_view footer;  ///< Ends its help.
};

}  // namespace perdure::cli
