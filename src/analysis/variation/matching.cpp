#include "analysis/variation/matching.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

namespace perdure::variation {
namespace {

constexpr std::array<std::string_view, 10> launcher_programs{
    "mpirun", "mpiexec", "orterun", "orted", "prterun",
    "prte",   "prted",   "srun",    "aprun", "hydra_pmi_proxy"};
constexpr std::array<std::string_view, 6> channel_prefixes{
    "pipe:", "socket:", "anon_inode:", "/proc/", "/sys/", "/dev/"};

/// Counts the runs that have a name. They must be added one after another.
class Census {
 public:
  explicit Census(std::size_t runs) : runs_(runs) {}

  void add(const std::string& name, std::size_t run) {
    std::size_t& so_far = counts_[name];
    if (so_far == run) ++so_far;
  }
  bool all_have(const std::string& name) const {
    const auto found = counts_.find(name);
    return found != counts_.end() && found->second == runs_;
  }

 private:
  std::size_t runs_;
  std::unordered_map<std::string, std::size_t> counts_;
};

/// A path that is matched part by part.
struct PathCursor {
  std::size_t run = 0;
  std::string* done = nullptr;
  std::string_view rest;

  /// With its slash, if it is a folder.
  std::string_view part() const {
    return rest.substr(0, std::min(rest.find('/'), rest.size() - 1) + 1);
  }
  void take(std::string name) {
    rest.remove_prefix(part().size());
    *done = std::move(name);
  }
};

enum class Blur : std::uint8_t { none, stem, all };

std::string blurred(const PathCursor& cursor, Blur blur) {
  const std::string_view part = cursor.part();
  if (blur == Blur::none) return *cursor.done + std::string(part);
  if (part.ends_with('/')) return *cursor.done + "*/";
  const std::size_t dot = blur == Blur::stem ? part.rfind('.') : std::string_view::npos;
  return *cursor.done + '*' + std::string(part.substr(std::min(dot, part.size())));
}

void match_next_parts(std::vector<PathCursor*> open, std::size_t runs) {
  for (const Blur blur : {Blur::none, Blur::stem, Blur::all}) {
    Census census(runs);
    for (const PathCursor* cursor : open) census.add(blurred(*cursor, blur), cursor->run);
    std::vector<PathCursor*> unmatched;
    for (PathCursor* cursor : open) {
      if (std::string name = blurred(*cursor, blur); census.all_have(name)) {
        cursor->take(std::move(name));
      } else {
        unmatched.push_back(cursor);
      }
    }
    open = std::move(unmatched);
  }
  for (PathCursor* cursor : open) cursor->take(blurred(*cursor, Blur::none));
}

std::string program_of(const TracedProcess& process) {
  const std::string word = process.command.substr(0, process.command.find(' '));
  return word.empty() ? "process" : word.substr(word.rfind('/') + 1);
}

bool launches_ranks(std::string_view program) {
  return std::ranges::count(launcher_programs, program.substr(0, program.find('.'))) > 0;
}

/// Process ids wrap, and threads race to their first event, but both seldom.
std::vector<std::size_t> in_starting_order(const std::vector<TracedProcess>& processes) {
  std::vector<std::size_t> order(processes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) { return processes[at].pid; });
  return order;
}

void match_roles(std::span<const Run> runs, Matching& matching) {
  Census commands(runs.size());
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const TracedProcess& one : runs[run].summary.processes) commands.add(one.command, run);
  }
  using Kind = std::pair<std::int32_t, std::string>;
  std::map<std::pair<Kind, int>, TraceId> known;
  std::map<std::string, int> namesakes;
  const std::vector<TraceId> nobody(runs.size(), no_id);
  matching.roles.push_back({.name = "all ranks", .processes = nobody});
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const std::vector<TracedProcess>& processes = runs[run].summary.processes;
    matching.of_run[run].roles.resize(processes.size());
    std::map<Kind, int> seen;
    for (const std::size_t at : in_starting_order(processes)) {
      const TracedProcess& process = processes[at];
      const std::string program = program_of(process);
      Kind kind{process.rank, ""};
      if (process.rank < 0) {
        kind.second = commands.all_have(process.command) ? process.command : program;
      }
      const auto [place, is_new] = known.try_emplace({kind, seen[kind]++}, matching.roles.size());
      if (is_new) {
        std::string name = process.rank < 0 ? program : fmt::format("rank {}", process.rank);
        if (const int number = ++namesakes[name]; number > 1) name += fmt::format(" #{}", number);
        matching.roles.push_back(
            {name, process.rank, launches_ranks(program), program == "perdured", nobody});
      }
      matching.roles[place->second].processes[run] = static_cast<TraceId>(at);
      matching.of_run[run].roles[at] = place->second;
    }
  }
}

void match_files(std::span<const Run> runs, Matching& matching) {
  std::vector<std::vector<std::string>> paths;
  for (const Run& run : runs) paths.push_back(run.summary.files);
  paths = shared_names(paths);
  std::unordered_map<std::string_view, TraceId> known;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const std::string& name : paths[run]) {
      const auto [place, is_new] = known.try_emplace(name, matching.files.size());
      if (is_new) matching.files.push_back(name);
      matching.of_run[run].files.push_back(place->second);
    }
  }
}

void match_operations(std::span<const Run> runs, Matching& matching) {
  std::map<std::pair<Layer, std::string>, TraceId> known;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const Operation& operation : runs[run].summary.operations) {
      const auto [place, is_new] =
          known.try_emplace({operation.layer, operation.name}, matching.operations.size());
      if (is_new) matching.operations.push_back(operation);
      matching.of_run[run].operations.push_back(place->second);
    }
  }
}

}  // namespace

std::vector<std::vector<std::string>> shared_names(
    const std::vector<std::vector<std::string>>& paths) {
  std::vector<std::vector<std::string>> names(paths.size());
  std::vector<PathCursor> cursors;
  for (std::size_t run = 0; run < paths.size(); ++run) {
    names[run].resize(paths[run].size());
    for (std::size_t at = 0; at < paths[run].size(); ++at) {
      cursors.push_back({run, &names[run][at], paths[run][at]});
    }
  }
  while (true) {
    std::erase_if(cursors, [](const PathCursor& cursor) { return cursor.rest.empty(); });
    if (cursors.empty()) return names;
    std::vector<PathCursor*> open;
    for (PathCursor& cursor : cursors) open.push_back(&cursor);
    match_next_parts(std::move(open), paths.size());
  }
}

bool is_channel(std::string_view path) {
  const auto starts_it = [&](std::string_view prefix) { return path.starts_with(prefix); };
  return !path.starts_with("/dev/shm/") && std::ranges::any_of(channel_prefixes, starts_it);
}

Matching match_runs(std::span<const Run> runs) {
  Matching matching;
  matching.of_run.resize(runs.size());
  match_roles(runs, matching);
  match_files(runs, matching);
  match_operations(runs, matching);
  return matching;
}

}  // namespace perdure::variation
