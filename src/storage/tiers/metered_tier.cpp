#include "storage/tiers/metered_tier.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace perdure {
namespace {

using namespace std::chrono_literals;
using IfAbsent = SharedBlock::IfAbsent;

/// How long a writer counts that died, or is stopped, in a call.
constexpr Duration call_lease = 5s;
/// Covers the hashing and compressing between two appends.
constexpr Duration linger = 20ms;
constexpr std::size_t most_seats = 240;

/// A writer's sign of life. It is free once that has run out.
struct Seat {
  std::atomic<Duration::rep> until_ns;
  std::atomic<std::int64_t> thread;
};

bool is_taken(Duration::rep until_ns, Instant now) {
  const Instant until{Duration(until_ns)};
  return until > now && until <= now + 2 * call_lease;
}

}  // namespace

/// Updates that race may lose a sample, which the next one makes good.
struct MeteredTier::State {
  std::size_t other_writers(Instant now, std::int64_t thread) const {
    const auto used = static_cast<std::ptrdiff_t>(std::min(seats_used.load(), most_seats));
    return static_cast<std::size_t>(std::count_if(
        seats.begin(), seats.begin() + used,
        [&](const Seat& seat) { return is_taken(seat.until_ns, now) && seat.thread != thread; }));
  }

  void store(const SpeedModel& model) {
    std::ranges::copy(model.totals, totals.begin());
    last_point = model.last_point;
  }

  std::array<std::atomic<double>, SpeedModel::points> totals;
  std::atomic<std::size_t> last_point;
  std::atomic<Buffering> buffering;
  std::atomic<std::size_t> seats_used;
  std::array<Seat, most_seats> seats;
};

class MeteredTier::Writer final : public WriterWrapper {
 public:
  Writer(std::unique_ptr<ObjectWriter> inner, MeteredTier& tier)
      : WriterWrapper(std::move(inner)), tier_(tier) {}
  ~Writer() override { leave_seat(); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  Status commit() override {
    if (!timing_) return WriterWrapper::commit();
    const WriteTiming::Call call = enter();
    PERDURE_TRY(WriterWrapper::commit());
    learn(timing_->committed(leave(call)));
    if (timing_->buffering() != Buffering::unknown) state_->buffering = timing_->buffering();
    leave_seat();
    return {};
  }

 private:
  Status write(ByteView bytes, bool stable) override {
    size_ += bytes.size();
    if (size_ <= most_record_bytes) return WriterWrapper::write(bytes, stable);
    if (!timing_) {
      state_ = tier_.block_.view<State>(IfAbsent::create);
      timing_.emplace(tier_.metering_.in_memory ? Buffering::bounded : state_->buffering.load());
    }
    const WriteTiming::Call call = enter();
    PERDURE_TRY(WriterWrapper::write(bytes, stable));
    learn(timing_->appended(bytes.size(), leave(call)));
    return {};
  }

  WriteTiming::Call enter() {
    const Instant now = tier_.clock_.now();
    thread_ = ::gettid();
    sit(now, call_lease);
    return {now, now, writers(now)};
  }

  WriteTiming::Call leave(const WriteTiming::Call& call) {
    const Instant now = tier_.clock_.now();
    sit(now, linger);
    return {call.start, now, (call.writers + writers(now)) / 2};
  }

  double writers(Instant now) const {
    return static_cast<double>(state_->other_writers(now, thread_) + 1);
  }

  void sit(Instant now, Duration length) {
    const Duration::rep until = (now + length).time_since_epoch().count();
    if (seat_ != nullptr && !seat_->until_ns.compare_exchange_strong(until_ns_, until)) {
      seat_ = nullptr;
    }
    for (std::size_t index = 0; seat_ == nullptr && index < most_seats; ++index) {
      Seat& seat = state_->seats[index];
      Duration::rep seen = seat.until_ns;
      if (is_taken(seen, now) || !seat.until_ns.compare_exchange_strong(seen, until)) continue;
      seat_ = &seat;
      std::size_t used = state_->seats_used;
      while (used <= index && !state_->seats_used.compare_exchange_weak(used, index + 1)) {
      }
    }
    if (seat_ != nullptr) seat_->thread = thread_;
    until_ns_ = until;
  }

  void leave_seat() {
    if (seat_ != nullptr) seat_->until_ns.compare_exchange_strong(until_ns_, 0);
    seat_ = nullptr;
  }

  void learn(const std::optional<SpeedSample>& sample) {
    if (!sample) return;
    SpeedModel model = tier_.load(state_);
    model.observe(*sample);
    state_->store(model);
  }

  MeteredTier& tier_;
  std::uint64_t size_ = 0;
  std::optional<WriteTiming> timing_;  ///< Set, as `state_` is, once it is more than a record.
  View state_;
  Seat* seat_ = nullptr;
  Duration::rep until_ns_ = 0;
  std::int64_t thread_ = 0;
};

MeteredTier::MeteredTier(std::unique_ptr<Tier> inner, Clock& clock, Metering metering)
    : TierWrapper(std::move(inner)),
      clock_(clock),
      metering_(std::move(metering)),
      block_(metering_.state_path, sizeof(State)) {}

Result<std::unique_ptr<ObjectWriter>> MeteredTier::begin_put(const std::string& key,
                                                             const PutOptions& options) {
  PERDURE_ASSIGN(auto writer, inner().begin_put(key, options));
  return std::make_unique<Writer>(std::move(writer), *this);
}

std::size_t MeteredTier::other_writers() {
  return block_.view<State>(IfAbsent::go_without)->other_writers(clock_.now(), ::gettid());
}

std::optional<double> MeteredTier::speed() {
  const View state = block_.view<State>(IfAbsent::go_without);
  const std::size_t writers = state->other_writers(clock_.now(), ::gettid()) + 1;
  const std::optional<double> total = total_speed(state, writers);
  return total ? std::optional(*total / static_cast<double>(writers)) : std::nullopt;
}

std::optional<double> MeteredTier::total_speed(std::size_t writers) {
  return total_speed(block_.view<State>(IfAbsent::go_without), writers);
}

bool MeteredTier::is_measured() {
  return load(block_.view<State>(IfAbsent::go_without)).total(1).has_value();
}

void MeteredTier::set_measured(std::size_t writers, double total_speed, Buffering buffering) {
  const View state = block_.view<State>(IfAbsent::create);
  SpeedModel model = load(state);
  model.set(static_cast<double>(writers), total_speed);
  state->store(model);
  if (buffering != Buffering::unknown) state->buffering = buffering;
  const std::lock_guard lock(mutex_);
  remembered_ = model;
}

SpeedModel MeteredTier::load(const View& state) {
  SpeedModel model{.last_point = state->last_point};
  std::ranges::copy(state->totals, model.totals.begin());
  const std::lock_guard lock(mutex_);
  if (model.total(1)) {
    remembered_ = model;
  } else if (remembered_.total(1)) {
    state->store(model = remembered_);
  }
  return model;
}

std::optional<double> MeteredTier::total_speed(const View& state, std::size_t writers) {
  const std::optional<double> total = load(state).total(static_cast<double>(writers));
  if (metering_.cap == 0) return total;
  const double cap = static_cast<double>(metering_.cap) /
                     (state.is_shared ? 1 : std::max(metering_.processes, 1U));
  return std::min(total.value_or(cap), cap);
}

}  // namespace perdure
