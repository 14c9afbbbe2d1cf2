// `perdure fabric`. It is a program of its own, so that `perdure` runs without its libraries.

#include <algorithm>

#include "actions.hpp"
#include "command_line.hpp"

int main(int argc, char** argv) {
  using namespace perdure::cli;
  Verb fabric{"fabric", "Compose systems from pooled resources, through Redfish"};
  for (const auto& some : {{serve_action()},
                           stack_actions(),
                           operator_actions(),
                           state_actions(),
                           {simulate_action(), attend_action()}}) {
    std::ranges::copy(some, std::back_inserter(fabric.actions));
  }
  std::vector<std::string> words(argv, argv + argc);
  words.front() = fabric.name;
  return run_program({&fabric, 1}, words);
}
