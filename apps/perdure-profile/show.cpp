// perdure profile show

#include <algorithm>
#include <array>

#include "actions.hpp"
#include "answers.hpp"
#include "output/phrases.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter shown_run{"RUN", Arity::required,
                              "A recording, a Darshan log, or a Chrome or DFTracer trace"};

constexpr std::size_t rows_in_a_glance = 5;

// A clock that is past 2001 is taken to count from 1970.
constexpr std::string_view facts_of_run = R"(
SELECT source, nullif(command, '') AS command,
       iif(began_ns > 1e18, strftime('%Y-%m-%dT%H:%M:%SZ', began_ns / 1000000000, 'unixepoch'), NULL)
         AS started,
       duration_ns / 1e9 AS seconds, ranks, (SELECT count(*) FROM processes) AS processes,
       (SELECT count(DISTINCT nullif(host, '')) FROM processes) AS hosts, events,
       (SELECT ifnull(max(id) + 1, 0) FROM files) AS files, used.*
FROM run, (SELECT sum(cpu_ns / 1e9) AS cpu_seconds, sum(runnable_ns / 1e9) AS runnable_seconds,
                  max(resident_bytes) AS resident_bytes, sum(device_bytes_read) AS device_bytes_read,
                  sum(device_bytes_written) AS device_bytes_written FROM usage) AS used)";

struct GlanceSection {
  const char* key;
  std::string_view table;
  std::string_view heading;
  std::string_view option;  ///< Of `query`, to see more.
};

constexpr std::array<GlanceSection, 4> glance_sections{{
    {"top_phases", "by_phase", "Phases", "--by phase"},
    {"top_operations", "by_operation", "Operations", "--by operation"},
    {"top_files", "by_file", "Files", "--by file"},
    {"stragglers", "stragglers", "Stragglers", "--stragglers"},
}};

struct Glance {
  Answer facts;
  bool has_ranks = false;
  Answer layers;
  std::vector<Answer> sections;
};

Result<Glance> take_glance(Profile& profile) {
  Glance glance;
  PERDURE_ASSIGN(glance.facts, profile.look_up(facts_of_run));
  PERDURE_ASSIGN(const Answer ranked,
                 profile.look_up("SELECT 1 FROM processes WHERE rank >= 0", 1));
  glance.has_ranks = !ranked.rows.empty();
  PERDURE_ASSIGN(glance.layers, profile.look_up("SELECT * FROM by_layer"));
  for (const GlanceSection& section : glance_sections) {
    PERDURE_ASSIGN(
        glance.sections.emplace_back(),
        profile.look_up(fmt::format("SELECT * FROM {}", section.table), rows_in_a_glance));
  }
  return glance;
}

void print_glance_as_json(const Glance& glance, const Profile& profile) {
  Json::Object document = json_of_row(glance.facts, glance.facts.rows.at(0));
  for (const Layer layer :
       {Layer::posix, Layer::stdio, Layer::mpiio, Layer::mpi, Layer::perdure, Layer::other}) {
    Answer::Row totals(glance.layers.columns.size(), std::int64_t{0});
    for (const Answer::Row& row : glance.layers.rows) {
      if (std::get<std::string>(row[0]) == name_of(layer)) totals = row;
    }
    Json::Object fields = json_of_row(glance.layers, totals);
    fields.erase(fields.begin());
    document.emplace_back(name_of(layer), std::move(fields));
  }
  for (std::size_t i = 0; i < glance_sections.size(); ++i) {
    document.emplace_back(glance_sections[i].key, json_of_rows(glance.sections[i]));
  }
  document.emplace_back("warnings", json_array(profile.warnings()));
  document.emplace_back("index", profile.index_path().empty() ? Json() : profile.index_path());
  print_json(document);
}

std::string first_words_of(const std::string& command) {
  constexpr std::size_t longest = 200;
  if (command.size() <= longest) return command;
  return command.substr(0, std::min(command.rfind(' ', longest), longest)) + " ...";
}

void print_facts_of_run(const Glance& glance) {
  const Answer& facts = glance.facts;
  const auto cell = [&](std::string_view column) -> const Answer::Cell& {
    return facts.rows.at(0).at(std::ranges::find(facts.columns, column) - facts.columns.begin());
  };
  const auto has = [&](std::string_view column) { return cell(column) != Answer::Cell{}; };
  const auto text = [&](std::string_view column) { return readable_cell(column, cell(column)); };
  const auto count = [&](std::string_view column) {
    return static_cast<std::uint64_t>(std::get<std::int64_t>(cell(column)));
  };

  // Where no process has a rank, `ranks` counts the processes, unless the trace gives its own
  // number.
  const bool has_ranks = glance.has_ranks || count("ranks") != count("processes");
  std::vector<std::string> size;
  if (has_ranks) size.push_back(counted(count("ranks"), "rank"));
  if (!has_ranks || count("processes") > count("ranks")) {
    size.push_back(counted(count("processes"), "process", "processes"));
  }
  if (count("hosts") > 0) size.push_back(counted(count("hosts"), "host"));
  size.push_back(counted(count("files"), "file"));
  size.push_back(count("events") == 0 ? "no timeline" : counted(count("events"), "event"));

  Table table({{}, {}});
  if (has("command")) table.add({"command", first_words_of(text("command"))});
  table.add({"source", text("source")});
  table.add({"took", text("seconds") + (has("started") ? ", from " + text("started") : "")});
  table.add({"size", joined(size)});
  if (has("cpu_seconds")) {
    table.add({"CPU", fmt::format("{}, and {} waiting for a core", text("cpu_seconds"),
                                  text("runnable_seconds"))});
    table.add({"memory", text("resident_bytes") + " in the largest process"});
    table.add({"devices", fmt::format("{} read, {} written", text("device_bytes_read"),
                                      text("device_bytes_written"))});
  }
  table.print();
}

void print_glance(const Glance& glance) {
  print_facts_of_run(glance);
  if (glance.layers.rows.empty()) {
    fmt::print("\nThe run has no calls.\n");
  } else {
    fmt::print("\nLayers (times are summed over all processes)\n");
    print_readable(glance.layers, "  ");
  }
  for (std::size_t i = 0; i < glance_sections.size(); ++i) {
    const GlanceSection& section = glance_sections[i];
    const Answer& answer = glance.sections[i];
    if (answer.rows.empty()) continue;
    fmt::print("\n{}{}\n", section.heading,
               answer.has_more ? fmt::format(" (`query {}` has more)", section.option) : "");
    print_readable(answer, "  ");
  }
}

Result<Exit> show_profile(const Arguments& arguments) {
  PERDURE_ASSIGN(Profile profile, open_and_warn(arguments.text(shown_run)));
  PERDURE_ASSIGN(const Glance glance, take_glance(profile));
  if (arguments.has(json_flag)) {
    print_glance_as_json(glance, profile);
  } else {
    print_glance(glance);
  }
  return Exit::success;
}

}  // namespace

Verb show_action() { return {"show", "Summarise a run", {shown_run, json_flag}, show_profile}; }

}  // namespace perdure::cli
