// What an index makes of the events that it is given.

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <random>

#include "analysis/profile/event_sorter.hpp"
#include "analysis/profile/rows.hpp"
#include "analysis/profile/shared_files.hpp"
#include "analysis/profile/stragglers.hpp"
#include "base/posix_file.hpp"
#include "scripted_run.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Index = ScriptedRun;

TEST(PackedRows, KeepEveryValue) {
  const std::vector<PackedRow<3>> rows{
      {0, 0, 0}, {INT64_MAX, INT64_MIN, -1}, {INT64_MIN, INT64_MAX, -1}, {127, 128, 64}};
  RowPacker<3> packer;
  for (const auto& row : rows) packer.add(row);
  std::vector<PackedRow<3>> read;
  for (RowUnpacker<3> unpacker(packer.bytes()); unpacker.next();) read.push_back(unpacker.row());
  EXPECT_EQ(read, rows);
}

TEST(PackedRows, EndWithAnyBytes) {
  const Bytes junk(101, std::byte{0xff});
  int rows = 0;
  for (RowUnpacker<3> unpacker(junk); unpacker.next();) ++rows;
  EXPECT_EQ(rows, 4);
}

TEST(Sorter, GivesOneOrderWhateverTheBatches) {
  std::mt19937 random(1);
  std::vector<TraceEvent> events;
  for (int i = 0; i < 9000; ++i) {
    const auto start = static_cast<std::int64_t>(random() % 500);
    events.push_back(call(static_cast<TraceId>(random() % 3) - 1,
                          static_cast<TraceId>(random() % 2), start,
                          start + static_cast<std::int64_t>(random() % 4), no_id, i));
  }
  std::vector<TraceEvent> sorted = events;
  std::ranges::stable_sort(sorted, {}, [](const TraceEvent& event) {
    return std::tuple(event.process, event.start_ns, event.operation == 1 ? -event.end_ns : 1);
  });
  std::vector<std::int64_t> expected;
  for (const TraceEvent& event : sorted) expected.push_back(event.bytes);

  for (const std::size_t batch : {7, 4500, 100'000}) {
    EventSorter sorter(make_posix_file(Descriptor(::memfd_create("spill", 0)), "spill"), batch);
    for (const TraceEvent& event : events) must(sorter.add(event, event.operation == 1));
    std::vector<std::int64_t> order;
    must(sorter.drain([&](const TraceEvent& event) {
      order.push_back(event.bytes);
      return Status{};
    }));
    EXPECT_EQ(order, expected) << batch;
  }
}

TEST_F(Index, GivesCallsToTheInnermostPhaseOfTheirProcess) {
  Profile profile = open([](TraceSink& sink) {
    const TraceId one = sink.add_process({.rank = 0});
    const TraceId other = sink.add_process({.rank = 1});
    const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
    const auto phase = [&](const char* name) { return sink.operation(Layer::phase, {}, name); };
    for (const std::int64_t at : {400, 99, 100, 150, 200, 350}) {
      must(sink.add(call(one, read, at, at + 60, no_id, at)));
    }
    must(sink.add(call(other, read, 150, 151, no_id, 7)));
    must(sink.add(call(one, phase("inner"), 100, 200)));
    must(sink.add(call(one, phase("overlapping"), 300, 500)));
    must(sink.add(call(one, phase("outer"), 100, 400)));
  });
  EXPECT_THAT(lines_of(profile.select("SELECT rank, phase, operation, calls, bytes FROM totals")),
              ElementsAre("0 - read 1 99", "0 - outer 1 0", "0 outer inner 1 0",
                          "0 inner read 2 250", "0 outer read 1 200", "0 outer overlapping 1 0",
                          "0 overlapping read 2 750", "1 - read 1 7"));
  EXPECT_THAT(lines_of(profile.select("SELECT phase, times, bytes_read FROM by_phase")),
              ElementsAre("outer 1 200", "overlapping 1 750", "inner 1 250", "- - 106"));
}

TEST_F(Index, CountsTimeFromTheStartAndKeepsEveryField) {
  constexpr std::int64_t began = 1'700'000'000'000'000'000;
  Profile profile = open([](TraceSink& sink) {
    const TraceId process = sink.add_process({});
    must(sink.add(TraceEvent{began + 20, began + 50, 9, 3, 12, 100, process, 77,
                             sink.operation(Layer::mpi, Effect::wait, "MPI_Recv"), sink.file("/f"),
                             sink.site("main+0x10"), 5}));
    must(sink.add(UsageSample{process, began + 90, 8, 2, 10, 4, 6}));
    must(sink.add(UsageSample{process, began + 30, 1, 1, 99, 1, 1}));
    sink.describe(process, {"node", 42, 3, "solver"});
    sink.describe(RunFacts{"perdure", "solver", 0, began, began + 60});
  });
  EXPECT_THAT(lines_of(profile.select("SELECT * FROM events")),
              ElementsAre("0 3 - mpi wait MPI_Recv /f 3 12 9e-09 20 50 100 77 5 main+0x10"));
  const RunSummary run = must(profile.summary());
  EXPECT_EQ(std::tie(run.began_ns, run.facts.start_ns, run.facts.end_ns, run.facts.ranks),
            std::tuple(began, 0, 90, 1));
  EXPECT_EQ(run.processes.at(0).host, "node");
  EXPECT_EQ(run.operations.at(0).effect, Effect::wait);
  const EventTotal& total = run.totals.at(0);
  EXPECT_EQ(std::tie(total.first_ns, total.last_ns, total.extent), std::tuple(20, 50, 112));
  const UsageSample& usage = run.usage.at(0);
  EXPECT_EQ(std::tie(usage.time_ns, usage.cpu_ns, usage.resident_bytes), std::tuple(90, 8, 99));
  EXPECT_EQ(must(profile.samples(0)).at(0).time_ns, 30);
}

TEST_F(Index, KeepsTotalsApartFromTheTimeline) {
  Profile profile = open([](TraceSink& sink) {
    const TraceId write = sink.operation(Layer::posix, Effect::write, "write");
    TraceEvent event = call(no_id, write, 0, 10, sink.file("/shared"), 1000);
    event.use = TraceEvent::Use::totals_only;
    must(sink.add(event));
    event = call(sink.add_process({.rank = 2}), write, 0, 10, sink.file("/shared"), 1);
    event.use = TraceEvent::Use::timeline_only;
    must(sink.add(event));
    sink.describe(RunFacts{.ranks = 64});
  });
  EXPECT_THAT(lines_of(profile.select("SELECT rank, bytes FROM events")), ElementsAre("2 1"));
  EXPECT_THAT(lines_of(profile.select("SELECT rank, bytes_written FROM by_rank")),
              ElementsAre("- 1000", "2 -"));
  EXPECT_THAT(lines_of(profile.select("SELECT processes, bytes_written FROM by_file")),
              ElementsAre("64 1000"));
}

TEST_F(Index, JoinsFilesThatTurnOutToBeOne) {
  Profile profile = open([](TraceSink& sink) {
    const TraceId process = sink.add_process({});
    const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
    must(sink.add(call(process, read, 0, 1, sink.file("hash 1"), 1)));
    must(sink.add(call(process, read, 1, 2, sink.file("/data"), 2)));
    sink.rename_file(sink.file("hash 1"), "/data");
  });
  const RunSummary run = must(profile.summary());
  EXPECT_THAT(run.files, ElementsAre("/data"));
  ASSERT_EQ(run.totals.size(), 1U);
  EXPECT_EQ(run.totals[0].bytes, 3);
}

TEST_F(Index, AddsUpTotalsThatWereTooManyToHold) {
  Profile profile = open([](TraceSink& sink) {
    const TraceId process = sink.add_process({});
    const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
    for (int i = 0; i < 70'000; ++i) {
      must(sink.add(call(process, read, i, i + 1, sink.file(std::to_string(i % 69'999)), 1)));
    }
  });
  const RunSummary run = must(profile.summary());
  ASSERT_EQ(run.totals.size(), 69'999U);
  EXPECT_EQ(std::tie(run.totals[0].calls, run.totals[0].last_ns), std::tuple(2, 70'000));
  EXPECT_THAT(lines_of(profile.select("SELECT file, processes, calls FROM by_file", 1)),
              ElementsAre("0 1 2"));
}

TEST_F(Index, LeavesOutWhatWouldOverflow) {
  Profile profile = open([](TraceSink& sink) {
    const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
    for (int i = 0; i < 8; ++i) must(sink.add(call(no_id, read, 0, 1, no_id, INT64_MAX / 3)));
    must(sink.add(call(no_id, read, INT64_MIN, INT64_MIN)));
  });
  EXPECT_THAT(profile.warnings(), ElementsAre(HasSubstr("impossible time, size or count: 8")));
  EXPECT_THAT(lines_of(profile.select("SELECT calls FROM by_layer")), ElementsAre("1"));
}

TEST_F(Index, AWindowAndSqlAgreeWithGoingThroughAllEvents) {
  std::mt19937 random(2);
  const auto below = [&](unsigned bound) { return static_cast<std::int32_t>(random() % bound); };
  std::vector<TraceEvent> events{call(0, 0, 0, 100'000)};
  for (int i = 0; i < 5000; ++i) {
    const std::int64_t start = below(90'000);
    const std::int64_t length = below(100) == 0 ? below(9000) : below(5);
    events.push_back(call(below(3), below(2), start, start + length, no_id, below(100)));
  }
  Profile profile = open([&](TraceSink& sink) {
    for (const int rank : {0, 1, 2}) sink.add_process({.rank = rank});
    for (const char* name : {"0", "1"}) sink.operation(Layer::posix, Effect::read, name);
    for (const TraceEvent& event : events) must(sink.add(event));
  });
  for (int trial = 0; trial < 30; ++trial) {
    const std::int64_t from = events[trial].start_ns;
    const std::int64_t to = from + 1 + below(trial % 2 == 0 ? 100'000 : 200);
    std::map<std::string, std::array<std::int64_t, 3>> expected;
    int of_process_1 = 0;
    for (const TraceEvent& event : events) {
      if (event.start_ns >= to || (event.start_ns < from && event.end_ns <= from)) continue;
      auto& sums = expected[std::to_string(event.operation)];
      sums[0] += event.start_ns >= from ? 1 : 0;
      sums[1] += event.start_ns >= from ? event.bytes : 0;
      sums[2] += std::min(event.end_ns, to) - std::max(event.start_ns, from);
      if (event.process == 1 && event.end_ns > from) ++of_process_1;
    }
    decltype(expected) got;
    for (const Answer::Row& row : must(profile.window(from, to)).rows) {
      got[std::get<std::string>(row[1])] = {std::get<std::int64_t>(row[2]),
                                            std::get<std::int64_t>(row[3]),
                                            std::llround(std::get<double>(row[4]) * 1e9)};
    }
    EXPECT_EQ(got, expected) << from << " to " << to;
    EXPECT_THAT(
        lines_of(profile.select(fmt::format(
            "SELECT count(*) FROM events WHERE process = 1 AND end_ns > {}.5 AND start_ns < {}",
            from, to))),
        ElementsAre(std::to_string(of_process_1)));
  }
}

TEST_F(Index, SqlCanOnlyRead) {
  Profile profile = open([](TraceSink& /*sink*/) {});
  for (const std::string& sql :
       {std::string("DELETE FROM run"), std::string("DROP VIEW events"),
        std::string("PRAGMA user_version = 9"), std::string("SELECT 1; DELETE FROM run"),
        "ATTACH '" + folder_ + "/new' AS x", "VACUUM INTO '" + folder_ + "/new'"}) {
    EXPECT_FALSE(profile.select(sql).ok()) << sql;
  }
  EXPECT_FALSE(std::filesystem::exists(folder_ + "/new"));
  EXPECT_THAT(lines_of(profile.select("SELECT ranks, events FROM run; -- of none")),
              ElementsAre("0 0"));
}

TEST_F(Index, FindsTheSlowRankAndTheOneThatOthersWaitFor) {
  Profile profile = open([](TraceSink& sink) {
    constexpr std::int64_t second = 1'000'000'000;
    const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
    const TraceId wait = sink.operation(Layer::mpi, Effect::wait, "MPI_Barrier");
    must(sink.add(call(sink.add_process({.command = "mpirun"}), read, 0, 9 * second)));
    for (const int rank : {0, 1, 2, 3}) {
      const TraceId process = sink.add_process({.rank = rank});
      const std::int64_t ready = (rank == 2 ? 8 : 2) * second;
      must(sink.add(call(process, read, 0, ready)));
      must(sink.add(call(process, wait, ready, 9 * second)));
    }
  });
  EXPECT_THAT(lines_of(profile.select("SELECT * FROM stragglers")),
              ElementsAre("2 - mpi waited for 1 7 6", "2 - posix read 8 2 6"));
}

TEST(Stragglers, AreWellBehindTheOthersByAPartOfTheRunThatMatters) {
  EXPECT_THAT(find_stragglers({{0, 100}}, false, 100), IsEmpty());
  EXPECT_THAT(find_stragglers({{0, 100}, {1, 140}}, false, 200), IsEmpty());
  EXPECT_THAT(find_stragglers({{0, 1}, {1, 9}}, false, 1000), IsEmpty());
  EXPECT_THAT(find_stragglers({{0, 100}, {1, 150}}, false, 200),
              ElementsAre(testing::FieldsAre(1, 150, 100, 50)));
}

TEST_F(Index, SharedFilesAreThoseWhoseBytesSeveralJobsTouch) {
  std::vector<NamedProfile> jobs;
  for (const std::string name : {"writer", "reader"}) {
    std::ofstream(run_ + "/" + name) << "new";
    const Effect effect = name == "writer" ? Effect::write : Effect::read;
    jobs.push_back({name, open([&](TraceSink& sink) {
                      for (const Layer layer : {Layer::posix, Layer::stdio, Layer::mpiio}) {
                        const TraceId operation = sink.operation(layer, effect, "call");
                        for (const char* path : {"/data", "<STDOUT>", "/dev/null", name.c_str()}) {
                          must(sink.add(call(no_id, operation, 0, 1, sink.file(path), 10)));
                        }
                        must(sink.add(call(no_id, operation, 0, 1, sink.file("/empty"), 0)));
                      }
                    })});
  }
  EXPECT_THAT(lines_of(find_shared_files(jobs, all_rows)),
              ElementsAre(R"(/data 2 20 20 { "reader" } { "writer" })"));
}

TEST_F(Index, TheMostReadSharedFilesAreThoseThatAFullCountFinds) {
  struct Count {
    int jobs = 0;
    std::int64_t bytes = 0;
  };
  std::map<std::string, Count> counts;
  std::mt19937 random(3);
  std::vector<NamedProfile> jobs;
  // Blocks end at other paths in each job. Most sizes are equal, so most blocks can't matter.
  for (const unsigned one_in : {1, 2, 7}) {
    std::ofstream(run_ + "/" + std::to_string(one_in)) << "new";
    jobs.push_back({"job", open([&](TraceSink& sink) {
                      const TraceId read = sink.operation(Layer::posix, Effect::read, "read");
                      for (int i = 0; i < 6000; ++i) {
                        if (random() % one_in != 0) continue;
                        const std::string path = fmt::format("/{}/{}", i % 3 == 0 ? "é" : "e", i);
                        const std::int64_t bytes = random() % 1500 == 0 ? 100 : 1;
                        must(sink.add(call(no_id, read, 0, 1, sink.file(path), bytes)));
                        counts[path] = {counts[path].jobs + 1, counts[path].bytes + bytes};
                      }
                    })});
  }
  std::vector<std::pair<std::string, Count>> shared(counts.begin(), counts.end());
  std::erase_if(shared, [](const auto& file) { return file.second.jobs < 2; });
  std::ranges::stable_sort(shared, {}, [](const auto& file) { return -file.second.bytes; });

  for (const std::size_t most : std::vector<std::size_t>{1, 20, 600, shared.size(), all_rows}) {
    const Answer answer = must(find_shared_files(jobs, most));
    EXPECT_EQ(answer.has_more, most < shared.size());
    const std::vector<std::string> lines = lines_of(answer);
    ASSERT_EQ(lines.size(), std::min(most, shared.size()));
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const auto& [path, count] = shared[i];
      ASSERT_THAT(lines[i],
                  testing::StartsWith(fmt::format("{} {} {} ", path, count.jobs, count.bytes)));
    }
  }
}

}  // namespace
}  // namespace perdure
