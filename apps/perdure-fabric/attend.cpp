// The child of `perdure run --on` that speaks for its job. See cluster/jobs/attendance.hpp.

#include <csignal>

#include "actions.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "cluster/fabric/device.hpp"
#include "cluster/jobs/attendance.hpp"
#include "cluster/jobs/petition.hpp"
#include "confinement.hpp"
#include "connection.hpp"

namespace perdure::cli {
namespace {

using namespace std::chrono_literals;
namespace attendance = jobs::attendance;

constexpr Parameter attended_system{"SYSTEM", Arity::required, "Its id, or its name"};
constexpr Parameter attended_folder{"JOBS", Arity::required, "The folder of jobs"};
constexpr Parameter attended_job{"NAME", Arity::required, "The job"};
constexpr Parameter attended_cgroup{"--cgroup", Arity::optional, "A delegated cgroup", "DIR"};

constexpr Duration between_reports = 200ms;
constexpr Duration between_readings = 1s;
/// For a job that only gains by stopping.
constexpr Duration unhurried = 5min;

void tell_supervisor(std::string_view word, std::string_view text = "") {
  fmt::print("{}{}\n", word, text);
}

Result<std::string> find_system(http::RedfishClient& client, const std::string& name) {
  PERDURE_ASSIGN(const http::Document all, client.get("/overview"));
  fabric::Names ids;
  for (const http::Document& system : http::items_at(all, "systems")) {
    if (http::text_at(system, "id") == name) return name;
    if (http::text_at(system, "name") == name) ids.push_back(http::text_at(system, "id"));
  }
  if (ids.size() == 1) return ids[0];
  return make_error(ErrorKind::not_found, "{}; `perdure fabric status` lists them by id",
                    ids.empty() ? "there is no such system" : "several have that name");
}

class Attendant {
 public:
  Attendant(http::RedfishClient& client, const std::string& system, const Arguments& arguments)
      : client_(client),
        system_(system),
        actions_("/redfish/v1/Systems/" + system + "/Actions/Oem/Perdure."),
        jobs_dir_(arguments.text(attended_folder)),
        name_(arguments.text(attended_job)),
        confinement_(supervisor_, arguments.text(attended_cgroup)) {}

  Status run(const sigset_t& signals) {
    Status going;
    for (int signal = 0;
         going.ok() && signal != attendance::end_signal && ::getppid() == supervisor_;) {
      if (signal == attendance::crash_signal) {
        is_in_doubt_ = true;
        (void)client_.send("POST", actions_ + "Inspect", http::Document::object());
      }
      const Status stepped = step();
      // Once the job runs, it goes on without the service.
      if (!has_begun_) going = stepped;
      if (has_begun_) note_trouble(stepped);
      if (is_in_doubt_ && !petition_) tell_supervisor(attendance::own_fault);
      is_in_doubt_ = false;
      const timespec pause{0, (petition_ ? between_reports / 4 : between_reports).count()};
      signal = ::sigtimedwait(&signals, nullptr, &pause);
    }
    // A job that just falls silent holds drains up.
    for (int tries = has_begun_ ? 4 : 1; !report("Ended").ok() && --tries > 0;) clock_.sleep(500ms);
    return going;
  }

 private:
  void note_trouble(const Status& stepped) {
    if (std::exchange(is_troubled_, !stepped.ok()) || stepped.ok()) return;
    tell_supervisor("", fmt::format("warning: system {}: {}", system_, stepped.error().message));
  }

  Result<http::Document> report(const char* state) {
    http::Document body{{"Id", id_}, {"Name", name_}, {"Host", host_name()}, {"State", state}};
    if (clock_.now() >= next_reading_) {
      next_reading_ = clock_.now() + between_readings;
      const auto readings = confinement_.measure();
      if (has_begun_ && !petition_) body["Use"] = readings;
    }
    PERDURE_ASSIGN(http::Resource answer, client_.send("POST", actions_ + "Attend", body));
    return std::move(answer.body);
  }

  bool is_stopped() {
    if (!has_begun_) return true;
    if (!petition_ || has_stopped_) return petition_.has_value();
    const auto status = petition_->look();
    has_stopped_ = status.ok() && *status && (*status)->suspension->is_over;
    // Another has got there first. It is asked again, in case that lets it go on.
    if (!status.ok()) petition_.reset();
    return has_stopped_;
  }

  Status step() {
    if (petition_) petition_->renew();
    const bool was_stopped = is_stopped();
    PERDURE_ASSIGN(const http::Document answer, report(was_stopped ? "Stopped" : "Running"));
    if (answer.contains("StopWithinSeconds")) {
      const std::chrono::duration<double> seconds(http::number_at(answer, "StopWithinSeconds"));
      return stop(std::chrono::duration_cast<Duration>(seconds), http::text_at(answer, "Cause"));
    }
    PERDURE_ASSIGN(const Grant grant, grant_in(answer));
    PERDURE_TRY(confinement_.keep_to(grant.cores));
    if (grant.variables != variables_ || !has_begun_) {
      variables_ = grant.variables;
      tell_supervisor(attendance::forget);
      for (const auto& [name, value] : variables_)
        tell_supervisor(attendance::variable, name + '=' + value);
      if (!was_stopped && !petition_) return relaunch();
    }
    if (!std::exchange(has_begun_, true)) tell_supervisor(attendance::ready);
    if (was_stopped) petition_.reset();
    if (!petition_) cause_.clear();
    return {};
  }

  /// A process can't be given other GPUs or folders while it runs.
  Status relaunch() {
    PERDURE_ASSIGN(const auto folder, jobs::JobFolder::find(jobs_dir_, name_));
    PERDURE_ASSIGN(const jobs::JobStatus status, folder.status(clock_.wall()));
    if (status.pace) return stop(unhurried, "it has other blocks now");
    tell_supervisor(
        "",
        fmt::format(
            "system {} has changed; job {} has no store open, so it isn't restarted to see that",
            system_, name_));
    return {};
  }

  Status stop(Duration deadline, const std::string& cause) {
    if (cause_.empty())
      tell_supervisor(
          "", fmt::format("job {} must wait for system {}: {}", name_, system_, printable(cause)));
    cause_ = cause;
    if (!has_begun_) return {};
    if (petition_) return petition_->hurry(deadline);
    PERDURE_ASSIGN(jobs::JobFolder folder, jobs::JobFolder::find(jobs_dir_, name_));
    has_stopped_ = false;
    petition_.emplace(std::move(folder), clock_,
                      jobs::Request{.deadline = deadline, .sent = clock_.wall(), .preempts = true});
    return petition_->send();
  }

  Clock& clock_ = real_clock();
  const pid_t supervisor_ = ::getppid();
  const std::string id_ = fmt::format("{:016x}", random_id());
  http::RedfishClient& client_;
  const std::string system_;
  const std::string actions_;
  const std::string jobs_dir_;
  const std::string name_;
  Confinement confinement_;
  std::optional<jobs::Petition> petition_;
  std::map<std::string, std::string> variables_;
  std::string cause_;
  Instant next_reading_;
  bool has_begun_ = false;
  bool has_stopped_ = false;
  bool is_in_doubt_ = false;
  bool is_troubled_ = false;
};

Result<Exit> attend(const Arguments& arguments) {
  // Signals to the whole job are for the supervisor.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {attendance::end_signal, attendance::crash_signal, SIGTERM, SIGUSR1,
                           SIGINT, SIGHUP, SIGQUIT, SIGPIPE}) {
    sigaddset(&signals, signal);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  const Status done = [&]() -> Status {
    PERDURE_ASSIGN(http::RedfishClient::Options options, service_of(arguments));
    options.connection.timeout = 5s;
    options.task_limit = 1min;
    http::RedfishClient client(std::move(options));
    PERDURE_ASSIGN(const std::string system, find_system(client, arguments.text(attended_system)));
    return Attendant(client, system, arguments).run(signals);
  }();
  if (!done.ok()) tell_supervisor(attendance::failure, done.error().message);
  return done.ok() ? Exit::success : Exit::failure;
}

}  // namespace

Verb attend_action() {
  return {.name = "attend",
          .summary = "Speak for a job; `perdure run --on` starts this",
          .parameters = {attended_system, attended_folder, attended_job, attended_cgroup},
          .run = attend,
          .is_internal = true};
}

}  // namespace perdure::cli
