// perdure profile query

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "actions.hpp"
#include "analysis/profile/shared_files.hpp"
#include "answers.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter queried_runs{"RUN", Arity::repeated,
                                 "A recording, log or trace; several, for --shared"};
constexpr Parameter query_by{"--by", Arity::optional,
                             "Time by operation (the default), file, rank, phase or layer", "WHAT"};
constexpr Parameter query_stragglers{"--stragglers", Arity::flag,
                                     "The ranks that fell behind the others, and in what"};
constexpr Parameter query_from{"--from", Arity::optional,
                               "Time by operation, from this long after the start", "TIME"};
constexpr Parameter query_to{"--to", Arity::optional, "And until this long after the start",
                             "TIME"};
constexpr Parameter query_shared{"--shared", Arity::flag,
                                 "The files that more than one of the runs read or wrote"};
constexpr Parameter query_sql{"--sql", Arity::optional,
                              "A SELECT on events, totals, samples and the summaries", "SQL"};
constexpr Parameter query_limit{"--limit", Arity::optional,
                                "At most this many rows, or 0 for all (default: 20; with --json or "
                                "--sql, 100000)",
                                "N"};

constexpr std::uint32_t rows_on_a_screen = 20;
constexpr std::uint32_t rows_for_a_program = 100'000;

bool asks_for_window(const Arguments& arguments) {
  return arguments.has(query_from) || arguments.has(query_to);
}

Result<std::string> table_grouped_by(const Arguments& arguments) {
  constexpr std::array<std::string_view, 5> groups{"operation", "file", "rank", "phase", "layer"};
  if (!arguments.has(query_by)) return "by_operation";
  const std::string word = lower_case(trimmed(arguments.text(query_by)));
  for (const std::string_view group : groups) {
    if (word == group || word == fmt::format("{}s", group)) return fmt::format("by_{}", group);
  }
  return make_error(ErrorKind::invalid_argument,
                    "--by takes operation, file, rank, phase or layer, not {}", in_quotes(word));
}

Status check_question(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::string table, table_grouped_by(arguments));
  const bool is_window = asks_for_window(arguments);
  if (is_window && table != "by_operation") {
    return Error{ErrorKind::invalid_argument,
                 "a window is told by operation only; for others, use --sql on `events`, with "
                 "bounds on start_ns"};
  }
  const std::array asked{is_window || arguments.has(query_by), arguments.has(query_stragglers),
                         arguments.has(query_shared), arguments.has(query_sql)};
  if (std::ranges::count(asked, true) > 1) {
    return Error{
        ErrorKind::invalid_argument,
        "ask one question at a time: --by, --from and --to, --stragglers, --shared or --sql"};
  }
  const std::size_t runs = arguments.all(queried_runs).size();
  if (arguments.has(query_shared) ? runs >= 2 : runs == 1) return {};
  return Error{ErrorKind::invalid_argument,
               "give one run, or with --shared two or more; see `perdure profile query --help`"};
}

Result<Answer> ask_shared(const std::vector<std::string>& paths, std::size_t most_rows) {
  std::vector<NamedProfile> jobs;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    PERDURE_ASSIGN(Profile profile, open_and_warn(path));
    if (!seen.insert(std::filesystem::canonical(path)).second) {
      return make_error(ErrorKind::invalid_argument, "{} is given twice", path);
    }
    jobs.push_back({path, std::move(profile)});
  }
  return find_shared_files(jobs, most_rows);
}

Result<Answer> ask_window(const Arguments& arguments, const std::string& path,
                          std::size_t most_rows) {
  PERDURE_ASSIGN(const Duration from, arguments.time(query_from));
  PERDURE_ASSIGN(const Duration to, arguments.time(query_to, Duration::max()));
  if (to <= from) return Error{ErrorKind::invalid_argument, "--to must be later than --from"};
  PERDURE_ASSIGN(Profile profile, open_and_warn(path));
  PERDURE_ASSIGN(const Answer run, profile.look_up("SELECT 1 FROM run WHERE events > 0"));
  if (run.rows.empty()) {
    return make_error(ErrorKind::unsupported,
                      "{} has no timeline to take a window of; a Darshan log has one only if the "
                      "job ran with DXT_ENABLE_IO_TRACE=1",
                      path);
  }
  PERDURE_ASSIGN(Answer answer, profile.window(from.count(), to.count()));
  answer.keep_first(most_rows);
  return answer;
}

Result<Answer> ask_sql(Profile& profile, const std::string& sql, std::size_t most_rows) {
  Result<Answer> answer = profile.select(sql, most_rows);
  if (!answer.is(ErrorKind::invalid_argument)) return answer;
  const std::string& cause = answer.error().message;
  if (cause.find("authoriz") != std::string::npos || cause.find("modif") != std::string::npos) {
    return Error{ErrorKind::invalid_argument, "--sql can only read: give a SELECT"};
  }
  return make_error(ErrorKind::invalid_argument, "--sql: {}{}", printable(cause),
                    cause.starts_with("no such")
                        ? "; the main tables are events, totals, samples and processes, and "
                          "`SELECT * FROM events LIMIT 1` shows the columns of one"
                        : "");
}

Result<Answer> ask_question(const Arguments& arguments, std::size_t most_rows) {
  const std::vector<std::string> paths = arguments.all(queried_runs);
  if (arguments.has(query_shared)) return ask_shared(paths, most_rows);
  if (asks_for_window(arguments)) return ask_window(arguments, paths[0], most_rows);
  PERDURE_ASSIGN(Profile profile, open_and_warn(paths[0]));
  if (arguments.has(query_sql)) return ask_sql(profile, arguments.text(query_sql), most_rows);
  PERDURE_ASSIGN(const std::string table, table_grouped_by(arguments));
  return profile.look_up(
      "SELECT * FROM " + (arguments.has(query_stragglers) ? "stragglers" : table), most_rows);
}

std::string_view empty_answer(const Arguments& arguments) {
  if (arguments.has(query_shared)) return "the runs share no file";
  if (arguments.has(query_stragglers)) return "no stragglers";
  if (asks_for_window(arguments)) return "no calls in that time";
  const bool is_by_phase = table_grouped_by(arguments).value_or("") == "by_phase";
  return is_by_phase ? "the run marks no phases" : "the run has no such calls";
}

Result<Exit> query_profile(const Arguments& arguments) {
  PERDURE_TRY(check_question(arguments));
  const bool is_exact = arguments.has(json_flag) || arguments.has(query_sql);
  PERDURE_ASSIGN(const auto given_limit, arguments.number(query_limit, 0));
  const std::uint32_t limit =
      given_limit.value_or(is_exact ? rows_for_a_program : rows_on_a_screen);
  PERDURE_ASSIGN(const Answer answer, ask_question(arguments, limit == 0 ? all_rows : limit));

  if (arguments.has(json_flag)) {
    print_json({{"rows", json_of_rows(answer)}, {"more", answer.has_more}});
  } else if (is_exact) {
    print_exact(answer);
  } else if (answer.rows.empty()) {
    fmt::print("{}\n", empty_answer(arguments));
  } else {
    print_readable(answer);
  }
  if (answer.has_more && !given_limit) {
    const std::string note = fmt::format("these are the first {} rows; --limit 0 gives all", limit);
    is_exact ? warn(note) : fmt::print("({})\n", note);
  }
  return Exit::success;
}

}  // namespace

Verb query_action() {
  return {"query",
          "Answer a question about a run, built in or in SQL",
          {queried_runs, query_by, query_stragglers, query_from, query_to, query_shared, query_sql,
           query_limit, json_flag},
          query_profile};
}

}  // namespace perdure::cli
