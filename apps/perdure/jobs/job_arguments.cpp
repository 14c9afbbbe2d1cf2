#include "jobs/job_arguments.hpp"

#include <filesystem>

namespace perdure::cli {

Result<std::string> jobs_dir(const Arguments& arguments) {
  std::string folder = arguments.text(jobs_dir_option);
  if (folder.empty()) {
    PERDURE_ASSIGN(folder, jobs::default_jobs_dir());
  }
  std::error_code error;
  // One spelling, by which a job's processes can be found again.
  std::string resolved =
      std::filesystem::weakly_canonical(std::filesystem::absolute(folder, error), error);
  if (error) return system_failure("use", folder, error.value());
  if (resolved.size() > 1 && resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

Result<FoundJob> find_job(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::string folder_of_jobs, jobs_dir(arguments));
  PERDURE_ASSIGN(jobs::JobFolder folder,
                 jobs::JobFolder::find(folder_of_jobs, arguments.text(job_argument)));
  PERDURE_ASSIGN(jobs::JobStatus status, folder.status(real_clock().wall()));
  return FoundJob{std::move(folder), std::move(status)};
}

}  // namespace perdure::cli
