#include "storage/remote/memory.hpp"

#include <condition_variable>
#include <shared_mutex>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "base/units.hpp"
#include "storage/remote/stripes.hpp"

namespace perdure::remote {
namespace {

constexpr std::uint64_t rebuild_step = mib;
constexpr Duration mend_interval = std::chrono::milliseconds(100);
constexpr Duration refused_mend_interval = std::chrono::seconds(10);

class BorrowedMemory final : public Memory {
 public:
  BorrowedMemory(std::shared_ptr<Client> client, std::uint64_t size, const Striping& striping)
      : client_(std::move(client)), size_(size), striping_(striping) {}

  ~BorrowedMemory() override {
    if (client_->is_forked()) static_cast<void>(mender_.release());
  }

  Status allocate() {
    PERDURE_ASSIGN(const Sessions sessions, client_->sessions(striping_.data));
    const auto replies = call_all(sessions, allocation());
    Status refusal;
    for (std::size_t index = 0; index < sessions.size(); ++index) {
      const bool is_made = replies[index].ok();
      sound_.push_back(is_made ? part_of(sessions[index], *replies[index]) : nullptr);
      if (sessions[index] && !sessions[index]->has_ended()) refusal.also(status_of(replies[index]));
    }
    PERDURE_TRY(refusal);
    if (count_usable(sound_) < striping_.data) return client_->shortfall(striping_.data);
    written_ = sound_;
    if (client_->url().parity == 0) return {};
    mender_ = std::make_unique<Mender>();
    mender_->thread = start_thread("perdure-rebuild", [this, own = mender_.get()] { mend(*own); });
    return {};
  }

  Status read(std::uint64_t offset, MutableBytes into) override {
    return use("read", offset, into.size(),
               [&] { return read_stripes(striping_, sound_, offset, into); });
  }

  Status write(std::uint64_t offset, ByteView bytes) override {
    return use("write", offset, bytes.size(), [&]() -> Status {
      PERDURE_TRY(write_stripes(striping_, written_, offset, bytes));
      return check_usable(sound_, striping_.data);
    });
  }

  Status reread(std::uint64_t offset, MutableBytes into,
                const std::function<bool()>& is_sound) override {
    std::shared_ptr<Part> culprit;
    PERDURE_TRY(use("read", offset, into.size(), [&]() -> Status {
      // The fault may have been on the way.
      if (read_stripes(striping_, sound_, offset, into).ok() && is_sound()) return {};
      PERDURE_ASSIGN(const std::size_t index,
                     read_around_damage(striping_, sound_, offset, into, is_sound));
      culprit = sound_[index];
      return {};
    }));
    if (!culprit) return {};
    warn(fmt::format("pool {} has given damaged bytes for {}; its part is rebuilt from the others",
                     culprit->session()->address(), client_->url().name));
    const auto lock = exclude();
    for (Parts* const parts : {&sound_, &written_}) {
      std::replace(parts->begin(), parts->end(), culprit, std::shared_ptr<Part>());
    }
    return {};
  }

  int margin() const override {
    const auto lock = share();
    return static_cast<int>(count_usable(sound_)) - static_cast<int>(striping_.data);
  }

 private:
  struct Mender {
    ~Mender() {
      const std::lock_guard lock(mutex);
      stopping = true;
      woken.notify_all();
    }

    std::mutex mutex;
    std::condition_variable woken;
    std::atomic<bool> stopping = false;
    std::jthread thread;  ///< Last, so that it is joined first.
  };

  Request allocation() const { return {Op::allocate, 0, 0, striping_.piece_size(size_)}; }

  std::shared_ptr<Part> part_of(std::shared_ptr<Session> session, const Message& reply) const {
    return std::make_shared<Part>(std::move(session), reply.header.handle, Part::Use::memory,
                                  client_->url().direct);
  }

  // Both pass the turnstile, or a stream of faults would keep a rebuild waiting for ever.
  std::shared_lock<std::shared_mutex> share() const {
    const std::lock_guard turn(turnstile_);
    return std::shared_lock(mutex_);
  }
  std::unique_lock<std::shared_mutex> exclude() {
    const std::lock_guard turn(turnstile_);
    return std::unique_lock(mutex_);
  }

  template <class Body>
  Status use(std::string_view action, std::uint64_t offset, std::uint64_t size, const Body& body) {
    Status done = without_exceptions([&]() -> Status {
      if (offset > size_ || size > size_ - offset || offset % striping_.unit != 0 ||
          size % striping_.unit != 0) {
        return make_error(ErrorKind::invalid_argument, "{} bytes at {} are not whole units of it",
                          size, offset);
      }
      if (client_->is_forked()) return client_->shortfall(striping_.data);
      const auto lock = share();
      return body();
    });
    if (done.ok()) return done;
    return done.error().within(
        fmt::format("cannot {} the memory borrowed from {}", action, client_->url().locate()));
  }

  void mend(Mender& own) {
    std::unique_lock lock(own.mutex);
    for (Duration pause = mend_interval;
         !own.woken.wait_for(lock, pause, [&] { return own.stopping.load(); });) {
      lock.unlock();
      const Status mended = without_exceptions([&] { return mend_all(own); });
      if (!mended.ok() && pause == mend_interval) warn(mended.error().message);
      pause = mended.ok() ? mend_interval : refused_mend_interval;
      lock.lock();
    }
  }

  Status mend_all(const Mender& own) {
    Status all;
    for (std::uint32_t index = 0; index < client_->url().pools.size(); ++index) {
      if (auto lock = share(); sound_[index] && sound_[index]->is_usable()) continue;
      if (margin() < 0) break;
      PERDURE_ASSIGN(const Sessions sessions, client_->sessions(0));
      if (!sessions[index]) continue;
      const Status rebuilt = rebuild(index, sessions[index], own);
      if (rebuilt.ok() || sessions[index]->has_ended()) continue;
      all.also(rebuilt.error().within("cannot rebuild the memory borrowed from " +
                                      client_->url().locate()));
    }
    return all;
  }

  Status rebuild(std::uint32_t index, const std::shared_ptr<Session>& session, const Mender& own) {
    const auto place = [&](Parts& parts, std::shared_ptr<Part> part) {
      const auto lock = exclude();
      parts[index].swap(part);
    };
    // The old part may still hold the room that the new one needs.
    place(sound_, nullptr);
    place(written_, nullptr);
    PERDURE_ASSIGN(const Message reply, session->call(allocation()));
    const std::shared_ptr<Part> target = part_of(session, reply);
    place(written_, target);
    const std::uint64_t size = striping_.piece_size(size_);
    Status copied;
    for (std::uint64_t done = 0; done < size && copied.ok(); done += rebuild_step) {
      if (own.stopping) return {};
      const auto lock = exclude();
      copied = rebuild_range(striping_, sound_, index, *target, done,
                             std::min(rebuild_step, size - done));
    }
    copied.ok() ? place(sound_, target) : place(written_, nullptr);
    return copied;
  }

  const std::shared_ptr<Client> client_;
  const std::uint64_t size_;
  const Striping striping_;

  mutable std::mutex turnstile_;
  mutable std::shared_mutex mutex_;
  Parts sound_;    ///< Those that are read.
  Parts written_;  ///< Those, and one that is being rebuilt.
  std::unique_ptr<Mender> mender_;
};

}  // namespace

Result<std::unique_ptr<Memory>> borrow(std::shared_ptr<Client> client, std::uint64_t size,
                                       std::uint64_t unit) {
  const std::string action =
      fmt::format("cannot borrow {} from {}", format_size(size), client->url().locate());
  if (unit == 0 || size == 0 || size % unit != 0 || size > INT64_MAX / 2) {
    return make_error(ErrorKind::invalid_argument, "{}: that is not a number of units of {}",
                      action, format_size(unit));
  }
  const Striping striping{client->url().data_pieces(), unit};
  auto memory = std::make_unique<BorrowedMemory>(std::move(client), size, striping);
  const Status made = without_exceptions([&] { return memory->allocate(); });
  if (!made.ok()) return made.error().within(action);
  return memory;
}

}  // namespace perdure::remote
