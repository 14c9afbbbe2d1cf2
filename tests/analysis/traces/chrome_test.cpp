#include <gmock/gmock.h>

#include "analysis/traces/span_matcher.hpp"
#include "read_back.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string span_a = R"({"ph":"X","name":"a","ts":1,"dur":2})";
const std::string span_b = R"({"ph":"X","name":"b","ts":3,"dur":1,"args":{"x":[{"y":"]}\""}]}})";
const std::vector<std::string> both_spans{"other/other a 1000..3000", "other/other b 3000..4000"};

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(ChromeTrace, ExpressesTheWholeEventModel) {
  const ReadBack read = read_bytes(R"([
    {"ph":"X","cat":"POSIX","name":"pread64","pid":7,"ts":10,"dur":0.5,
     "args":{"file":"/a b","bytes":4,"offset":8,"site":"m.c:4"}},
    {"ph":"X","cat":"phase","name":"load","pid":7,"tid":9,"ts":0,"dur":9},
    {"ph":"X","name":"MPI_Recv","pid":8,"ts":1,"dur":1,"args":{"sender":3,"rank":5}},
    {"ph":"X","cat":"MPI-IO","name":"MPI_File_write_at","pid":7,"ts":1,"dur":1,"args":{"ret":-1}},
    {"ph":"X","cat":"perdure","name":"flush","pid":7,"ts":1,"dur":4,
     "args":{"effect":"write","bytes":9,"calls":3,"busy_ns":50,"use":"timeline"}},
    {"ph":"i","name":"tick","pid":"GPU","tid":"stream 7","ts":2},
    {"ph":"C","name":"usage","pid":7,"ts":5,"args":{"cpu_ns":40,"resident_bytes":100}},
    {"ph":"C","name":"usage","pid":7,"ts":6,"args":{"runnable_ns":2,"device_bytes_read":3}},
    {"ph":"C","name":"loss","pid":7,"ts":6,"args":{"value":0.1}},
    {"ph":"M","name":"process_name","pid":7,"args":{"name":"heat","rank":2,"host":"n1"}}])");
  EXPECT_THAT(read.event_lines(),
              ElementsAre("posix/read pread64 10000..10500 /a b 4@8 at m.c:4",
                          "phase/other load 0..9000 t9", "mpi/wait MPI_Recv 1000..2000 from 3 p1",
                          "mpiio/write MPI_File_write_at 1000..2000",
                          "perdure/write flush 1000..5000 9 x3 busy 50 timeline",
                          "other/other tick 2000..2000 p2 t-1"));
  EXPECT_THAT(read.process_lines(), ElementsAre("rank 2 pid 7 on n1: heat",
                                                "rank 5 pid 8 on : ", "rank -1 pid 0 on : GPU"));
  ASSERT_EQ(read.samples.size(), 2);
  EXPECT_THAT(read.samples[1], testing::FieldsAre(0, 6000, 40, 2, 100, 3, 0));
  EXPECT_EQ(read.facts.source, "chrome");
  EXPECT_THAT(read.warnings, IsEmpty());
}

TEST(ChromeTrace, IsTheSameInEveryForm) {
  const std::string array = "[" + span_a + "," + span_b + "]";
  for (const std::string& text : {
           array,
           "\xEF\xBB\xBF \r\n" + array + "\r\n",
           "[" + span_a + ",\n" + span_b + ",\n{}]",
           span_a + "\n" + span_b,
           "[\n" + span_a + "\n][\n" + span_b + "\n]",
           R"({"a":{"traceEvents":[1]},"b":"\"}","traceEvents" : )" + array + R"(,"c":[{"ph":1}]})",
           R"({"stacks":")" + std::string(600'000, 'x') + R"(","traceEvents":)" + array + "}",
           deflated(array, Deflation::gzip),
           deflated(array.substr(0, 9), Deflation::gzip) +
               deflated(array.substr(9), Deflation::gzip),
       }) {
    const ReadBack read = read_bytes(text);
    EXPECT_EQ(read.error, "");
    EXPECT_EQ(read.event_lines(), both_spans) << text.substr(0, 200);
    EXPECT_THAT(read.warnings, IsEmpty()) << text.substr(0, 200);
  }
}

TEST(ChromeTrace, LosesNoEventAtTheEdgesOfItsWindow) {
  std::string plain;
  std::string streams;
  for (std::uint64_t i = 0; i < 10'000; ++i) {
    const std::string line = fmt::format(R"({{"ph":"i","ts":{},"args":{{"x":[{}],"y":"\\"}}}})"
                                         "\n",
                                         i, i * 0x9E3779B97F4A7C15);
    plain += line;
    streams += deflated(line, Deflation::gzip);
  }
  for (const std::string& text : {plain, deflated(plain, Deflation::gzip), streams}) {
    const ReadBack read = read_bytes(text);
    ASSERT_EQ(read.events.size(), 10'000) << read.error;
    for (std::int64_t i = 0; i < 10'000; ++i) ASSERT_EQ(read.events[i].start_ns, 1000 * i);
    EXPECT_THAT(read.warnings, IsEmpty());
  }
}

TEST(ChromeTrace, CutAnywhereGivesItsWholeEventsAndAWarning) {
  const std::string array = "[" + span_a + ",\n" + span_b + "]";
  for (const std::string& text : {array, R"({"traceEvents":)" + array + R"(,"z":"ns"})"}) {
    for (std::size_t size = 0; size < text.size(); ++size) {
      const std::string kept = text.substr(0, size);
      const auto whole = [&](const std::string& span) { return kept.find(span) < size ? 1U : 0U; };
      const ReadBack read = read_bytes(kept);
      EXPECT_EQ(read.events.size(), whole(span_a) + whole(span_b)) << kept;
      EXPECT_EQ(read.error.empty(), whole(span_a) == 1) << kept;
      if (read.error.empty()) {
        EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("cut off"))) << kept;
      }
    }
  }
}

TEST(ChromeTrace, NoticesGzipThatIsCutOffOrDamaged) {
  const std::string whole = deflated(repeated(span_a + "\n", 50), Deflation::gzip);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    const ReadBack read = read_bytes(whole.substr(0, size));
    EXPECT_TRUE(!read.error.empty() || !read.warnings.empty()) << size;
  }
  EXPECT_EQ(read_bytes(whole.substr(0, whole.size() - 4)).events.size(), 50);
  EXPECT_THAT(read_bytes(whole + std::string(99, '\0')).warnings,
              ElementsAre(HasSubstr("cut off")));
  std::string damaged = whole;
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_THAT(read_bytes(damaged).error, HasSubstr("compressed data is damaged"));
}

TEST(ChromeTrace, GoesOnAfterLinesThatAreNotJson) {
  const ReadBack read = read_bytes(span_a + "\n{\"ph\":\"X\",\"na\nKilled\n" + span_b);
  EXPECT_EQ(read.event_lines(), both_spans);
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("skipped (19 bytes, the first at 37)")));
}

TEST(ChromeTrace, CountsTheEventsThatItLeavesOut) {
  const ReadBack read = read_bytes("[" + span_a + R"(,{"ph":"X","ts":"soon"},{"name":"n"},
      {"ph":"X","ts":1,"dur":-1},{"ph":"b","ts":1},{"ph":9,"ts":1},{"ph":"s","ts":1},
      {"ph":"X","ts":1,"dur":null}])");
  EXPECT_EQ(read.events.size(), 2);
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("\"dur\" (3)"), HasSubstr("no length (1)"),
                                         HasSubstr("unknown kind (2)")));
}

TEST(ChromeTrace, PairsBeginningsAndEndsWithinThreadsInAnyOrder) {
  std::vector<std::string> marks{
      R"({"ph":"B","ts":1,"name":"outer"})",
      R"({"ph":"B","ts":2,"name":"read","cat":"posix","args":{"file":"/f"}})",
      R"({"ph":"B","ts":3,"name":"beside","tid":1})",
      R"({"ph":"E","ts":4,"args":{"ret":7}})",
      R"({"ph":"E","ts":5,"tid":1})",
      R"({"ph":"E","ts":6})"};
  for (std::size_t turn = 0; turn < marks.size(); ++turn) {
    std::rotate(marks.begin(), marks.begin() + 1, marks.end());
    std::string text;
    for (const std::string& mark : marks) text += mark;
    const ReadBack read = read_bytes(text);
    EXPECT_THAT(read.event_lines(),
                ElementsAre("posix/read read 2000..4000 /f 7", "other/other beside 3000..5000 t1",
                            "other/other outer 1000..6000"));
    EXPECT_THAT(read.warnings, IsEmpty());
  }
}

TEST(ChromeTrace, WarnsOfSpansWithOneEnd) {
  const ReadBack read =
      read_bytes(R"([{"ph":"E","ts":0},{"ph":"B","name":"c","ts":2},)" + span_b + "]");
  EXPECT_THAT(read.event_lines(), ElementsAre(both_spans[1], "other/other c 2000..4000"));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("never end"), HasSubstr("no beginning")));
}

TEST(SpanMatcher, CarriesOpenSpansFromBatchToBatchButNotWithoutLimit) {
  std::int64_t longest_ns = 0;
  SpanMatcher spans([&](const ChromeCall& call) {
    longest_ns = call.event.busy_ns;
    return Status{};
  });
  for (std::size_t i = 0; i < SpanMatcher::batch_size; ++i) ASSERT_TRUE(spans.add({}, true).ok());
  ASSERT_TRUE(spans.add({{.start_ns = 5}}, false).ok());
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(spans.add({{.start_ns = 6}}, true).ok());
  EXPECT_TRUE(spans.finish(9).is(ErrorKind::damaged));
  EXPECT_EQ(longest_ns, 5);
}

TEST(ChromeTrace, RefusesWhatIsNoTrace) {
  for (const char* text : {"hello", "[1,2]", R"({"a":1})", R"([{"a":1}])", "[[[[", "<html>",
                           R"({"traceEvents":7})", "\x0a\x24\x08 protobuf"}) {
    EXPECT_THAT(read_bytes(text).error, HasSubstr("not a recording, a Darshan log, or")) << text;
  }
  EXPECT_THAT(read_bytes("").error, HasSubstr("it is empty"));
  EXPECT_THAT(read_bytes("[]").error, HasSubstr("no event"));
  EXPECT_THAT(read_bytes(R"([{"ph":"X","ts":1e30}])").error, HasSubstr("in microseconds"));
  EXPECT_THAT(read_path("/dev/null").error, HasSubstr("not a regular file"));
  EXPECT_THAT(read_path("/no/such/trace").error, HasSubstr("no such file"));
}

TEST(ChromeTrace, RefusesEndlessNestingAndEndlessEvents) {
  const std::string nest(100'000, '[');
  EXPECT_THAT(read_bytes("[" + span_a + R"(,{"args":{"a":)" + nest).error, HasSubstr("nested"));
  EXPECT_THAT(read_bytes(R"({"a":)" + nest).error, HasSubstr("nested"));
  const std::string bomb = deflated(R"([{"name":")", Deflation::gzip) +
                           repeated(deflated(std::string(mib, 'x'), Deflation::gzip), 100);
  EXPECT_THAT(read_bytes(bomb).error, HasSubstr("longer than 16 MiB"));
}

TEST(ChromeTrace, WithAnyByteChangedGivesSoundEventsOrAnError) {
  const std::string text = "[" + span_a + ",\n" + span_b + "]";
  for (std::size_t at = 0; at < text.size(); ++at) {
    for (const char byte : {'\0', '"', '\\', '{', ']', '9'}) {
      std::string changed = text;
      changed[at] = byte;
      const ReadBack read = read_bytes(changed);
      EXPECT_TRUE(!read.error.empty() || !read.event_lines().empty()) << changed;
      for (const TraceEvent& event : read.events) EXPECT_LE(event.start_ns, event.end_ns);
    }
  }
}

}  // namespace
}  // namespace perdure
