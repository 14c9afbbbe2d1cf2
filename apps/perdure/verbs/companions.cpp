#include "system/companion.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

Result<Exit> pass_to_profiler(const char* verb, const Arguments& arguments) {
  std::vector<std::string> words = arguments.all(passed_on);
  words.insert(words.begin(), verb);
  return become(profile_companion, std::move(words));
}

}  // namespace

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

Verb profile_verb() {
  return {"profile",
          "Record what a run spent its time on, and explain why runs differ",
          {passed_on},
          [](const Arguments& arguments) { return pass_to_profiler("profile", arguments); },
          /*passes_arguments_on=*/true};
}

Verb stagger_verb() {
  return {"stagger",
          "Plan which jobs run together, so that they share the cache",
          {passed_on},
          [](const Arguments& arguments) { return pass_to_profiler("stagger", arguments); },
          /*passes_arguments_on=*/true};
}

}  // namespace perdure::cli
