#include "advise/advice_actions.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {

Verb advise_verb() {
  Verb verb{"advise", "Learn what far memory costs workloads, and choose what goes there"};
  verb.actions = {advise_measure_action(), advise_profile_action(), advise_explore_action(),
                  advise_run_action(),     advise_list_action(),    advise_train_action(),
                  advise_predict_action(), advise_place_action()};
  return verb;
}

}  // namespace perdure::cli
