#include "storage/remote/link.hpp"

#include "base/log.hpp"
#include "base/threads.hpp"

namespace perdure::remote {
namespace {

constexpr Duration longest_beat = std::chrono::seconds(1);
constexpr Duration redial_interval = std::chrono::milliseconds(100);

}  // namespace

Link::Link(SessionOptions options, bool warns)
    : options_(std::move(options)),
      warns_(warns),
      last_address_(options_.address),
      thread_(start_thread("perdure-lease", [this] { keep(); })) {}

Link::~Link() {
  const Error closed{ErrorKind::wrong_state, "the pool has been closed"};
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (session_) session_->end(closed);
  }
  changed_.notify_all();
  thread_.join();
  if (session_) session_->end(closed);
}

Result<std::shared_ptr<Session>> Link::session() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !is_awaited_; });
  if (!session_) return failure_;
  const std::shared_ptr<Session> session = session_;
  lock.unlock();
  // After this process has been stopped, the thread may not have found out yet.
  if (session->silence() > options_.term / 2) [[maybe_unused]]
    const auto reply = session->call({});
  if (!session->has_ended()) return session;
  lock.lock();
  note_failure(session->cause());
  changed_.notify_all();
  return session->cause();
}

void Link::hurry() {
  const std::lock_guard lock(mutex_);
  if (session_ && !session_->has_ended()) return;
  is_awaited_ = true;
  changed_.notify_all();
}

void Link::note_failure(const Error& cause) {
  failure_ = cause;
  // A refusal becomes an error of the call that meets it.
  if (!warns_ || stopping_ || cause.kind == ErrorKind::denied) return;
  if (std::exchange(has_warned_, true)) return;
  warn(
      fmt::format("{}; going on without pool {} for {}, and with less redundancy until it is back "
                  "and rebuilt",
                  cause.message, options_.address, options_.name));
}

bool Link::fails_quickly() {
  const std::lock_guard lock(mutex_);
  return !was_slow_ && failure_.kind != ErrorKind::timeout;
}

void Link::note_behind() {
  is_behind_ = true;
  if (const auto present = session(); present.ok()) tell_if_behind(**present);
}

void Link::tell_if_behind(Session& session) {
  if (is_behind_.exchange(false) && !session.call({Op::fall_behind}).ok()) is_behind_ = true;
}

Result<std::shared_ptr<Session>> Link::connect(bool is_awaited) {
  const auto open_at = [&](const std::string& address) -> Result<std::shared_ptr<Session>> {
    SessionOptions options = options_;
    options.address = address;
    options.replaced = last_lease_;
    if (!is_awaited) {
      // Connecting can't be interrupted, so a frozen pool would hold up the destructor.
      SessionOptions brief = options;
      brief.connection.patience = std::min(longest_beat, options.connection.patience);
      PERDURE_TRY(dial_pool(brief));
    }
    return Session::open(std::move(options));
  };
  // A pool that was drained may have been stopped since, or been restarted with nothing.
  auto session = open_at(last_address_);
  if (session.ok() || last_address_ == options_.address) return session;
  auto sent_on = open_at(options_.address);
  return sent_on.ok() && (*sent_on)->hops() > 0 ? sent_on : session;
}

void Link::keep() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    std::shared_ptr<Session> session = session_;
    const bool is_awaited = is_awaited_;
    lock.unlock();
    const Instant start = real_clock().now();
    const auto outcome = without_exceptions([&]() -> Result<std::shared_ptr<Session>> {
      std::shared_ptr<Session> kept = session;
      if (kept) {
        [[maybe_unused]] const auto reply = kept->call({});
      } else {
        PERDURE_ASSIGN(kept, connect(is_awaited));
      }
      tell_if_behind(*kept);
      last_address_ = kept->address();
      last_lease_ = kept->lease();
      if (kept->has_ended()) return kept->cause();
      return kept;
    });
    lock.lock();
    was_slow_ = !session && !outcome.ok() && real_clock().now() - start > longest_beat / 2;
    if (outcome.ok()) {
      has_warned_ = false;
    } else {
      note_failure(outcome.error());
    }
    session_ = outcome.value_or(nullptr);
    // Whoever waits is owed an attempt that began after they asked, unless this one has succeeded.
    if (outcome.ok() || (is_awaited && !session)) is_awaited_ = false;
    changed_.notify_all();
    changed_.wait_for(
        lock, session_ ? std::min(longest_beat, options_.term / 4) : redial_interval,
        [&] { return stopping_ || is_awaited_ || (session_ && session_->has_ended()); });
  }
}

}  // namespace perdure::remote
