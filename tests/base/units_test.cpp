#include "base/units.hpp"

#include <gmock/gmock.h>

#include "base/bytes.hpp"
#include "sample_files.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(ParseSize, ReadsBinaryAndDecimalUnitsInAnyCase) {
  const std::vector<std::pair<std::string_view, std::uint64_t>> cases = {
      {"0", 0},
      {"512", 512},
      {"512 bytes", 512},
      {"64 MiB", 64 * mib},
      {"64m", 64 * mib},
      {"2Gi", 2 * gib},
      {"1.5GB", 1500000000},
      {".5 gib", gib / 2},
      {" 4 kB\t", 4000},
      {"1e6", 1000000},
      {"3 TiB", 3072 * gib},
      {"0.1 KiB", 102},
      {"18446744073709551615", UINT64_MAX}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(parse_size(text).value_or(7), bytes) << text;
}

TEST(ParseSize, RefusesWhatItWouldHaveToGuess) {
  for (const char* text : {"", "GiB", "-1", "1.5", "1,5 GB", "1,024", "1 024", "1.2.3 M", "4 GiB 2",
                           "nan", "inf", "0x10", "50%", "8 gigs", "1e99999", "."}) {
    EXPECT_THAT(message_of(parse_size(text)), HasSubstr("is not a size")) << text;
  }
}

TEST(ParseSize, RefusesMoreThanSixtyFourBits) {
  EXPECT_THAT(message_of(parse_size("18446744073709551616")), HasSubstr("too large"));
  EXPECT_THAT(message_of(parse_size("20000 PiB")), HasSubstr("too large"));
}

TEST(ParseDuration, AddsUpItsParts) {
  const std::vector<std::pair<std::string_view, Duration>> cases = {
      {"0", 0s},       {"90", 90s},     {"0.1", 100ms},       {"250ms", 250ms},
      {"5 min", 5min}, {"5M", 5min},    {"1h30m", 90min},     {"3 min 20 s", 200s},
      {"7d", 168h},    {"1e-05", 10us}, {"1.5 Hours", 90min}, {"2 weeks", 336h}};
  for (const auto& [text, time] : cases)
    EXPECT_EQ(parse_duration(text).value_or(-1s), time) << text;
}

TEST(ParseDuration, RefusesWhatItWouldHaveToGuess) {
  for (const char* text : {"", "s", "-5s", "1h30", "1 30s", "1,5h", "00:30:00", "1h -5m", "soon"}) {
    EXPECT_THAT(message_of(parse_duration(text)), HasSubstr("is not a time")) << text;
  }
}

TEST(ParseDuration, RefusesWhatWouldOverflowADeadline) {
  EXPECT_THAT(message_of(parse_duration("99999999d")), HasSubstr("more than 100 years"));
}

TEST(FormatSize, UsesTheLargestUnitThatFits) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(kib), "1 KiB");
  EXPECT_EQ(format_size(mib - 1), "1 MiB");
  EXPECT_EQ(format_size(512 * mib + 300 * kib), "512 MiB");
  EXPECT_EQ(format_size(3 * gib / 2), "1.5 GiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16 EiB");
}

TEST(FormatDuration, UsesAtMostTwoUnits) {
  EXPECT_EQ(format_duration(0s), "0 s");
  EXPECT_EQ(format_duration(850ns), "850 ns");
  EXPECT_EQ(format_duration(1500us), "1.5 ms");
  EXPECT_EQ(format_duration(52200us), "52 ms");
  EXPECT_EQ(format_duration(200s), "3 min 20 s");
  EXPECT_EQ(format_duration(2h + 5min + 10s), "2 h 5 min");
  EXPECT_EQ(format_duration(76h), "3 d 4 h");
  EXPECT_EQ(format_duration(-3s), "-3 s");
}

TEST(FormatDuration, RoundsUpIntoTheNextUnit) {
  EXPECT_EQ(format_duration(1s - 1ns), "1 s");
  EXPECT_EQ(format_duration(1min - 1ms), "1 min");
  EXPECT_EQ(format_duration(1h - 1ms), "1 h");
  EXPECT_EQ(format_duration(24h - 1s), "1 d");
}

}  // namespace
}  // namespace perdure
