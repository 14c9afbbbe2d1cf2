#pragma once

// A user's jobs, as folders that every host sees. Each supervisor of a job has one of its own:
//
//     NAME/run-N/status, recipe, requests/ID, launch-M/
//
// The highest N is the current one. It appears whole, by a rename, which is how a name is claimed
// without a lock.

#include "cluster/jobs/job.hpp"

namespace perdure::jobs {

/// PERDURE_JOBS_DIR, or else perdure/jobs in the user's folder for state.
Result<std::string> default_jobs_dir();

Status check_job_name(std::string_view name);

/// Sorted.
Result<std::vector<std::string>> list_jobs(const std::string& jobs_dir);

/// Deletes the records of jobs that finished over a week ago.
void forget_finished_jobs(const std::string& jobs_dir, WallTime now);

class JobFolder {
 public:
  /// `not_found` says which jobs there are.
  static Result<JobFolder> find(const std::string& jobs_dir, const std::string& name);
  /// `busy` if the job has a supervisor. If that is on another host and has fallen silent, this
  /// waits until it is heard of or counts as lost.
  static Result<JobFolder> claim(const std::string& jobs_dir, const std::string& name,
                                 const Recipe& recipe, const JobStatus& status, Clock& clock);

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }

  /// Whether another supervisor has claimed the job since.
  bool is_superseded() const;

  Result<JobStatus> status(WallTime now) const;
  Status publish(const JobStatus& status) const;
  /// Refuses one that another user wrote.
  Result<Recipe> recipe() const;

  struct Received {
    std::string id;
    Request request;
    uid_t sender = 0;
  };
  /// Deletes whatever else has been put there.
  std::vector<Received> requests() const;
  Result<Request> request(const std::string& id) const;
  Status send(const std::string& id, const Request& request) const;
  void withdraw(const std::string& id) const;

 private:
  JobFolder(const std::string& jobs_dir, std::string name, std::uint64_t run);

  std::string name_;
  std::uint64_t run_;
  std::string path_;
};

}  // namespace perdure::jobs
