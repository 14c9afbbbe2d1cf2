#include "native_trial.hpp"

#include <cerrno>
#include <fstream>

#include "launcher.hpp"

namespace perdure::bench {

Result<NativeTrial> NativeTrial::create(const Plan& plan, const std::string& folder) {
  PERDURE_ASSIGN(auto tiers, TemporaryFolder::create(folder));
  PERDURE_ASSIGN(auto memory, TemporaryFolder::create(plan.memory_folder));
  return NativeTrial(plan, std::move(tiers), std::move(memory));
}

Result<Samples> NativeTrial::run(Script script, Section& section, int ranks) const {
  script.settings["persistent"] = script.ranks_are_nodes ? "none" : persistent();
  if (script.ranks_are_nodes) script.settings["scratch"] = memory_.path();
  script.settings["staging_dir"] = memory_.path();
  // A file, since a restore under another command line earns a warning.
  const std::string file = tiers_.path() + "/script.json";
  if (!(std::ofstream(file) << to_text(script)).flush())
    return system_failure("write", file, errno);
  PERDURE_ASSIGN(const std::vector<std::string> output,
                 launch(plan_, {"perdure-bench", {std::string(job_flag), file}, ranks}));
  Samples samples;
  for (const std::string& line : output) {
    samples.add_result(line);
    if (line.starts_with("perdure: ")) section.note_once(line);
  }
  if (script.ranks_are_nodes) return samples;
  const SpaceUse use = space_used_by(persistent());
  samples.add("stored_bytes", static_cast<double>(use.bytes));
  samples.add("files", static_cast<double>(use.files));
  return samples;
}

Result<Samples> run_on_disk(const Plan& plan, const Script& script, Section& section) {
  PERDURE_ASSIGN(const NativeTrial trial, NativeTrial::create(plan, plan.folder));
  return trial.run(script, section);
}

}  // namespace perdure::bench
