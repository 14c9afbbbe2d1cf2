#include "cluster/jobs/job_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/folder.hpp"
#include "base/host.hpp"
#include "checkpoint/stopping/record.hpp"

namespace perdure::jobs {
namespace {

constexpr std::string_view run_prefix = "run-";
constexpr Duration finished_job_life = std::chrono::hours(7 * 24);
constexpr std::size_t most_requests_at_once = 64;
/// Anyone can leave a request, which says who they are, and nobody can touch another's.
constexpr mode_t drop_box = 01733;

/// 0 if there is none.
Result<std::uint64_t> last_run(const std::string& job) {
  const auto entries = real_file_system().list(job);
  if (entries.is(ErrorKind::not_found)) return std::uint64_t{0};
  PERDURE_TRY(entries);
  std::uint64_t last = 0;
  for (const DirectoryEntry& entry : *entries) {
    if (!entry.name.starts_with(run_prefix)) continue;
    const auto run = whole_number<std::uint32_t>(entry.name.substr(run_prefix.size()));
    last = std::max<std::uint64_t>(last, run.value_or(0));
  }
  return last;
}

/// With that mode whatever the umask, also if it is there already.
Status make_own_folder(const std::string& path, mode_t mode) {
  struct stat facts {};
  if ((::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      ::lstat(path.c_str(), &facts) != 0) {
    return system_failure("create", path, errno);
  }
  if (!S_ISDIR(facts.st_mode) || facts.st_uid != ::geteuid()) {
    return make_error(ErrorKind::denied, "{} is not a folder of yours", path);
  }
  return ::chmod(path.c_str(), mode) == 0 ? Status{} : system_failure("create", path, errno);
}

Status prepare_run(const std::string& path, const Recipe& recipe, const JobStatus& status) {
  const bool is_managed = !recipe.managers.empty();
  PERDURE_TRY(make_own_folder(path, 0755));
  PERDURE_TRY(make_own_folder(path + "/requests", is_managed ? drop_box : S_IRWXU));
  PERDURE_TRY(record::write(path + "/status", status, record::readable_by_all, /*synced=*/true));
  return record::write(path + "/recipe", recipe, record::owner_only, /*synced=*/true);
}

Status await_vacancy(const JobFolder& folder, const JobStatus& mine, Clock& clock) {
  for (std::optional<WallTime> signed_before;; clock.sleep(std::chrono::milliseconds(500))) {
    const Result<JobStatus> theirs = folder.status(clock.wall());
    if (theirs.is(ErrorKind::unsupported)) return theirs.error();
    if (!theirs.ok() || !is_supervised(theirs->state)) return {};
    const Signer& supervisor = theirs->supervisor;
    // A scheduler requeues a job only once it has ended.
    if (!supervisor.is_here() && theirs->scheduler_job == mine.scheduler_job &&
        theirs->requeues < mine.requeues) {
      return {};
    }
    if (supervisor.is_here() || signed_before.value_or(theirs->signed_at) != theirs->signed_at) {
      return make_error(ErrorKind::busy, "job {} is {}, under process {} on {}", folder.name(),
                        name_of(theirs->state), supervisor.pid, supervisor.host);
    }
    signed_before = theirs->signed_at;
  }
}

}  // namespace

Result<std::string> default_jobs_dir() {
  std::string folder = environment_value("PERDURE_JOBS_DIR");
  if (folder.empty()) {
    folder = environment_value("XDG_STATE_HOME");
    if (!folder.starts_with('/')) folder = environment_value("HOME") + "/.local/state";
    if (folder == "/.local/state") {
      return Error{ErrorKind::invalid_argument,
                   "HOME is not set; name a folder for jobs with PERDURE_JOBS_DIR"};
    }
    folder += "/perdure/jobs";
  }
  return folder;
}

Status check_job_name(std::string_view name) {
  if (check_series_name(name).ok() && !name.starts_with('.') && !name.starts_with('-')) return {};
  return make_error(ErrorKind::invalid_argument,
                    "{} can't name a job: use up to 127 letters, digits, '_', '.' and '-', and "
                    "start with neither of the last two",
                    in_quotes(name));
}

Result<std::vector<std::string>> list_jobs(const std::string& jobs_dir) {
  const auto entries = real_file_system().list(jobs_dir);
  if (!entries.ok() && !entries.is(ErrorKind::not_found)) return entries.error();
  std::vector<std::string> names;
  for (const DirectoryEntry& entry : entries.value_or({})) {
    if (entry.is_directory && check_job_name(entry.name).ok() &&
        last_run(jobs_dir + '/' + entry.name).value_or(0) > 0) {
      names.push_back(entry.name);
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

void forget_finished_jobs(const std::string& jobs_dir, WallTime now) {
  for (const std::string& name : list_jobs(jobs_dir).value_or({})) {
    const Result<JobFolder> folder = JobFolder::find(jobs_dir, name);
    const Result<JobStatus> status = folder.ok() ? folder->status(now) : folder.error();
    if (status.ok() && status->state == JobState::finished && status->owner == ::geteuid() &&
        now - status->signed_at > finished_job_life && remove_tree(folder->path()).ok()) {
      (void)real_file_system().remove_directory(parent_of(folder->path()));
    }
  }
}

JobFolder::JobFolder(const std::string& jobs_dir, std::string name, std::uint64_t run)
    : name_(std::move(name)),
      run_(run),
      path_(fmt::format("{}/{}/{}{}", jobs_dir, name_, run_prefix, run)) {}

Result<JobFolder> JobFolder::find(const std::string& jobs_dir, const std::string& name) {
  PERDURE_TRY(check_job_name(name));
  const Result<std::uint64_t> run = last_run(jobs_dir + '/' + name);
  if (run.is(ErrorKind::denied)) {
    return make_error(ErrorKind::denied,
                      "{}; a job is open only to its owner, and to those named with `perdure run "
                      "--manager`",
                      run.error().message);
  }
  PERDURE_TRY(run);
  if (*run > 0) return JobFolder(jobs_dir, name, *run);
  const std::vector<std::string> names = list_jobs(jobs_dir).value_or({});
  const std::vector<std::string_view> views(names.begin(), names.end());
  return make_error(ErrorKind::not_found, "there is no job {} in {}; {}", name, jobs_dir,
                    names.empty() ? "`perdure run --job NAME` starts one"
                                  : fmt::format("the nearest is {}, and `perdure jobs` lists all",
                                                nearest_word(name, views)));
}

Result<JobFolder> JobFolder::claim(const std::string& jobs_dir, const std::string& name,
                                   const Recipe& recipe, const JobStatus& status, Clock& clock) {
  PERDURE_TRY(check_job_name(name));
  const std::string job = jobs_dir + '/' + name;
  if (const Status made = make_directories(real_file_system(), jobs_dir); !made.ok()) {
    return make_error(made.error().kind, "{}; PERDURE_JOBS_DIR names another folder for jobs",
                      made.error().message);
  }
  PERDURE_ASSIGN(const std::uint64_t last, last_run(job));
  if (last > 0) PERDURE_TRY(await_vacancy(JobFolder(jobs_dir, name, last), status, clock));
  PERDURE_TRY(make_own_folder(job, recipe.managers.empty() ? S_IRWXU : 0755));

  const JobFolder mine(jobs_dir, name, last + 1);
  const std::string draft = fmt::format("{}/.{:016x}", job, random_id());
  JobStatus signed_now = status;
  signed_now.signed_at = clock.wall();
  Status claimed = prepare_run(draft, recipe, signed_now);
  if (claimed.ok()) claimed = real_file_system().rename(draft, mine.path_);
  if (!claimed.ok()) (void)remove_tree(draft);
  const std::uint64_t highest = last_run(job).value_or(mine.run_);
  if (claimed.ok() ? highest != mine.run_ : highest > last) {
    return make_error(ErrorKind::busy, "job {} has just been started by another process", name);
  }
  PERDURE_TRY(claimed);
  (void)real_file_system().sync_directory(job);
  if (last > 0) (void)remove_tree(JobFolder(jobs_dir, name, last).path_);
  return mine;
}

bool JobFolder::is_superseded() const { return last_run(parent_of(path_)).value_or(0) > run_; }

Result<JobStatus> JobFolder::status(WallTime now) const {
  PERDURE_ASSIGN(JobStatus status, record::read<JobStatus>(path_ + "/status"));
  if (!is_supervised(status.state) || status.supervisor.is_alive(status.signed_at, now)) {
    return status;
  }
  // It may have had its last word in between.
  PERDURE_ASSIGN(status, record::read<JobStatus>(path_ + "/status"));
  if (is_supervised(status.state)) status.state = JobState::lost;
  return status;
}

Status JobFolder::publish(const JobStatus& status) const {
  return record::write(path_ + "/status", status, record::readable_by_all);
}

Result<Recipe> JobFolder::recipe() const {
  uid_t author = ::geteuid();
  Result<Recipe> recipe = record::read<Recipe>(path_ + "/recipe", &author);
  if (author != ::geteuid() || recipe.is(ErrorKind::denied)) {
    return make_error(ErrorKind::denied, "job {} is another user's, and only they can resume it",
                      name_);
  }
  if (recipe.ok() && recipe->command.empty()) return record::malformed(path_ + "/recipe");
  return recipe;
}

std::vector<JobFolder::Received> JobFolder::requests() const {
  std::vector<Received> all;
  for (const DirectoryEntry& entry : real_file_system().list(path_ + "/requests").value_or({})) {
    if (entry.name.starts_with('.') || all.size() == most_requests_at_once) continue;
    uid_t sender = 0;
    Result<Request> request = record::read<Request>(path_ + "/requests/" + entry.name, &sender);
    if (request.ok()) {
      all.push_back({entry.name, *std::move(request), sender});
    } else if (!request.is(ErrorKind::io) && !request.is(ErrorKind::not_found)) {
      withdraw(entry.name);
    }
  }
  return all;
}

Result<Request> JobFolder::request(const std::string& id) const {
  return record::read<Request>(path_ + "/requests/" + id);
}

Status JobFolder::send(const std::string& id, const Request& request) const {
  return record::write(path_ + "/requests/" + id, request, record::readable_by_all);
}

void JobFolder::withdraw(const std::string& id) const {
  (void)real_file_system().remove_file(path_ + "/requests/" + id);
}

}  // namespace perdure::jobs
