#include "storage/tiers/capped_tier.hpp"

#include <algorithm>
#include <atomic>

namespace perdure {
namespace {

using namespace std::chrono_literals;

/// Also what a writer may make up for, after work of its own or a late wake-up.
constexpr Duration turn_length = 20ms;
constexpr std::uint64_t most_turn_bytes = 4 * mib;
constexpr Duration least_sleep = 200us;
constexpr Duration most_sleep = 100ms;
/// No real queue is longer, so such a time is from another boot's clock.
constexpr Duration longest_queue = 60s;

struct Queue {
  std::atomic<Duration::rep> taken_until_ns;
};

/// Books `length` at the end of the queue, and returns when that starts.
Instant book(Queue& queue, Instant now, Instant earliest, Duration length) {
  Duration::rep seen = queue.taken_until_ns.load();
  for (;;) {
    const Instant end{Duration(seen)};
    const Instant start = end > now + longest_queue ? now : std::max(end, earliest);
    if (queue.taken_until_ns.compare_exchange_weak(seen,
                                                   (start + length).time_since_epoch().count())) {
      return start;
    }
  }
}

}  // namespace

class CappedTier::Writer final : public WriterWrapper {
 public:
  Writer(std::unique_ptr<ObjectWriter> inner, CappedTier& tier)
      : WriterWrapper(std::move(inner)),
        tier_(tier),
        queue_(tier.block_.view<Queue>(SharedBlock::IfAbsent::go_without)),
        own_end_(tier.clock_.now()) {}

 private:
  Status write(ByteView bytes, bool stable) override {
    const bool is_record = size_ + bytes.size() <= most_record_bytes;
    if (!is_record && (size_ <= most_record_bytes || bytes.size() > most_record_bytes)) {
      queue_ = tier_.block_.view<Queue>(SharedBlock::IfAbsent::create);
    }
    size_ += bytes.size();
    const double speed = static_cast<double>(tier_.cap_.bytes_per_second) /
                         (queue_.is_shared ? 1 : std::max(tier_.cap_.processes, 1U));
    auto turn_bytes = static_cast<std::uint64_t>(
        std::clamp(speed * to_seconds(turn_length), 1.0, static_cast<double>(most_turn_bytes)));
    if (turn_bytes > direct_alignment) turn_bytes = round_down(turn_bytes, direct_alignment);

    while (!bytes.empty()) {
      const ByteView piece = bytes.first(std::min<std::size_t>(bytes.size(), turn_bytes));
      bytes = bytes.subspan(piece.size());
      const auto length = std::chrono::round<Duration>(
          std::chrono::duration<double>(static_cast<double>(piece.size()) / speed));
      const Instant now = tier_.clock_.now();
      const Instant earliest = std::max(own_end_, now - turn_length);
      const Instant booked = book(*queue_.state, now, earliest, length);
      const Instant start = is_record ? earliest : booked;
      own_end_ = start + length;
      sleep_until(start);
      PERDURE_TRY(WriterWrapper::write(piece, stable));
      sleep_until(own_end_);
    }
    return {};
  }

  void sleep_until(Instant time) {
    Clock& clock = tier_.clock_;
    for (Duration left = time - clock.now(); left >= least_sleep; left = time - clock.now()) {
      clock.sleep(std::min(left, most_sleep));
    }
  }

  CappedTier& tier_;
  SharedBlock::View<Queue> queue_;
  Instant own_end_;
  std::uint64_t size_ = 0;
};

CappedTier::CappedTier(std::unique_ptr<Tier> inner, Clock& clock, BandwidthCap cap)
    : TierWrapper(std::move(inner)),
      clock_(clock),
      cap_(std::move(cap)),
      block_(cap_.state_path, sizeof(Queue)) {}

Result<std::unique_ptr<ObjectWriter>> CappedTier::begin_put(const std::string& key,
                                                            const PutOptions& options) {
  PERDURE_ASSIGN(auto writer, inner().begin_put(key, options));
  return std::make_unique<Writer>(std::move(writer), *this);
}

}  // namespace perdure
