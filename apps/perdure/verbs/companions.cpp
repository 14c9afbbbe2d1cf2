#include "system/companion.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {

Verb bench_verb() {
  return {
      "bench",
      "Measure checkpoint and restart speed against this machine's limits",
      {passed_on},
      [](const Arguments& arguments) { return become(bench_companion, arguments.all(passed_on)); },
      /*passes_arguments_on=*/true};
}

Verb fabric_verb() {
  return {
      "fabric",
      "Compose systems from pooled resources, through Redfish",
      {passed_on},
      [](const Arguments& arguments) { return become(fabric_companion, arguments.all(passed_on)); },
      /*passes_arguments_on=*/true};
}

}  // namespace perdure::cli
