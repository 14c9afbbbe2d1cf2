#include "doctor/diagnosis_report.hpp"
#include "store_arguments.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter optional_store{
    store_argument.name, Arity::optional,
    "A store's folder or a settings file; without one, what the environment says"};

Result<Exit> run_doctor(const Arguments& arguments) {
  PERDURE_ASSIGN(const SettingsSources sources, settings_sources(arguments));
  const Diagnosis diagnosis = diagnose(sources);
  (arguments.has(json_flag) ? print_diagnosis_as_json : print_diagnosis)(diagnosis);
  return diagnosis.problems.empty() ? Exit::success : Exit::negative;
}

}  // namespace

Verb doctor_verb() {
  return {"doctor",
          "Check the settings, the tiers and this machine",
          {optional_store, json_flag, scratch_option, set_option},
          run_doctor};
}

}  // namespace perdure::cli
