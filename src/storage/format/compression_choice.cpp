#include "storage/format/compression_choice.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "storage/format/compression_policy.hpp"
#include "storage/format/compression_sample.hpp"

namespace perdure {
namespace {

/// Smaller chunks are never sampled, and `auto` leaves them raw.
constexpr std::size_t least_sampled_chunk = 4 * kib;
/// A smaller region goes by the sample of another with the same elements.
constexpr std::uint64_t least_sampled_region = 256 * kib;
constexpr std::uint64_t sample_lifetime_bytes = 8 * mib;
/// Threads are kept on until this much has been written with no chunk compressed.
constexpr std::uint64_t lingering_bytes = 16 * mib;

/// The part of the time spent writing that may go on samples, and on compressing in vain.
constexpr double allowance_share = 0.015;
constexpr double most_allowance_seconds = 0.02;
/// About what a sample costs.
constexpr double sample_seconds = 150e-6;

/// Tells how many cores compression gets: its CPU time, over the time in which any of it ran.
class CoreMeter {
 public:
  /// Until it is measured, half of the threads are taken to find a free core.
  explicit CoreMeter(std::size_t threads)
      : guess_(std::max(1.0, static_cast<double>(threads) / 2)) {}

  void start() {
    if (running_++ == 0) since_ = real_clock().now();
  }

  void stop(double cpu_seconds) {
    const Instant now = real_clock().now();
    wall_seconds_ += to_seconds(now - std::exchange(since_, now));
    cpu_seconds_ += cpu_seconds;
    --running_;
  }

  /// Makes the past count for less, so that cores that were busy get another chance.
  void fade() {
    cpu_seconds_ *= 0.75;
    wall_seconds_ *= 0.75;
  }

  double cores() const {
    constexpr double guess_seconds = 0.002;
    return (cpu_seconds_ + guess_ * guess_seconds) / (wall_seconds_ + guess_seconds);
  }

 private:
  double guess_;
  std::size_t running_ = 0;
  Instant since_;
  double cpu_seconds_ = 0;
  double wall_seconds_ = 0;
};

}  // namespace

/// Gathers the figures that choose_codec needs.
class CompressionChoice::Learner {
 public:
  Learner(std::size_t threads, std::optional<double> tier_speed)
      : pace_(tier_speed), meter_(threads) {}

  /// For a fixed codec, which leaves only the width to choose.
  std::uint8_t choose_shuffle(const RegionInfo& region, ByteView raw, Bytes& buffer) {
    if (declares_its_width(region) || raw.size() < least_sampled_chunk)
      return declared_shuffle(region);
    const std::lock_guard lock(mutex_);
    offered_bytes_ += raw.size();
    Knowledge& known = knowledge_of(region);
    if (is_stale(known, region)) take_sample(known, region, raw, buffer);
    return known.sample.shuffle;
  }

  /// Unless it gives `raw`, note_result must follow. Other threads wait for a sample, since they
  /// would otherwise run through many chunks without its result.
  Compressor choose(const RegionInfo& region, ByteView raw, Bytes& buffer) {
    if (raw.size() < least_sampled_chunk) return {};
    const std::lock_guard lock(mutex_);
    // Cores that were busy may be free by now.
    if (!could_pay({pace_.seconds_per_byte(), std::max(1.0, meter_.cores())})) return {};
    offered_bytes_ += raw.size();
    Knowledge& known = knowledge_of(region);
    const bool affordable = allowance_seconds_ + allowance_for(raw.size()) >= sample_seconds;
    if (affordable && is_stale(known, region)) take_sample(known, region, raw, buffer);
    const Codec codec = choose_codec(known.sample.estimate, conditions());
    if (codec == Codec::raw) return {};
    active_until_ = written_bytes_ + lingering_bytes;
    meter_.start();
    return {codec, known.sample.shuffle};
  }

  void note_result(const RegionInfo& region, Codec codec, std::size_t raw_size,
                   const CodecEffect& effect) {
    const std::lock_guard lock(mutex_);
    const auto size = static_cast<double>(raw_size);
    meter_.stop(effect.cpu_seconds * size);
    earn(seconds_saved(effect, conditions()) * size);
    DataEstimate& estimate = knowledge_of(region).sample.estimate;
    CodecEffect& expected = codec == Codec::lz4 ? estimate.lz4 : estimate.zstd;
    const double weight = size / (size + 2 * mib);
    expected.stored_bytes += weight * (effect.stored_bytes - expected.stored_bytes);
    expected.cpu_seconds += weight * (effect.cpu_seconds - expected.cpu_seconds);
  }

  void note_write(std::uint64_t bytes, Duration waited) {
    const std::lock_guard lock(mutex_);
    pace_.note_write(bytes, waited);
    written_bytes_ += bytes;
    earn(allowance_for(bytes));
  }

  bool is_active() const {
    const std::lock_guard lock(mutex_);
    return written_bytes_ < active_until_;
  }

 private:
  /// Of the regions with one kind of element. Until it is sampled, nothing seems to compress.
  struct Knowledge {
    CompressionSample sample;
    std::string region;
    std::uint64_t stale_at = 0;
  };

  Knowledge& knowledge_of(const RegionInfo& region) {
    return knowledge_[{region.type, region.element_size}];
  }

  FlushConditions conditions() const { return {pace_.seconds_per_byte(), meter_.cores()}; }

  bool is_stale(const Knowledge& known, const RegionInfo& region) const {
    return offered_bytes_ >= known.stale_at ||
           (known.region != region.name && region.size_bytes() >= least_sampled_region);
  }

  double allowance_for(std::uint64_t bytes) const {
    return allowance_share * pace_.seconds_per_byte() * static_cast<double>(bytes);
  }

  void earn(double seconds) {
    allowance_seconds_ = std::min(allowance_seconds_ + seconds, most_allowance_seconds);
  }

  void take_sample(Knowledge& known, const RegionInfo& region, ByteView raw, Bytes& buffer) {
    const Instant start = real_clock().now();

    known = {sample_chunk(region, raw, samples_++, buffer), region.name,
             offered_bytes_ + sample_lifetime_bytes};
    meter_.fade();
    earn(-to_seconds(real_clock().now() - start));
  }

  CodecLease codecs_;
  mutable std::mutex mutex_;
  TierPace pace_;
  CoreMeter meter_;
  std::map<std::pair<ElementType, std::uint64_t>, Knowledge> knowledge_;
  double allowance_seconds_ = 0;  ///< Below zero after a mistake, which writing then pays off.
  std::uint64_t samples_ = 0;
  std::uint64_t offered_bytes_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t active_until_ = 0;  ///< In written bytes.
};

CompressionChoice::CompressionChoice(Compression setting, std::size_t threads,
                                     std::optional<double> tier_speed)
    : setting_(setting), learner_(std::make_unique<Learner>(threads, tier_speed)) {}

CompressionChoice::CompressionChoice(CompressionChoice&&) noexcept = default;
CompressionChoice& CompressionChoice::operator=(CompressionChoice&&) noexcept = default;
CompressionChoice::~CompressionChoice() = default;

bool CompressionChoice::is_active() const {
  return setting_ == Compression::automatic ? learner_->is_active() : setting_ != Compression::off;
}

CompressionChoice::Outcome CompressionChoice::apply(const RegionInfo& region, ByteView raw,
                                                    Bytes& buffer) {
  if (setting_ == Compression::off) return {{}, raw};
  Compressor how;
  std::optional<ByteView> bytes;
  if (setting_ != Compression::automatic) {
    how = {setting_ == Compression::lz4 ? Codec::lz4 : Codec::zstd,
           learner_->choose_shuffle(region, raw, buffer)};
    bytes = compress(how, raw, buffer);
  } else if (how = learner_->choose(region, raw, buffer); how.codec != Codec::raw) {
    const CompressionTrial trial = try_compress(how, raw, buffer);
    learner_->note_result(region, how.codec, raw.size(), trial.effect);
    bytes = trial.bytes;
  }
  return bytes ? Outcome{how, *bytes} : Outcome{{}, raw};
}

void CompressionChoice::note_write(std::uint64_t bytes, Duration waited) {
  if (setting_ == Compression::automatic) learner_->note_write(bytes, waited);
}

}  // namespace perdure
