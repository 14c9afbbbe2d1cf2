#include "stagger/slurm_script.hpp"

#include <map>
#include <set>

#include "output/phrases.hpp"

namespace perdure::cli {
namespace {

constexpr std::string_view slurm_script_head = R"sh(#!/bin/sh
# Submits a plan of `perdure stagger`. Its arguments go to every sbatch.
# Jobs share a node's cache only on that node, so name one: --nodelist=NODE.
set -eu

# All or nothing.
submitted=
trap '[ -z "$submitted" ] || scancel $submitted' EXIT
trap 'exit 1' HUP INT TERM

submit() {
  name=$1
  shift
  id=$(sbatch --parsable --kill-on-invalid-dep=yes --job-name="$name" --chdir="$folder" "$@")
  id=${id%%;*}
  submitted="$submitted $id"
  printf '%s %s\n' "$id" "$name"
}

)sh";

std::string dependency_option(const std::vector<stagger::JobId>& needs,
                              std::set<stagger::JobId> before) {
  std::vector<std::string> terms;
  for (const stagger::JobId need : needs) {
    before.erase(need);
    terms.push_back(fmt::format("afterok:$job{}", need));
  }
  for (const stagger::JobId job : before) terms.push_back(fmt::format("afterany:$job{}", job));
  return terms.empty() ? "" : fmt::format(" --dependency=\"{}\"", joined(terms, ","));
}

/// Slurm's own delays after a dependency are whole minutes, and count from the other's start.
std::string wrapped_command(const BatchJob& job, double delay_seconds) {
  std::string line = delay_seconds > 0 ? fmt::format("sleep {:.3f}; exec", delay_seconds) : "exec";
  for (const std::string& word : job.command) line += ' ' + shell_word(word);
  return line;
}

}  // namespace

std::string slurm_script(const BatchPlan& plan) {
  std::string script =
      fmt::format("{}folder={}\n", slurm_script_head, shell_word(plan.batch.folder));
  std::map<std::uint32_t, std::set<stagger::JobId>> groups;
  for (const auto& [turn, slot_from] : predicted_handovers(plan)) {
    std::set<stagger::JobId> before;
    if (turn.group != stagger::no_group) {
      const auto group = groups.try_emplace(turn.group).first;
      group->second.insert(turn.job);
      if (group != groups.begin()) before = std::prev(group)->second;
    }
    if (slot_from) before.insert(*slot_from);

    const BatchJob& job = plan.batch.jobs[turn.job];
    script += "\nsubmit " + shell_word(job.name);
    script += dependency_option(plan.batch.needs[turn.job], std::move(before)) + " \"$@\"";
    for (const std::string& option : job.slurm_options) script += ' ' + shell_word(option);
    script += fmt::format(" \\\n  --wrap={}\njob{}=$id\n",
                          shell_word(wrapped_command(job, turn.delay_seconds)), turn.job);
  }
  return script + "\nsubmitted=\n";
}

}  // namespace perdure::cli
