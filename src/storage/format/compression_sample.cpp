#include "storage/format/compression_sample.hpp"

#include <ctime>

namespace perdure {
namespace {

constexpr std::size_t slice_count = 4;
constexpr std::size_t slice_bytes = 16 * kib;

/// A wider shuffle must beat a narrower one by this much, since it takes longer.
constexpr double least_improvement = 0.98;

/// Much of zstd's time on a sample goes on its tables. For each byte, a whole chunk was measured to
/// take 0.3 to 0.75 times as long.
constexpr double whole_chunk_zstd_cost = 0.7;

/// Unlike the time of day, it doesn't jump when the thread is preempted.
double thread_cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

/// One slice from each part of `raw`. Each starts and ends at a multiple of `step`.
Bytes gather_slices(ByteView raw, std::size_t step, std::uint64_t turn) {
  const std::size_t part = raw.size() / slice_count;
  if (part <= slice_bytes) return {raw.begin(), raw.end()};
  constexpr std::uint64_t scatter = 0x9E3779B97F4A7C15;
  Bytes slices;
  slices.reserve(slice_count * slice_bytes);
  for (std::size_t index = 0; index < slice_count; ++index) {
    const std::size_t shift = (turn * slice_count + index) * scatter % (part - slice_bytes);
    const ByteView slice =
        raw.subspan(round_down(index * part + shift, step), round_down(slice_bytes, step));
    slices.insert(slices.end(), slice.begin(), slice.end());
  }
  return slices;
}

}  // namespace

CompressionTrial try_compress(Compressor how, ByteView raw, Bytes& buffer) {
  if (buffer.size() < raw.size()) buffer.resize(raw.size());  // Paid once, so it isn't counted.
  const double start = thread_cpu_seconds();
  const std::optional<ByteView> bytes = compress(how, raw, buffer);
  const auto size = static_cast<double>(raw.size());
  return {bytes,
          {static_cast<double>(bytes.value_or(raw).size()) / size,
           (thread_cpu_seconds() - start) / size}};
}

bool declares_its_width(const RegionInfo& region) {
  return region.element_size > 1 && region.element_size <= max_shuffle;
}

std::uint8_t declared_shuffle(const RegionInfo& region) {
  return declares_its_width(region) ? static_cast<std::uint8_t>(region.element_size) : 1;
}

CompressionSample sample_chunk(const RegionInfo& region, ByteView raw, std::uint64_t turn,
                               Bytes& buffer) {
  CompressionSample sample{.shuffle = declared_shuffle(region)};
  const Bytes slices = gather_slices(raw, std::size_t{8} * sample.shuffle, turn);
  const CodecLease lease;
  // Setting a codec up is paid for once, so it isn't counted.
  if (CodecLease::kept() == 0) compress({Codec::zstd, sample.shuffle}, slices, buffer);
  sample.estimate.zstd = try_compress({Codec::zstd, sample.shuffle}, slices, buffer).effect;
  if (!declares_its_width(region)) {
    for (const std::uint8_t width : {4, 8}) {
      const CodecEffect effect = try_compress({Codec::zstd, width}, slices, buffer).effect;
      if (effect.stored_bytes < least_improvement * sample.estimate.zstd.stored_bytes) {
        sample = {width, {.zstd = effect}};
      }
    }
  }
  sample.estimate.zstd.cpu_seconds *= whole_chunk_zstd_cost;
  sample.estimate.lz4 = try_compress({Codec::lz4, sample.shuffle}, slices, buffer).effect;
  return sample;
}

}  // namespace perdure
