#include "analysis/traces/chrome_writer.hpp"

#include <gmock/gmock.h>

#include "read_back.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ReadBack varied_run() {
  ReadBack run;
  run.facts = {"perdure", "./heat \"a\"", 4, 0, 9001};
  run.processes = {{"n1", 7, 0, "/bin/heat -v"}, {"n2", 7, -1, ""}};
  run.operations = {{Layer::posix, Effect::read, "pread"},
                    {Layer::perdure, Effect::write, "flush"},
                    {Layer::mpi, Effect::other, "MPI_Recv"}};
  run.files = {"/a\n\"\xFF"};
  run.sites = {"m.c:4"};
  using Use = TraceEvent::Use;
  run.events = {
      {.start_ns = -5, .end_ns = 1001, .busy_ns = 1006, .offset = 8, .process = 0, .operation = 0},
      {.start_ns = 10, .end_ns = 5000, .busy_ns = 3, .calls = 2, .process = 0, .operation = 1},
      {.bytes = 4, .process = 0, .thread = -2, .operation = 0, .file = 0, .site = 0},
      {.process = 1, .thread = 9, .operation = 2, .sender = 0, .use = Use::timeline_only},
      {.calls = 0, .bytes = 6, .operation = 0, .file = 0, .use = Use::totals_only},
  };
  return run;
}

std::string exported(const ReadBack& run) {
  std::string text;
  ChromeWriter writer(run.facts, {run.operations, run.files, run.sites},
                      [&](std::string_view piece) {
                        text += piece;
                        return Status{};
                      });
  writer.warn("it was killed");
  for (const TraceId process : {0, 1, no_id}) {
    writer.start_process(process == no_id ? nullptr : &run.processes[process]);
    for (const TraceEvent& event : run.events) {
      EXPECT_TRUE(event.process != process || writer.add(event).ok());
    }
    EXPECT_TRUE(process != 1 || writer.add(UsageSample{1, 2, 3, 4, 5, 6, 7}).ok());
  }
  EXPECT_TRUE(writer.finish().ok());
  return text;
}

TEST(ChromeWriter, WritesWhatReadsBackTheSame) {
  const ReadBack run = varied_run();
  const ReadBack read = read_bytes(exported(run));
  EXPECT_EQ(read.event_lines(), run.event_lines());
  EXPECT_EQ(read.process_lines(), run.process_lines());
  EXPECT_THAT(read.facts, testing::FieldsAre("perdure", "./heat \"a\"", 4, 0, 9001));
  EXPECT_THAT(read.samples, ElementsAre(testing::FieldsAre(1, 2, 3, 4, 5, 6, 7)));
  EXPECT_THAT(read.warnings, ElementsAre("it was killed"));
}

TEST(ChromeWriter, NamesItsVersionSoThatANewerOneIsRefused) {
  std::string text = exported(varied_run());
  text.replace(text.find("\"version\":1"), 11, "\"version\":2");
  EXPECT_THAT(read_bytes(text).error, HasSubstr("export of version \"2\""));
}

TEST(Lanes, KeepSpansThatNestTogetherAndMoveThoseThatOverlap) {
  Lanes lanes;
  EXPECT_EQ(lanes.place(0, 2), 0);
  EXPECT_EQ(lanes.place(0, 10), 0);
  EXPECT_EQ(lanes.place(2, 6), 0);
  EXPECT_EQ(lanes.place(5, 8), 1);
  EXPECT_EQ(lanes.place(5, 11), 1);
  EXPECT_EQ(lanes.place(7, 12), 2);
  EXPECT_EQ(lanes.place(10, 20), 0);
}

TEST(Lanes, AreBounded) {
  Lanes lanes;
  for (std::size_t i = 0; i < Lanes::most + 9; ++i) {
    const auto start_ns = static_cast<std::int64_t>(i);
    EXPECT_EQ(lanes.place(start_ns, start_ns + 1000), std::min(i, Lanes::most - 1));
  }
}

}  // namespace
}  // namespace perdure
