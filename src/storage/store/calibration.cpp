#include "storage/store/calibration.hpp"

#include <algorithm>
#include <atomic>
#include <random>

#include "base/threads.hpp"
#include "storage/tiers/capped_tier.hpp"
#include "storage/tiers/metered_tier.hpp"

namespace perdure {
namespace {

constexpr double seconds_alone = 0.14;
constexpr double seconds_in_all = 0.2;
constexpr std::uint64_t most_round_bytes = 32 * mib;
constexpr std::uint64_t most_growth = 8;
constexpr std::size_t several_writers = 4;
/// Under a cap, what a real writer may have to wait for.
constexpr std::uint64_t pieces_per_second = 50;
/// A probe's name holds the time, since nobody can tell whether a process elsewhere still runs.
constexpr std::uint64_t probes_per_second = 256;
constexpr std::uint64_t abandoned_after_s = 3600;

/// Aligned, so that it is written as chunks in staging are, and random, since a tier may compress.
struct alignas(direct_alignment) Noise {
  std::array<std::uint64_t, mib / 8> words;
};

void remove_abandoned_probes(Tier& tier, Clock& clock) {
  const std::string folder(calibration_folder);
  for (const TierEntry& entry : tier.list(folder).value_or({})) {
    const std::string& name = entry.unfinished_name.empty() ? entry.name : entry.unfinished_name;
    const std::optional<ProcessId> maker = parse_transient(name, calibration_suffix);
    if (!maker) continue;
    const std::uint64_t made_s =
        std::stoull(name.substr(name.rfind('-') + 1), nullptr, 16) / probes_per_second;
    if (!is_running(*maker).value_or(unix_seconds(clock.wall()) < made_s + abandoned_after_s)) {
      (void)tier.remove(folder + '/' + entry.name);
    }
  }
}

class Calibration {
 public:
  Calibration(const Store& store, Role role, MeteredTier& meter, const std::function<bool()>& stop)
      : clock_(store.clock()),
        meter_(meter),
        stop_(stop),
        most_bytes_(std::min(most_round_bytes, store.room(role) / 4)) {
    std::ranges::generate(noise_->words, std::mt19937_64(random_id()));
    if (const CappedTier* capped = find_wrapper<CappedTier>(meter)) {
      cap_ = capped->bytes_per_second();
      piece_ = std::clamp<std::uint64_t>(cap_ / pieces_per_second, 1, mib);
    }
  }

  /// A tier's speed can't be guessed, so the rounds start small and grow while there is time.
  Status run() {
    if (most_bytes_ < most_record_bytes) return {};
    const Instant start = clock_.now();
    Round last;
    for (std::uint64_t bytes = std::min(piece_, most_bytes_); bytes >= 2 * last.bytes;) {
      PERDURE_ASSIGN(const Round round, write_round(1, bytes));
      if (gave_way_) break;
      // The difference leaves out what every object costs, whatever its size.
      const double speed = static_cast<double>(round.bytes - last.bytes) /
                           std::max(round.seconds - last.seconds, 1e-6);
      const double left = std::max(seconds_alone - to_seconds(clock_.now() - start), 0.0);
      bytes =
          std::min({static_cast<std::uint64_t>(speed * left), most_growth * bytes, most_bytes_});
      last = round;
    }
    // Rounds that were cut short are mostly latency.
    if (gave_way_ || last.seconds <= 0) return {};
    meter_.set_measured(1, last.speed(), last.buffering);

    const bool cap_decides = cap_ != 0 && last.speed() > 0.8 * static_cast<double>(cap_);
    if (cap_decides || to_seconds(clock_.now() - start) > seconds_in_all) return {};
    PERDURE_ASSIGN(const Round round, write_round(several_writers, last.bytes));
    if (!gave_way_) meter_.set_measured(several_writers, round.speed(), Buffering::unknown);
    return {};
  }

 private:
  struct Round {
    double speed() const { return static_cast<double>(bytes) / seconds; }

    std::uint64_t bytes = 0;
    double seconds = 0;
    Buffering buffering = Buffering::unknown;
  };

  Result<Round> write_round(std::size_t writers, std::uint64_t bytes) {
    std::vector<std::string> keys;
    for (std::size_t writer = 0; writer < writers; ++writer) {
      const std::uint64_t nonce = unix_seconds(clock_.wall()) * probes_per_second + probes_++;
      keys.push_back(fmt::format("{}/{}", calibration_folder,
                                 transient_name(this_process(), nonce, calibration_suffix)));
    }
    Round round{bytes};
    const Instant start = clock_.now();
    Status outcome = parallel_for(writers, writers, [&](std::size_t index, std::size_t thread) {
      const Result<Buffering> found = write_probe(keys[index], bytes / writers, thread == 0);
      if (index == 0) round.buffering = found.value_or(Buffering::unknown);
      return status_of(found);
    });
    round.seconds = to_seconds(clock_.now() - start);
    for (const std::string& key : keys) outcome.also(meter_.remove(key));
    PERDURE_TRY(outcome);
    return round;
  }

  /// Goes round the meter, so that every writer that the meter knows of is a real one.
  Result<Buffering> write_probe(const std::string& key, std::uint64_t bytes, bool asks_stop) {
    const auto gives_way = [&] {
      if ((asks_stop && stop_()) || meter_.other_writers() > 0) gave_way_ = true;
      return gave_way_.load();
    };
    PERDURE_ASSIGN(const auto probe, meter_.inner().begin_put(key, {.expected_size = bytes}));
    const ByteView noise = std::as_bytes(std::span(noise_->words));
    const Instant start = clock_.now();
    for (std::uint64_t done = 0; done < bytes && !gives_way(); done += piece_) {
      PERDURE_TRY(probe->append_stable(noise.first(std::min(piece_, bytes - done))));
    }
    if (gives_way()) return Buffering::unknown;
    const Instant appended = clock_.now();
    PERDURE_TRY(probe->commit());
    return judge_buffering(bytes, appended - start, clock_.now() - appended);
  }

  Clock& clock_;
  MeteredTier& meter_;
  const std::function<bool()>& stop_;
  std::uint64_t most_bytes_;
  std::uint64_t cap_ = 0;
  std::uint64_t piece_ = mib;
  std::unique_ptr<Noise> noise_ = std::make_unique<Noise>();
  std::uint64_t probes_ = 0;
  std::atomic<bool> gave_way_ = false;
};

Status calibrate(const Store& store, Role role, bool again, const std::function<bool()>& stop) {
  const std::function<bool()> stops = stop ? stop : [] { return false; };
  if (stops()) return {};
  MeteredTier& meter = *find_wrapper<MeteredTier>(store.tier(role));
  remove_abandoned_probes(meter, store.clock());
  const bool wanted = (again || !meter.is_measured()) && meter.other_writers() == 0;
  const Status measured = wanted ? Calibration(store, role, meter, stops).run() : Status{};
  (void)meter.remove_folder(std::string(calibration_folder));
  // A checkpoint may have taken the room meanwhile.
  if (measured.ok() || measured.is(ErrorKind::no_space)) return {};
  return store.on_tier(role, measured.error());
}

}  // namespace

Status calibrate_tiers(const Store& store, const std::function<bool()>& stop) {
  const std::vector<Role>& targets = store.flush_targets();
  Status outcome;
  for (const Role role : store.roles()) {
    if (store.named(role) == nullptr && (targets.empty() || role != targets.front())) continue;
    outcome.also(calibrate(store, role, /*again=*/false, stop));
  }
  return outcome;
}

Status recalibrate_tier(const Store& store, Role role, const std::function<bool()>& stop) {
  return calibrate(store, role, /*again=*/true, stop);
}

}  // namespace perdure
