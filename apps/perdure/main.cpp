#include "command_line.hpp"
#include "verbs/verbs.hpp"

int main(int argc, char** argv) {
  using namespace perdure::cli;
  const std::vector<Verb> verbs{
      ls_verb(),     show_verb(),    status_verb(),  verify_verb(),      prune_verb(),
      rm_verb(),     pin_verb(),     unpin_verb(),   reject_verb(),      accept_verb(),
      flush_verb(),  copy_verb(),    import_verb(),  fingerprint_verb(), export_verb(),
      diff_verb(),   profile_verb(), stagger_verb(), models_verb(),      run_verb(),
      jobs_verb(),   suspend_verb(), resume_verb(),  preempt_verb(),     pool_verb(),
      advise_verb(), fabric_verb(),  doctor_verb(),  bench_verb(),       demo_verb()};
  return run_program(verbs, std::vector<std::string>(argv + 1, argv + argc));
}
