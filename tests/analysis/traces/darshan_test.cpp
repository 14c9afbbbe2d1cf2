// Damage to a log of the newest format. tests/system/test_profile_traces.py has the older formats.

#include <gmock/gmock.h>

#include <bit>
#include <cstring>
#include <map>

#include "read_back.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// So many 8-byte words, which are 0 but for those given.
std::string words(std::size_t count, const std::map<std::size_t, std::int64_t>& values) {
  std::string bytes(8 * count, '\0');
  for (const auto& [index, value] : values) std::memcpy(&bytes.at(8 * index), &value, 8);
  return bytes;
}

std::int64_t secs(double seconds) { return std::bit_cast<std::int64_t>(seconds); }

struct SmallLog {
  static constexpr std::size_t header_size = 1328;

  std::string format = "3.41";
  char compression = 0;
  std::int64_t partial = 0;
  std::uint32_t posix_version = 4;
  std::int64_t posix_rank = 1;
  std::int64_t dxt_reads = 1;

  std::string packed(const std::string& bytes) const {
    return compression == 2 ? bytes : deflated(bytes, Deflation::zlib);
  }

  std::string bytes() const {
    const auto counter = [](std::size_t index) { return 2 + index; };
    const auto time = [](std::size_t index) { return 2 + 69 + index; };
    const std::string job = words(7 + 128, {{1, 100}, {3, 109}, {5, 2}}) + "app -v \next4\t/";
    const std::string names = words(1, {{0, 77}}) + "/a" + '\0';
    // Each rank compresses its own records.
    const std::string posix =
        packed(words(88, {{0, 77},
                          {1, posix_rank},
                          {counter(3), 5},
                          {counter(14), 250},
                          {counter(16), 99},
                          {time(1), secs(1)},
                          {time(5), secs(3)},
                          {time(8), secs(0.5)}})) +
        packed(
            words(88, {{0, 77}, {1, -1}, {counter(0), 2}, {counter(6), -1}, {time(10), secs(2)}}));
    const std::string dxt = words(13, {{0, 77}, {1, 1}, {3, 'n'}, {12, dxt_reads}}) +
                            words(5, {{0, 10}, {1, 50}, {2, secs(1)}, {3, secs(2)}, {4, 12345}});

    std::map<std::size_t, std::int64_t> header{{1, 6567223}, {2, compression}, {3, partial}};
    std::string body = packed(job);
    const auto place = [&](std::size_t word, const std::string& region) {
      header[word] = static_cast<std::int64_t>(header_size + body.size());
      header[word + 1] = static_cast<std::int64_t>(region.size());
      body += region;
    };
    place(4, packed(names));
    place(6 + 2 * 1, posix);
    place(6 + 2 * 10, packed(dxt));
    header[134] = std::int64_t{posix_version} << 32;
    header[134 + 5] = 2;
    return words(header_size / 8, header).replace(0, format.size(), format) + body;
  }
};

TEST(Darshan, GivesCountersAsTotalsAndDxtAsTheTimeline) {
  for (const char compression : {'\0', '\2'}) {
    const ReadBack read = read_bytes(SmallLog{.compression = compression}.bytes());
    EXPECT_THAT(
        read.event_lines(),
        ElementsAre("posix/read read 1000000000..3000000000 /a 100@0 x5 busy 500000000 totals",
                    "posix/read read 1000000000..3000000000 /a 150 x0 busy 0 totals",
                    "posix/open open 0..0 /a x2 busy 2000000000 p-1 totals",
                    "posix/read read 1000000000..2000000000 /a 50@10 timeline"));
    EXPECT_THAT(read.facts,
                testing::FieldsAre("darshan", "app -v", 2, 100'000'000'000, 109'000'000'000));
    EXPECT_THAT(read.process_lines(), ElementsAre("rank 1 pid 0 on n: app"));
    EXPECT_THAT(read.warnings, IsEmpty());
  }
}

TEST(Darshan, CutAnywhereGivesItsWholeRecordsAndAWarningOrARefusal) {
  for (const char compression : {'\0', '\2'}) {
    const std::string log = SmallLog{.compression = compression}.bytes();
    const std::vector<std::string> all = read_bytes(log).event_lines();
    std::size_t most_events = 0;
    for (std::size_t size = 16; size < log.size();
         size += compression == 0 && size > 1300 ? 1 : 23) {
      const ReadBack read = read_bytes(log.substr(0, size));
      EXPECT_THAT(read.warnings.empty() ? read.error : read.warnings.back(), HasSubstr("cut off"))
          << size;
      EXPECT_THAT(read.event_lines(), testing::IsSubsetOf(all)) << size;
      EXPECT_GE(read.events.size(), most_events) << size;
      most_events = read.events.size();
    }
    EXPECT_GE(most_events, 3);
  }
}

TEST(Darshan, LeavesOutAModuleOfAnUnknownVersion) {
  const ReadBack read = read_bytes(SmallLog{.posix_version = 5}.bytes());
  EXPECT_EQ(read.events.size(), 1);
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("POSIX records are left out")));
}

TEST(Darshan, SaysWhichModuleRanOutOfMemory) {
  EXPECT_THAT(read_bytes(SmallLog{.partial = 1 << 10}.bytes()).warnings,
              ElementsAre(HasSubstr("out of memory for DXT_POSIX")));
}

TEST(Darshan, TrustsNoCountOfSegments) {
  const ReadBack read = read_bytes(SmallLog{.dxt_reads = -1}.bytes());
  EXPECT_EQ(read.events.size(), 4);
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("missing: DXT_POSIX")));
}

TEST(Darshan, RefusesWhatItCannotReadAndSaysWhy) {
  const auto refusal = [](const SmallLog& log) { return read_bytes(log.bytes()).error; };
  EXPECT_THAT(refusal({.format = "3.60"}), HasSubstr("format \"3.60\""));
  EXPECT_THAT(refusal({.compression = 1}), HasSubstr("darshan-convert"));
  EXPECT_THAT(refusal({.posix_rank = 2}), HasSubstr("of rank 2, but the job has 2"));
  EXPECT_THAT(read_bytes(deflated(SmallLog{}.bytes(), Deflation::gzip)).error, HasSubstr("gunzip"));
  EXPECT_THAT(read_bytes(deflated(SmallLog{.format = "2.06"}.bytes(), Deflation::gzip)).error,
              HasSubstr("Darshan 2"));
}

TEST(Darshan, WithAnyCompressedByteChangedNeverGivesOtherFiguresInSilence) {
  const std::string log = SmallLog{}.bytes();
  const std::vector<std::string> all = read_bytes(log).event_lines();
  for (std::size_t at = SmallLog::header_size; at < log.size(); ++at) {
    std::string changed = log;
    changed[at] ^= 0x10;
    const ReadBack read = read_bytes(changed);
    EXPECT_TRUE(!read.error.empty() || !read.warnings.empty() || read.event_lines() == all) << at;
  }
}

TEST(Darshan, WithAnyWordChangedGivesSoundEventsOrAnError) {
  const std::string log = SmallLog{.compression = 2}.bytes();
  for (std::size_t at = 0; at < log.size(); at += 8) {
    const ReadBack read =
        read_bytes(std::string(log).replace(at, 8, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F"));
    EXPECT_TRUE(!read.error.empty() || !read.event_lines().empty() || !read.warnings.empty()) << at;
    for (const TraceEvent& event : read.events) {
      EXPECT_TRUE(event.start_ns <= event.end_ns && event.bytes >= 0 && event.calls >= 0) << at;
    }
  }
}

}  // namespace
}  // namespace perdure
