#include "demo/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace perdure::cli {
namespace {

/// The user's own settings, and what would make the launcher spread over a scheduler's nodes.
constexpr std::array<std::string_view, 6> hidden_prefixes{"PERDURE_", "VELOC_", "SLURM_",
                                                          "PBS_",     "LSB_",   "PE_HOSTFILE="};

}  // namespace

/// MPI is steered by variables, since each implementation refuses the others' flags.
std::vector<std::string> demo_environment(const Workspace& workspace,
                                          std::vector<std::string> variables) {
  variables.insert(
      variables.end(),
      {"PERDURE_STAGING_DIR=" + workspace.shared_memory(), "OMPI_ALLOW_RUN_AS_ROOT=1",
       "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
       "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
       "OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none",
       "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_odls_base_sigkill_timeout=0",
       // Shared memory alone, in a way that containers allow, and with its files where we delete
       // them.
       "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader",
       "OMPI_MCA_btl_vader_single_copy_mechanism=none",
       "OMPI_MCA_btl_vader_backing_directory=" + workspace.shared_memory(),
       "TMPDIR=" + workspace.folder()});
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    const auto hides = [&](std::string_view prefix) { return variable.starts_with(prefix); };
    const auto sets = [&](const std::string& ours) { return ours.starts_with(name); };
    if (std::ranges::none_of(hidden_prefixes, hides) && std::ranges::none_of(variables, sets)) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

}  // namespace perdure::cli
