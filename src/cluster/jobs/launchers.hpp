#pragma once

// What Perdure knows of mpirun, srun and their like.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"

namespace perdure::jobs {

/// Whether a program of that name may have processes on other nodes.
bool is_launcher(std::string_view program);

/// Tells a word that starts the launched program from an option's value.
using IsProgram = std::function<bool(const std::string& word)>;

/// The same command for another number of ranks.
Result<std::vector<std::string>> with_ranks(std::vector<std::string> command, std::uint32_t ranks,
                                            const IsProgram& is_program);

/// "5:00", "1:30:00" or "2-00:00:00", as squeue gives the time left.
std::optional<Duration> parse_slurm_time(std::string_view text);

}  // namespace perdure::jobs
