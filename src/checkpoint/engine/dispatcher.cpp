#include "checkpoint/engine/dispatcher.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "checkpoint/engine/local_socket.hpp"

namespace perdure {
namespace {

/// The daemon is given up after this many heartbeats are missed. Counting them, rather than
/// time, forgives a pause of the whole job.
constexpr int beats_per_timeout = 8;

}  // namespace

Dispatcher::Dispatcher(std::shared_ptr<const Store> store, const Settings& settings,
                       Listener listener)
    : store_(std::move(store)),
      // A wait that ran out first would fail a flush that a thread can still do.
      daemon_timeout_(std::min(settings.daemon_timeout, settings.timeout / 2)),
      listener_(std::move(listener)),
      engine_(settings.mode == Mode::sync ? 0 : settings.max_parallelism) {}

Dispatcher::~Dispatcher() {
  const std::lock_guard lock(mutex_);
  leaving_ = true;
  send(protocol::Leave{in_haste_ || !pending_.empty() || !pending_parity_.empty()});
}

Status Dispatcher::use_daemon(Descriptor socket, protocol::Join join, bool warns) {
  join.heartbeat = daemon_timeout_ / beats_per_timeout;
  PERDURE_TRY(send_packet(socket, protocol::encode(join)));
  const std::lock_guard lock(mutex_);
  socket_ = std::move(socket);
  warns_ = warns;
  link_ = start_thread("perdure-link", [this] {
    const Status ended = without_exceptions([&] { return listen(); });
    (void)without_exceptions([&]() -> Status {
      take_over(ended.error());
      return {};
    });
  });
  has_daemon_ = true;
  return {};
}

bool Dispatcher::has_daemon() {
  const std::lock_guard lock(mutex_);
  return has_daemon_;
}

/// Requires the lock. A failure ends the link, whose thread then takes the tasks over.
void Dispatcher::send(const protocol::Message& message) {
  if (has_daemon_ && !send_packet(socket_, protocol::encode(message)).ok()) {
    ::shutdown(socket_.get(), SHUT_RDWR);
  }
}

void Dispatcher::submit(FlushTask task, std::shared_ptr<SlotFile> slot) {
  std::unique_lock lock(mutex_);
  const std::uint64_t id = task.id = next_id_++;
  Pending& pending = pending_[id] = {std::move(task), std::move(slot)};
  pending.at_daemon = has_daemon_;
  if (has_daemon_) return send(pending.task);
  lock.unlock();
  run_here(id);
}

void Dispatcher::submit(ParityTask task, const net::Options& options,
                        std::function<void(const Status&)> done) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t id = task.id = next_id_++;
  PendingParity& pending = pending_parity_[id] = {{std::move(task), options}, std::move(done)};
  pending.at_daemon = has_daemon_;
  has_daemon_ ? send(pending.request) : protect_here(pending);
}

/// Requires the lock.
void Dispatcher::protect_here(PendingParity& pending) {
  pending.at_daemon = false;
  if (!protector_) protector_.emplace(store_, pending.request.options, engine_);
  if (stopped_waiting_) protector_->stop_waiting();
  protector_->submit(pending.request.task, [this](std::uint64_t id, const Status& status) {
    on_step(id, status, false);
  });
  if (pending.complete) protector_->decide(pending.request.task.write, *pending.complete);
}

void Dispatcher::decide(const WriteId& write, bool complete) {
  const std::lock_guard lock(mutex_);
  for (auto& [id, pending] : pending_parity_) {
    if (pending.request.task.write != write) continue;
    pending.complete = complete;
    pending.at_daemon ? send(protocol::Decided{write, complete})
                      : protector_->decide(write, complete);
  }
}

void Dispatcher::stop_waiting() {
  const std::lock_guard lock(mutex_);
  stopped_waiting_ = true;
  if (protector_) protector_->stop_waiting();
  if (!pending_parity_.empty()) send(protocol::Alone{});
}

std::optional<std::string> Dispatcher::have_daemon_serve(const std::string& where,
                                                         const net::Options& options) {
  std::unique_lock lock(mutex_);
  send(protocol::Serve{where, options});
  answered_.wait_for(lock, daemon_timeout_, [&] { return daemon_address_ || !has_daemon_; });
  return daemon_address_ == "" ? std::nullopt : daemon_address_;
}

/// Requires the lock.
std::vector<std::uint64_t> Dispatcher::tasks_at_daemon() const {
  std::vector<std::uint64_t> ids;
  for (const auto& [id, pending] : pending_) {
    if (pending.at_daemon) ids.push_back(id);
  }
  for (const auto& [id, pending] : pending_parity_) {
    if (pending.at_daemon) ids.push_back(id);
  }
  return ids;
}

void Dispatcher::set_copying(bool now) {
  now ? engine_.begin_copy() : engine_.end_copy();
  const std::lock_guard lock(mutex_);
  send(protocol::Copying{now});
}

void Dispatcher::run_here(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  if (const auto parity = pending_parity_.find(id); parity != pending_parity_.end()) {
    return protect_here(parity->second);
  }
  const auto found = pending_.find(id);
  if (found == pending_.end()) return;
  found->second.at_daemon = false;
  Pending pending = found->second;
  lock.unlock();
  engine_.submit(
      store_, std::move(pending.task), std::move(pending.slot),
      [this](std::uint64_t task, const Status& status) { on_step(task, status, false); });
}

void Dispatcher::on_step(std::uint64_t id, const Status& status, bool from_daemon) {
  std::unique_lock lock(mutex_);
  if (const auto parity = pending_parity_.find(id); parity != pending_parity_.end()) {
    if (parity->second.at_daemon != from_daemon) return;
    const auto done = std::move(pending_parity_.extract(parity).mapped().done);
    lock.unlock();
    return done(status);
  }
  const auto found = pending_.find(id);
  if (found == pending_.end() || found->second.at_daemon != from_daemon) return;
  FlushTask& task = found->second.task;
  StepOutcome outcome{task.shard, std::nullopt, status};
  outcome.took_prints = task.takes_prints;
  if (!task.targets.empty() && !task.takes_prints) outcome.target = task.targets.front();
  const bool needed_slot = task.needs_slot();
  task.finish_step(status.ok());
  outcome.frees_slot = needed_slot && !task.needs_slot();
  outcome.ends_task = task.done;
  if (outcome.frees_slot) found->second.slot.reset();
  if (outcome.ends_task) pending_.erase(found);
  lock.unlock();
  listener_(outcome);
}

/// Returns why the link has ended.
Status Dispatcher::listen() {
  for (int missed = 0;;) {
    const Result<Bytes> packet = receive_packet(socket_, daemon_timeout_ / beats_per_timeout);
    if (packet.is(ErrorKind::timeout)) {
      const std::lock_guard lock(mutex_);
      const bool owes_an_answer = leaving_ || !tasks_at_daemon().empty();
      missed = owes_an_answer ? missed + 1 : 0;
      if (missed <= beats_per_timeout) continue;
    }
    PERDURE_TRY(packet);
    missed = 0;
    const std::optional<protocol::Message> message = protocol::decode(*packet);
    if (!message) return Error{ErrorKind::unsupported, "it sent a message that makes no sense"};
    if (const auto* step = std::get_if<protocol::StepDone>(&*message)) {
      on_step(step->task, step->outcome, true);
    } else if (const auto* declined = std::get_if<protocol::Declined>(&*message)) {
      run_here(declined->task);
    } else if (const auto* heartbeat = std::get_if<protocol::Heartbeat>(&*message)) {
      daemon_progress_ = heartbeat->progress;
    } else if (const auto* serving = std::get_if<protocol::Serving>(&*message)) {
      const std::lock_guard lock(mutex_);
      daemon_address_ = serving->address;
      answered_.notify_all();
    }
  }
}

void Dispatcher::take_over(const Error& cause) {
  std::vector<std::uint64_t> unfinished;
  {
    const std::lock_guard lock(mutex_);
    has_daemon_ = false;
    ::shutdown(socket_.get(), SHUT_RDWR);
    answered_.notify_all();
    unfinished = tasks_at_daemon();
    if (leaving_) return;
  }
  report_no_daemon(cause, warns_);
  for (const std::uint64_t id : unfinished) run_here(id);
}

void Dispatcher::report_no_daemon(const Error& cause, bool aloud) {
  if (reported_.exchange(true) || !aloud) return;
  warn(
      fmt::format("cannot use perdured: {}; checkpoints go on in a thread, and a flush then ends "
                  "with its process",
                  cause.message));
}

}  // namespace perdure
