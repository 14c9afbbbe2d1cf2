#include "training/redo/log_writer.hpp"

#include "base/log.hpp"
#include "base/threads.hpp"
#include "base/units.hpp"

namespace perdure::tables {

/// The thread keeps it alive, since one that hangs in a system call is left behind.
struct LogWriter::Shared {
  std::shared_ptr<void> lock_file;
  std::shared_ptr<Log> log;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Record> queue;
  std::optional<Error> failure;
  bool has_warned = false;
  bool stopping = false;
  bool has_stopped = false;

  std::vector<Record> next_round() const {
    std::vector<Record> round;
    std::uint64_t bytes = 0;
    for (const Record& batch : queue) {
      if (bytes > std::min(log->sizes().log / 8, gib)) break;
      round.push_back(batch);
      bytes += batch.frame().blocks().size();
    }
    return round;
  }

  template <class Action>
  bool attempt(std::unique_lock<std::mutex>& lock, const Action& action) {
    lock.unlock();
    const Status done = without_exceptions(action);
    lock.lock();
    if (done.ok()) return true;
    failure = done.error();
    // No caller may ever hear of it, if the next attempt succeeds.
    if (!std::exchange(has_warned, true)) warn(failure->message + "; it will be tried again");
    changed.notify_all();
    return false;
  }

  void work(std::unique_lock<std::mutex>& lock) {
    std::size_t count = 0;
    const bool is_written = queue.empty() || attempt(lock, [&] {
                              std::unique_lock reading(mutex);
                              const std::vector<Record> round = next_round();
                              reading.unlock();
                              count = round.size();
                              return log->append(round);
                            });
    if (!is_written) return;
    queue.erase(queue.begin(), queue.begin() + static_cast<std::ptrdiff_t>(count));
    changed.notify_all();
    if (!log->has_chores() || attempt(lock, [&] { return log->do_chores(); })) has_warned = false;
  }

  void run() {
    std::unique_lock lock(mutex);
    while (!stopping) {
      failure || (queue.empty() && !log->has_chores()) ? changed.wait(lock) : work(lock);
    }
    lock.unlock();
    (void)without_exceptions([&] { return log->close(); });
    lock.lock();
    has_stopped = true;
    changed.notify_all();
  }
};

LogWriter::LogWriter(std::shared_ptr<Log> log, std::shared_ptr<void> lock, Duration patience,
                     bool threaded)
    : shared_(new Shared{std::move(lock), std::move(log)}), patience_(patience) {
  if (threaded) thread_ = start_thread("perdure-log", [shared = shared_] { shared->run(); });
}

LogWriter::~LogWriter() {
  if (!thread_.joinable()) {
    (void)shared_->log->close();
    return;
  }
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_all();
  for (std::uint64_t written = shared_->log->bytes_written();
       !shared_->changed.wait_for(lock, patience_, [&] { return shared_->has_stopped; });) {
    const std::uint64_t now = shared_->log->bytes_written();
    if (std::exchange(written, now) != now) continue;
    thread_.detach();
    return;
  }
}

void LogWriter::post(Record batch) {
  const std::lock_guard lock(shared_->mutex);
  shared_->queue.push_back(std::move(batch));
  shared_->changed.notify_all();
}

Status LogWriter::await(std::size_t most) {
  Shared& shared = *shared_;
  std::unique_lock lock(shared.mutex);
  if (std::exchange(shared.failure, std::nullopt)) most = 0;
  shared.changed.notify_all();
  while (shared.queue.size() > most) {
    if (shared.failure) return *shared.failure;
    if (!thread_.joinable()) {
      shared.work(lock);
      continue;
    }
    const std::uint64_t written = shared.log->bytes_written();
    const std::size_t queued = shared.queue.size();
    const auto has_moved = [&] { return shared.failure || shared.queue.size() < queued; };
    if (!shared.changed.wait_for(lock, patience_, has_moved) &&
        written == shared.log->bytes_written()) {
      return make_error(ErrorKind::timeout, "nothing could be written to {} for {}",
                        shared.log->index().folder().path, format_duration(patience_));
    }
  }
  return {};
}

bool LogWriter::withdraw() {
  const std::lock_guard lock(shared_->mutex);
  if (!shared_->failure || shared_->queue.empty()) return false;
  shared_->queue.pop_back();
  return true;
}

std::size_t LogWriter::queued() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->queue.size();
}

}  // namespace perdure::tables
