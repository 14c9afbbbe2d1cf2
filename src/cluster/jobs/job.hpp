#pragma once

// What is on record about a job, in its folder.

#include <sys/types.h>

#include "checkpoint/stopping/mailbox.hpp"

namespace perdure::jobs {

inline constexpr int exit_suspended = 75;

/// One that signs a record anew from time to time, so that other hosts can tell that it lives.
struct Signer {
  std::string host;
  std::uint64_t machine = 0;
  std::uint32_t pid = 0;
  std::uint64_t start = 0;

  static Signer of(pid_t process);
  bool is_here() const;
  /// `signed_at` is when it last did.
  bool is_alive(WallTime signed_at, WallTime now) const;

  static void fields(auto& self, auto&& field) {
    field("host", self.host);
    field("machine", self.machine);
    field("pid", self.pid);
    field("start", self.start);
  }
};

/// How to run the job again. Only its owner can read it.
struct Recipe {
  std::vector<std::string> command;
  std::string folder;
  std::vector<std::string> settings;  ///< "NAME=value".
  std::uint32_t retries = 0;
  std::vector<std::uint32_t> managers;
  Duration signal_deadline = std::chrono::seconds(30);
  bool is_transparent = false;
  std::string system;  ///< A composed one that it runs on.
  std::string cgroup;  ///< A delegated one, to confine it in.

  static void fields(auto& self, auto&& field) {
    field("command", self.command);
    field("folder", self.folder);
    field("settings", self.settings);
    field("retries", self.retries);
    field("managers", self.managers);
    field("signal_deadline", self.signal_deadline);
    field("is_transparent", self.is_transparent);
    field("system", self.system);
    field("cgroup", self.cgroup);
  }
};

/// To suspend. One that preempts stays in place for as long as the job is to wait.
struct Request {
  Duration deadline{0};
  WallTime sent;
  bool preempts = false;
  WallTime renewed;
  std::vector<Signer> holders;

  static void fields(auto& self, auto&& field) {
    field("deadline", self.deadline);
    field("sent", self.sent);
    field("preempts", self.preempts);
    field("renewed", self.renewed);
    field("holders", self.holders);
  }
};

struct Refusal {
  std::string request;
  std::string reason;

  static void fields(auto& self, auto&& field) {
    field("request", self.request);
    field("reason", self.reason);
  }
};

struct Suspension {
  std::string request;  ///< Empty if a signal or the time limit began it.
  WallTime began;
  Duration deadline{0};
  SuspendPlan plan;
  std::uint64_t staged_bytes = 0;  ///< Still in memory, once the processes have ended.

  bool is_over = false;
  Duration took{0};
  bool is_saved = false;
  bool is_stranded = false;  ///< Staging couldn't be drained.
  Duration lost{0};
  std::string failure;

  static void fields(auto& self, auto&& field) {
    field("request", self.request);
    field("began", self.began);
    field("deadline", self.deadline);
    field("plan", self.plan);
    field("staged_bytes", self.staged_bytes);
    field("is_over", self.is_over);
    field("took", self.took);
    field("is_saved", self.is_saved);
    field("is_stranded", self.is_stranded);
    field("lost", self.lost);
    field("failure", self.failure);
  }
};

/// `lost` is never stored: it is any of the first three without a supervisor.
enum class JobState : std::uint8_t {
  running,
  suspending,
  preempted,
  suspended,
  finished,
  failed,
  lost
};

std::string_view name_of(JobState state);
constexpr bool is_supervised(JobState state) { return state <= JobState::preempted; }

struct JobStatus {
  JobState state = JobState::running;
  Signer supervisor;
  WallTime signed_at;
  WallTime launched;
  std::uint32_t launches = 0;
  std::string command;         ///< Fit for others to see.
  std::string scheduler_job;   ///< If it has one, its nodes go when it is suspended.
  std::uint32_t requeues = 0;  ///< Of that.
  bool is_transparent = false;
  std::uint32_t owner = 0;
  std::vector<std::uint32_t> managers;
  std::optional<JobPace> pace;
  std::uint64_t memory = 0;
  std::optional<Milestone> version;
  std::optional<std::uint32_t> exit_status;
  std::optional<Suspension> suspension;  ///< The latest.
  std::vector<Refusal> refusals;         ///< The last few.

  Demand demand_for(Duration time, bool preempts) const {
    return {time, preempts || scheduler_job.empty(), preempts};
  }
  /// The work that a kill would undo.
  Duration unsaved(WallTime now) const;
  /// Why that user can't have it suspended now, or "".
  std::string objection(std::string_view name, uid_t user, bool preempts) const;

  static void fields(auto& self, auto&& field) {
    field("state", self.state);
    field("supervisor", self.supervisor);
    field("signed_at", self.signed_at);
    field("launched", self.launched);
    field("launches", self.launches);
    field("command", self.command);
    field("scheduler_job", self.scheduler_job);
    field("requeues", self.requeues);
    field("is_transparent", self.is_transparent);
    field("owner", self.owner);
    field("managers", self.managers);
    field("pace", self.pace);
    field("memory", self.memory);
    field("version", self.version);
    field("exit_status", self.exit_status);
    field("suspension", self.suspension);
    field("refusals", self.refusals);
  }
};

/// The name, or else the number.
std::string user_name(uid_t user);
Result<uid_t> find_user(const std::string& name_or_number);

}  // namespace perdure::jobs
