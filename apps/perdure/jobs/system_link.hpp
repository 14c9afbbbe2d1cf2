#pragma once

#include "cluster/jobs/job.hpp"
#include "system/child_process.hpp"

namespace perdure::cli {

/// A supervisor's tie to the composed system that its job runs on.
class SystemLink {
 public:
  /// Returns once this process is confined to the system.
  static Result<std::unique_ptr<SystemLink>> open(const jobs::Recipe& recipe,
                                                  const std::string& jobs_dir,
                                                  const std::string& job);
  ~SystemLink();

  /// Passes on what there is to say. Call it often.
  void follow();
  /// After a crash: whether it may yet turn out that a block has failed. Call it until it says no.
  bool is_in_doubt();
  /// Before each launch. Gives the variables of the system as it is now.
  std::vector<std::string> prepare();

 private:
  explicit SystemLink(ChildProcess attendant) : attendant_(std::move(attendant)) {}
  void listen(Duration patience);

  ChildProcess attendant_;
  std::vector<std::string> variables_;
  std::string failure_;
  std::optional<Instant> doubted_until_;
  bool is_ready_ = false;
  bool is_cleared_ = false;
};

}  // namespace perdure::cli
