#include "jobs/imaged_workload.hpp"

#include <unistd.h>

#include <csignal>
#include <future>

#include "base/folder.hpp"
#include "base/log.hpp"
#include "checkpoint/client/interval.hpp"
#include "checkpoint/stopping/liaison.hpp"
#include "checkpoint/stopping/record.hpp"
#include "jobs/image_store.hpp"
#include "jobs/job_processes.hpp"
#include "jobs/relay.hpp"

namespace perdure::cli {
namespace {

template <class T>
bool is_ready(const std::future<T>& future) {
  return future.wait_for(Duration::zero()) == std::future_status::ready;
}

class ImagedWorkload final : public jobs::Workload {
 public:
  ImagedWorkload(Criu criu, std::string name, std::vector<std::string> command,
                 std::unique_ptr<ImageStore> images, std::array<std::unique_ptr<Relay>, 2> relays)
      : criu_(std::move(criu)),
        name_(std::move(name)),
        command_(std::move(command)),
        relays_(std::move(relays)),
        images_(std::move(images)) {
    const Hash hash = hash_bytes(bytes_of(record::to_text(command_)));
    label_ = {fmt::format("{:016x}{:016x}", hash.high, hash.low),
              {relays_[0]->inode(), relays_[1]->inode()}};
  }

  Status launch(const std::string& mailbox) override {
    mailbox_ = mailbox;
    report_ = {.series = name_};
    report_.pace.stops_itself = true;
    exit_status_.reset();
    lost_images_.clear();
    root_ = 0;
    is_ordered_ = is_killed_ = false;
    is_launching_ = true;
    return {};
  }

  std::optional<int> exit_status() override {
    advance();
    // A dump that ends the processes hasn't ended the job until it is stored.
    return report_.has_stopped && report_.failure.empty() ? std::nullopt : exit_status_;
  }

  std::vector<Report> reports() override {
    if (exit_status_ == 0 && !report_.has_stopped) return {};
    report_.written = real_clock().wall();
    report_.pace.tiers = tier_paces(images_->store());
    report_.pace.is_flushing = phase_ == Phase::storing;
    return {report_};
  }

  std::uint64_t memory() override {
    const std::uint64_t bytes = resident_bytes_of(processes_.all());
    if (phase_ == Phase::idle) report_.pace.bytes = bytes;
    return bytes;
  }

  Status give(const Order& /*order*/) override {
    is_ordered_ = true;
    return {};
  }

  void signal(jobs::Signal signal) override {
    if (root_ != 0 && !exit_status_) ::kill(-root_, signal.number);
  }

  bool kill(bool /*launchers_too*/) override {
    is_killed_ = true;
    advance();
    return processes_.kill(/*launchers_too=*/true);
  }

  Drain drain() override {
    advance();
    if (phase_ == Phase::idle && exit_status_ == 0 && report_.version && !label_.is_finished) {
      label_.is_finished = true;
      if (note(make_folder())) begin_storing();
    }
    const bool is_done = phase_ == Phase::idle;
    return {is_done, is_done ? 0 : report_.pace.bytes, report_.version, lost_images_};
  }

 private:
  /// What is being done to the images. The job may run during the last two.
  enum class Phase : std::uint8_t { idle, fetching, restoring, dumping, storing };

  void advance() {
    ended_.merge(processes_.reap());
    if (phase_ == Phase::fetching && is_ready(fetching_)) start_or_fail(on_fetched());
    if (phase_ == Phase::restoring && ended_.contains(helper_)) start_or_fail(on_restored());
    if (phase_ == Phase::dumping && ended_.contains(helper_)) on_dumped();
    if (phase_ == Phase::storing && is_ready(storing_)) on_stored();
    if (!exit_status_ && ended_.contains(root_)) exit_status_ = ended_.at(root_);
    // Until CRIU has said which process is the job, any may be.
    if (phase_ != Phase::restoring) ended_.clear();
    if (phase_ != Phase::idle || is_killed_ || exit_status_) return;

    if (std::exchange(is_launching_, false)) return start_or_fail(begin_fetching());
    const bool is_due = real_clock().now() >= next_dump_;
    if (is_ordered_ ? !report_.has_stopped : is_due) note(begin_dumping());
  }

  Status make_folder() {
    PERDURE_ASSIGN(folder_, images_->make_folder());
    return {};
  }

  void become_idle() {
    phase_ = Phase::idle;
    if (!folder_.empty()) (void)remove_tree(std::exchange(folder_, ""));
    next_dump_ = real_clock().now() + checkpoint_interval(images_->settings(), cost_);
  }

  /// A job whose image can't be taken runs on, unless it is being suspended.
  bool note(const Status& status) {
    if (status.ok()) return true;
    become_idle();
    if (!is_killed_) warn(status.error().within("cannot save job " + name_).message);
    if (report_.has_stopped && !is_killed_) report_.failure = status.error().message;
    return false;
  }

  void start_or_fail(const Status& status) {
    if (status.ok()) return;
    become_idle();
    if (!is_killed_) log_error(status.error().within("cannot resume job " + name_).message);
    exit_status_ = 2;
  }

  Result<pid_t> start(std::vector<std::string> command, Spawn::Group group) {
    return processes_.start({.command = std::move(command),
                             .variables = {fmt::format("{}={}", mailbox_variable, mailbox_)},
                             .group = group,
                             .output = relays_[0]->entrance(),
                             .errors = relays_[1]->entrance()});
  }

  Status begin_fetching() {
    PERDURE_TRY(make_folder());
    phase_ = Phase::fetching;
    fetching_ = std::async(std::launch::async, [this] {
      return without_exceptions([&] { return images_->fetch(folder_, is_killed_); });
    });
    return {};
  }

  Status on_fetched() {
    PERDURE_ASSIGN(const std::optional<ImageStore::Fetched> found, fetching_.get());
    if (is_killed_) return Error{ErrorKind::wrong_state};
    if (!found || found->label.is_finished) {
      become_idle();
      PERDURE_ASSIGN(root_, start(command_, Spawn::Group::own_session));
      return {};
    }
    const ImageLabel& label = found->label;
    if (label.command != label_.command || label.pipes.size() != 2) {
      return make_error(ErrorKind::mismatch,
                        "its version {} is the image of another command; give the job another "
                        "name, or delete that with `perdure rm`",
                        found->version);
    }
    note_version(found->version, real_clock().wall());
    phase_ = Phase::restoring;
    PERDURE_ASSIGN(helper_, start(criu_.restore(folder_, {label.pipes[0], label.pipes[1]}),
                                  Spawn::Group::own));
    return {};
  }

  Status on_restored() {
    if (ended_.at(helper_) != 0) {
      return make_error(ErrorKind::io, "CRIU cannot restore version {}: {}",
                        report_.version->version, Criu::complaint(folder_));
    }
    PERDURE_ASSIGN(root_, Criu::restored_root(folder_));
    become_idle();
    return {};
  }

  Status begin_dumping() {
    report_.has_stopped = report_.is_waiting = is_ordered_;
    dumped_at_ = real_clock().wall();
    began_ = real_clock().now();
    PERDURE_TRY(make_folder());
    phase_ = Phase::dumping;
    PERDURE_ASSIGN(helper_,
                   start(criu_.dump(root_, folder_, /*goes_on=*/!is_ordered_), Spawn::Group::own));
    return {};
  }

  void on_dumped() {
    cost_.blocked = real_clock().now() - began_;
    if (ended_.at(helper_) == 0) return begin_storing();
    if (ended_.contains(root_) || exit_status_) {
      // The job has ended by itself.
      report_.has_stopped = false;
      return become_idle();
    }
    note(make_error(ErrorKind::io, "CRIU cannot dump it: {}", Criu::complaint(folder_)));
  }

  void begin_storing() {
    phase_ = Phase::storing;
    storing_ = std::async(std::launch::async, [this, label = label_] {
      return without_exceptions([&] { return images_->put(folder_, label); });
    });
  }

  void on_stored() {
    const Result<std::uint64_t> version = storing_.get();
    cost_.flush = real_clock().now() - began_;
    if (!version.ok() && report_.has_stopped) lost_images_ = {version.error().message};
    if (!note(status_of(version))) return;
    become_idle();
    if (!label_.is_finished) note_version(*version, dumped_at_);
    report_.is_saved = report_.has_stopped;
  }

  void note_version(std::uint64_t version, WallTime time) {
    report_.version = {name_, version, time};
    report_.pace.last_checkpoint = time;
  }

  Criu criu_;
  std::string name_;
  std::vector<std::string> command_;
  std::array<std::unique_ptr<Relay>, 2> relays_;
  std::unique_ptr<ImageStore> images_;
  JobProcesses processes_;
  ImageLabel label_;

  std::string mailbox_;  ///< Only marks the processes as this job's.
  Report report_;
  std::vector<std::string> lost_images_;  ///< Why the one that ended the job isn't stored.
  pid_t root_ = 0;
  std::optional<int> exit_status_;
  bool is_launching_ = false;
  bool is_ordered_ = false;
  std::atomic<bool> is_killed_ = false;

  Phase phase_ = Phase::idle;
  std::string folder_;
  pid_t helper_ = 0;
  std::map<pid_t, int> ended_;
  CheckpointCost cost_;
  Instant began_;
  WallTime dumped_at_;
  Instant next_dump_;
  // Last, since destroying them waits for threads that use the rest.
  std::future<Result<std::optional<ImageStore::Fetched>>> fetching_;
  std::future<Result<std::uint64_t>> storing_;
};

}  // namespace

Result<std::unique_ptr<jobs::Workload>> make_imaged_workload(Criu criu, const std::string& name,
                                                             std::vector<std::string> command) {
  std::array<std::unique_ptr<Relay>, 2> relays;
  PERDURE_ASSIGN(relays[0], Relay::to(STDOUT_FILENO));
  PERDURE_ASSIGN(relays[1], Relay::to(STDERR_FILENO));
  PERDURE_ASSIGN(auto images, ImageStore::open(name));
  return std::make_unique<ImagedWorkload>(std::move(criu), name, std::move(command),
                                          std::move(images), std::move(relays));
}

}  // namespace perdure::cli
