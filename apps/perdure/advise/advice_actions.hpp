#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb advise_profile_action();
Verb advise_measure_action();
Verb advise_explore_action();
Verb advise_run_action();
Verb advise_list_action();
Verb advise_train_action();
Verb advise_predict_action();
Verb advise_place_action();

}  // namespace perdure::cli
