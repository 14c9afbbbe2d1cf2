// `perdure profile` and `perdure stagger`. They are a program of their own, so that `perdure` runs
// without their libraries.

#include "actions.hpp"
#include "command_line.hpp"

int main(int argc, char** argv) {
  using namespace perdure::cli;
  Verb profile{"profile", "Record what a run spent its time on, and explain why runs differ"};
  profile.actions.push_back(record_action());
  profile.actions.push_back(show_action());
  profile.actions.push_back(query_action());
  profile.actions.push_back(compare_action());
  profile.actions.push_back(export_action());

  Verb stagger{"stagger", "Plan which jobs run together, so that they share the cache"};
  stagger.actions = stagger_actions();

  return run_program(std::vector{profile, stagger},
                     std::vector<std::string>(argv + 1, argv + argc));
}
