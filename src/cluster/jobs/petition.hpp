#pragma once

#include "cluster/jobs/job_folder.hpp"

namespace perdure::jobs {

/// One request to a job's supervisor, from its sender's side. Destroying it withdraws the request,
/// which lets a job that it has preempted go on.
class Petition {
 public:
  Petition(JobFolder folder, Clock& clock, Request request);
  ~Petition();
  Petition(const Petition&) = delete;
  Petition& operator=(const Petition&) = delete;

  Status send();
  /// The job's status, once the supervisor has taken the request up. Fails if that refuses, stays
  /// silent or dies.
  Result<std::optional<JobStatus>> look();
  /// Brings the deadline forward to that time from now, unless it is about as near already.
  Status hurry(Duration left);

  /// The job stays preempted while that process lives, even if this one doesn't.
  void add_holder(pid_t process);
  /// Call it at least every few seconds, for as long as the job is to stay preempted.
  void renew();

 private:
  JobFolder folder_;
  Clock& clock_;
  Request request_;
  std::string id_;
  bool is_taken_up_ = false;
};

}  // namespace perdure::jobs
