#include "storage/tiers/write_timing.hpp"

#include <algorithm>
#include <limits>

#include "base/bytes.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t window_bytes = 16 * mib;
/// A slow tier's windows end sooner, though not within one of a writer's buffers.
constexpr std::uint64_t least_window_bytes = 4 * mib;
constexpr Duration long_window = std::chrono::milliseconds(100);
/// What may be on its way to the device when an append returns.
constexpr std::uint64_t buffered_bytes = 24 * mib;
/// Appends that are slower than this are waiting for something other than a copy.
constexpr double least_copy_speed = 500e6;

}  // namespace

Buffering judge_buffering(std::uint64_t bytes, Duration appending, Duration committing) {
  if (committing > appending) {
    return bytes > 2 * buffered_bytes ? Buffering::unbounded : Buffering::unknown;
  }
  return bytes >= window_bytes ? Buffering::bounded : Buffering::unknown;
}

void WriteTiming::Stretch::add(std::uint64_t count, const Call& call) {
  bytes += count;
  if (!start) start = call.start;
  end = call.end;
  busy += call.end - call.start;
  writer_seconds += call.writers * to_seconds(call.end - call.start);
}

SpeedSample WriteTiming::Stretch::sample() const {
  if (busy <= Duration::zero()) return {bytes, 1, 0, std::numeric_limits<double>::infinity()};
  const auto size = static_cast<double>(bytes);
  return {bytes, writer_seconds / to_seconds(busy), size / to_seconds(end - *start),
          size / to_seconds(busy)};
}

std::optional<SpeedSample> WriteTiming::appended(std::uint64_t bytes, const Call& call) {
  whole_.add(bytes, call);
  window_.add(bytes, call);
  if (window_.bytes < (window_.busy >= long_window ? least_window_bytes : window_bytes)) {
    return std::nullopt;
  }
  SpeedSample sample = window_.sample();
  const bool waited = buffering_ == Buffering::bounded ||
                      (buffering_ == Buffering::unknown && sample.at_most < least_copy_speed);
  windows_told_all_ = waited && whole_.bytes - window_.bytes >= buffered_bytes;
  if (!windows_told_all_) sample.at_least = 0;
  window_ = {.start = call.end};
  return sample;
}

std::optional<SpeedSample> WriteTiming::committed(const Call& call) {
  const Buffering found = judge_buffering(whole_.bytes, whole_.busy, call.end - call.start);
  if (found != Buffering::unknown) buffering_ = found;
  // The average would undo a change that the windows have followed.
  if (windows_told_all_ && found == Buffering::bounded) return std::nullopt;
  whole_.add(0, call);
  SpeedSample sample = whole_.sample();
  // A small object's time may be all latency.
  if (whole_.bytes < window_bytes) sample.at_most = std::numeric_limits<double>::infinity();
  return sample;
}

}  // namespace perdure
