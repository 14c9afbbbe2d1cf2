#include "checkpoint/engine/protector.hpp"

#include <algorithm>

#include "storage/store/event_log.hpp"

namespace perdure {
namespace {

constexpr Duration shortest_shard_wait = std::chrono::milliseconds(1);
constexpr Duration longest_shard_wait = std::chrono::milliseconds(200);

}  // namespace

Protector::Protector(std::shared_ptr<const Store> store, const net::Options& options,
                     Engine& engine)
    : store_(std::move(store)), options_(options), engine_(engine) {}

void Protector::submit(ParityTask task, Engine::Report report) {
  {
    const std::lock_guard lock(mutex_);
    ++unended_[task.write].tasks;
  }
  worker_.post([this, task = std::move(task), report = std::move(report)] {
    (void)without_exceptions([&]() -> Status {
      Status outcome = without_exceptions([&] { return run(task); });
      std::unique_lock lock(mutex_);
      const bool is_abandoned = unended_[task.write].complete == false;
      if (--unended_[task.write].tasks == 0) unended_.erase(task.write);
      lock.unlock();
      if (!outcome.ok() && !is_abandoned) {
        outcome = outcome.error().within(
            fmt::format("cannot make {} redundant", describe(task.series, task.write)));
        Event event = event_about("error", task.series, task.write);
        event.message = outcome.error().message;
        EventLog(*store_, task.write.attempt, task.duty.name.holder).add(std::move(event));
      }
      report(task.id, outcome);
      return {};
    });
  });
}

void Protector::decide(const WriteId& write, bool complete) {
  const std::lock_guard lock(mutex_);
  if (unended_.contains(write)) unended_[write].complete = complete;
  changed_.notify_all();
}

void Protector::stop_waiting() {
  const std::lock_guard lock(mutex_);
  if (!alone_since_) alone_since_ = std::chrono::steady_clock::now();
}

Status Protector::run(const ParityTask& task) {
  const Instant began = std::chrono::steady_clock::now();
  const auto carry_on = [&]() -> Status {
    engine_.between_chunks();
    const std::lock_guard lock(mutex_);
    if (unended_[task.write].complete != false) return {};
    return Error{ErrorKind::wrong_state, "not every rank took it"};
  };
  return do_duty({*store_, options_, carry_on, [&] { return await_shard(task.write, began); }},
                 task.series, task.write, task.duty);
}

/// Ranks are seldom far apart, so it asks often at first.
bool Protector::await_shard(const WriteId& write, Instant began) {
  std::unique_lock lock(mutex_);
  const Instant now = std::chrono::steady_clock::now();
  if (now - began > store_->address().timeout ||
      (alone_since_ && now - *alone_since_ > options_.patience)) {
    return false;
  }
  return !changed_.wait_for(lock,
                            std::clamp((now - began) / 4, shortest_shard_wait, longest_shard_wait),
                            [&] { return unended_[write].complete.has_value(); });
}

}  // namespace perdure
