#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "base/threads.hpp"
#include "storage/format/compression_choice.hpp"
#include "storage/format/compression_policy.hpp"
#include "storage/format/compression_sample.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

template <class Number, class Function>
Bytes array_of(std::size_t size, Function value_at) {
  std::vector<Number> numbers(size / sizeof(Number) + 1);
  for (std::size_t at = 0; at < numbers.size(); ++at)
    numbers[at] = static_cast<Number>(value_at(at));
  Bytes bytes(size);
  std::memcpy(bytes.data(), numbers.data(), size);
  return bytes;
}

Bytes noise(std::size_t size) {
  return array_of<std::uint64_t>(
      size, [random = std::mt19937_64(size)](auto) mutable { return random(); });
}

template <class Number = double>
Bytes wave(std::size_t size) {
  return array_of<Number>(size,
                          [](std::size_t at) { return std::sin(1e-4 * static_cast<double>(at)); });
}

Bytes counting(std::size_t size) {
  return array_of<std::uint64_t>(size, [](std::size_t at) { return at; });
}

bool restores(Compressor how, ByteView stored, ByteView raw) {
  Bytes restored(raw.size(), std::byte{1});
  return decompress(how, stored, restored, "a.pack").ok() && text_of(restored) == text_of(raw);
}

const RegionInfo numbers{
    .name = "numbers", .type = ElementType::float64, .element_size = 8, .shape = {gib}};
const RegionInfo plain_bytes{.name = "bytes", .shape = {gib}};

TEST(Codec, EveryWidthAndSizeComesBackOnSeveralThreads) {
  const std::vector<std::size_t> sizes = {999, 4096, 16385, 300'001};
  const Status all = parallel_for(sizes.size(), 4, [&](std::size_t index, std::size_t) {
    const Bytes raw = counting(sizes[index]);
    Bytes buffer;
    for (const Codec codec : {Codec::lz4, Codec::zstd}) {
      for (const std::uint8_t width : {1, 2, 4, 8, 16, 24}) {
        const auto stored = compress({codec, width}, raw, buffer);
        EXPECT_TRUE(stored && stored->size() < raw.size() && restores({codec, width}, *stored, raw))
            << raw.size() << " bytes of width " << int{width};
      }
    }
    return Status{};
  });
  EXPECT_TRUE(all.ok());
}

TEST(Codec, WorkspacesAreKeptUntilTheLastLeaseEnds) {
  const Bytes raw = counting(40'000);
  const Compressor how{Codec::zstd, 8};
  Bytes buffer;
  const ByteView stored = *compress(how, raw, buffer);
  EXPECT_TRUE(restores(how, stored, raw));
  EXPECT_EQ(CodecLease::kept(), 0);

  std::optional<CompressionChoice> flush(std::in_place, Compression::zstd, 1, std::nullopt);
  {
    const CodecLease reading;
    EXPECT_TRUE(restores(how, stored, raw));
    EXPECT_EQ(flush->apply(numbers, raw, buffer).how, how);
  }
  EXPECT_EQ(CodecLease::kept(), 1);
  flush.reset();
  EXPECT_EQ(CodecLease::kept(), 0);
}

TEST(Codec, WhatWouldNotShrinkIsNotCompressed) {
  Bytes buffer;
  for (const Codec codec : {Codec::lz4, Codec::zstd}) {
    for (const std::size_t size : {1, 2, 9, 100'000}) {
      EXPECT_FALSE(compress({codec, 8}, noise(size), buffer));
    }
    EXPECT_FALSE(compress({codec, 8}, {}, buffer));
  }
}

TEST(Codec, WrongSizesAndWidthsAreDamage) {
  const Bytes raw = counting(40'000);
  for (const Codec codec : {Codec::lz4, Codec::zstd}) {
    Bytes buffer;
    const ByteView stored = *compress({codec, 8}, raw, buffer);
    const auto is_damage = [](Compressor how, ByteView bytes, std::size_t size) {
      Bytes into(size);
      return decompress(how, bytes, into, "a.pack").is(ErrorKind::damaged);
    };
    for (const std::size_t size : {0, 39'999, 40'001})
      EXPECT_TRUE(is_damage({codec, 8}, stored, size));
    for (std::size_t cut = 0; cut < stored.size(); cut += 7) {
      EXPECT_TRUE(is_damage({codec, 8}, stored.first(cut), raw.size())) << cut;
    }
    for (const Compressor how : {Compressor{codec, 0}, {Codec::raw}, {Codec::zero}, {Codec{99}}}) {
      EXPECT_TRUE(is_damage(how, stored, raw.size()));
    }
    EXPECT_TRUE(restores({codec, 8}, stored, raw));
  }
  EXPECT_TRUE(restores({Codec::raw}, raw, raw));
  EXPECT_TRUE(restores({Codec::zero}, {}, Bytes(100)));
}

TEST(Codec, GarbledBytesNeverReachPastTheirRoom) {
  std::mt19937 random(1);
  const Bytes raw = counting(20'000);
  for (int round = 0; round < 1000; ++round) {
    const Compressor how{round % 2 == 0 ? Codec::lz4 : Codec::zstd, 1};
    Bytes buffer;
    const ByteView good = *compress(how, raw, buffer);
    Bytes stored(good.begin(), good.end());
    stored[random() % (round % 4 < 2 ? 32 : stored.size())] = static_cast<std::byte>(random());
    Bytes into(raw.size() + 64);
    const Status status = decompress(how, stored, MutableBytes(into).first(raw.size()), "a.pack");
    ASSERT_TRUE(status.ok() || status.is(ErrorKind::damaged));
    ASSERT_TRUE(is_all_zero(ByteView(into).last(64)));
  }
}

constexpr DataEstimate smooth{.lz4 = {0.8, 0.4e-9}, .zstd = {0.7, 1.2e-9}};

TEST(CompressionPolicy, TheSlowerTheTierTheHarderItCompresses) {
  EXPECT_EQ(choose_codec(smooth, {1 / 25e6}), Codec::zstd);
  EXPECT_EQ(choose_codec(smooth, {1 / 200e6}), Codec::lz4);
  EXPECT_EQ(choose_codec(smooth, {1 / 1e9}), Codec::raw);
  EXPECT_EQ(choose_codec(smooth, {0}), Codec::raw);
}

TEST(CompressionPolicy, CoresCount) {
  EXPECT_EQ(choose_codec(smooth, {1 / 200e6, 8}), Codec::zstd);
  EXPECT_EQ(choose_codec(smooth, {1 / 200e6, 0.25}), Codec::raw);
}

TEST(CompressionPolicy, ASmallSavingIsNotWorthTheRisk) {
  EXPECT_EQ(choose_codec({{0.97, 1e-10}, {0.95, 1e-9}}, {1 / 1e6}), Codec::raw);
}

TEST(CompressionPolicy, AFastTierIsNotEvenSampled) {
  EXPECT_TRUE(could_pay({1 / 1e9}));
  EXPECT_FALSE(could_pay({1 / 4e9}));
  EXPECT_FALSE(could_pay({0}));
}

TEST(TierPace, FollowsALastingChangeButNotAStallOrABurst) {
  TierPace pace(1e9);
  const auto speed_after = [&](int chunks, Duration each) {
    for (int chunk = 0; chunk < chunks; ++chunk) pace.note_write(mib, each);
    return 1 / pace.seconds_per_byte();
  };
  EXPECT_NEAR(speed_after(16, 0s), 1e9, 1e8);
  EXPECT_NEAR(speed_after(64, 1ms), 1e9, 1e8);
  EXPECT_NEAR(speed_after(1, 2s), 1e9, 1e8);
  EXPECT_NEAR(speed_after(3 + 16 + 16, 1ms), 1e9, 1e8);
  EXPECT_NEAR(speed_after(8, 40ms), 26e6, 1e6);
  EXPECT_NEAR(speed_after(32, 1ms), 1e9, 1e8);
  EXPECT_EQ(TierPace(std::nullopt).seconds_per_byte(), 0);
  EXPECT_EQ(TierPace(0).seconds_per_byte(), 0);
}

TEST(CompressionSample, FindsTheWidthOfUndeclaredNumbers) {
  Bytes buffer;
  EXPECT_EQ(sample_chunk(plain_bytes, wave<double>(mib), 0, buffer).shuffle, 8);
  EXPECT_EQ(sample_chunk(plain_bytes, wave<float>(mib), 1, buffer).shuffle, 4);
  EXPECT_EQ(sample_chunk(plain_bytes, noise(mib), 2, buffer).shuffle, 1);
}

TEST(CompressionSample, PredictsTheSizeOfTheWholeChunk) {
  Bytes buffer;
  const Bytes raw = wave(mib);
  const DataEstimate estimate = sample_chunk(numbers, raw, 0, buffer).estimate;
  EXPECT_NEAR(estimate.lz4.stored_bytes,
              try_compress({Codec::lz4, 8}, raw, buffer).effect.stored_bytes, 0.05);
  EXPECT_NEAR(estimate.zstd.stored_bytes,
              try_compress({Codec::zstd, 8}, raw, buffer).effect.stored_bytes, 0.05);
}

/// The tier's times are made up, and so extreme that this machine's own speed doesn't matter.
constexpr double crawling = 1e3;
constexpr double instant = 1e13;

/// Passes `count` copies of `raw` through as a flush does, and tells how many were compressed.
int flush(CompressionChoice& choice, const RegionInfo& region, const Bytes& raw, int count,
          double tier_speed) {
  int compressed = 0;
  Bytes buffer;
  for (int chunk = 0; chunk < count; ++chunk) {
    const CompressionChoice::Outcome outcome = choice.apply(region, raw, buffer);
    EXPECT_TRUE(restores(outcome.how, outcome.bytes, raw));
    compressed += outcome.how.codec != Codec::raw ? 1 : 0;
    const auto size = static_cast<double>(outcome.bytes.size());
    choice.note_write(outcome.bytes.size(), Duration(std::llround(1e9 * size / tier_speed)));
  }
  return compressed;
}

TEST(CompressionChoice, AFixedSettingIgnoresTheTier) {
  CompressionChoice off(Compression::off, 1, crawling);
  EXPECT_EQ(flush(off, numbers, wave(mib), 2, crawling), 0);
  Bytes buffer;
  EXPECT_EQ(
      CompressionChoice(Compression::lz4, 1, instant).apply(numbers, counting(999), buffer).how,
      (Compressor{Codec::lz4, 8}));
  EXPECT_EQ(CompressionChoice(Compression::zstd, 1, {}).apply(plain_bytes, wave(mib), buffer).how,
            (Compressor{Codec::zstd, 8}));
}

TEST(CompressionChoice, AutoStaysIdleOnAFastOrUnknownTier) {
  CompressionChoice fast(Compression::automatic, 4, instant);
  EXPECT_EQ(flush(fast, numbers, counting(mib), 4, instant), 0);
  CompressionChoice choice(Compression::automatic, 4, std::nullopt);
  EXPECT_EQ(flush(choice, numbers, counting(mib), 40, instant), 0);
  EXPECT_FALSE(choice.is_active());
}

TEST(CompressionChoice, AutoFollowsTheTiersSpeed) {
  const Bytes raw = wave(mib);
  CompressionChoice choice(Compression::automatic, 1, std::nullopt);
  EXPECT_EQ(flush(choice, numbers, raw, 12, crawling), 4);
  flush(choice, numbers, raw, 64, instant);
  EXPECT_EQ(flush(choice, numbers, raw, 8, instant), 0);
}

TEST(CompressionChoice, AutoFollowsTheDataAndRestsWhileItIsNoise) {
  CompressionChoice choice(Compression::automatic, 1, crawling);
  EXPECT_EQ(flush(choice, numbers, counting(mib), 4, crawling), 4);
  EXPECT_TRUE(choice.is_active());
  EXPECT_EQ(flush(choice, numbers, noise(mib), 32, crawling), 0);
  EXPECT_FALSE(choice.is_active());
  EXPECT_GE(flush(choice, numbers, counting(mib), 12, crawling), 4);
}

TEST(CompressionChoice, AutoSamplesEachLargeRegionAndLeavesTinyOnes) {
  CompressionChoice choice(Compression::automatic, 1, crawling);
  EXPECT_EQ(flush(choice, numbers, counting(800), 3, crawling), 0);
  EXPECT_FALSE(choice.is_active());
  RegionInfo other = numbers;
  other.name = "other";
  Bytes buffer;
  EXPECT_EQ(choice.apply(other, noise(mib), buffer).how.codec, Codec::raw);
  EXPECT_NE(choice.apply(numbers, counting(mib), buffer).how.codec, Codec::raw);
}

}  // namespace
}  // namespace perdure
