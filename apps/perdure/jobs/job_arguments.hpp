#pragma once

// What the verbs about jobs share.

#include "cluster/jobs/job_folder.hpp"
#include "verb.hpp"

namespace perdure::cli {

inline constexpr Parameter job_argument{"NAME", Arity::required,
                                        "The job, as `perdure jobs` has it"};
inline constexpr Parameter jobs_dir_option{
    "--jobs-dir", Arity::optional, "The folder of jobs (default: ~/.local/state/perdure/jobs)",
    "DIR"};
inline constexpr Parameter deadline_option{"--deadline", Arity::required,
                                           "By when the job's resources must be free", "TIME"};
inline constexpr Parameter retries_option{"--retries", Arity::optional,
                                          "How often to relaunch it after a crash", "N"};
inline constexpr Parameter system_option{
    "--on", Arity::optional,
    "Keep it to a composed system, whose service may suspend it to swap a block", "SYSTEM"};

/// An absolute path.
Result<std::string> jobs_dir(const Arguments& arguments);

struct FoundJob {
  jobs::JobFolder folder;
  jobs::JobStatus status;
};

Result<FoundJob> find_job(const Arguments& arguments);

}  // namespace perdure::cli
