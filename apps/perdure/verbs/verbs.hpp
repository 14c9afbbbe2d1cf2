#pragma once

#include "verb.hpp"

namespace perdure::cli {

Verb accept_verb();
Verb advise_verb();
Verb bench_verb();
Verb copy_verb();
Verb demo_verb();
Verb diff_verb();
Verb doctor_verb();
Verb fabric_verb();
Verb profile_verb();
Verb stagger_verb();
Verb fingerprint_verb();
Verb export_verb();
Verb flush_verb();
Verb import_verb();
Verb jobs_verb();
Verb ls_verb();
Verb models_verb();
Verb pin_verb();
Verb pool_verb();
Verb preempt_verb();
Verb prune_verb();
Verb reject_verb();
Verb resume_verb();
Verb rm_verb();
Verb run_verb();
Verb show_verb();
Verb status_verb();
Verb suspend_verb();
Verb unpin_verb();
Verb verify_verb();

}  // namespace perdure::cli
