#include "analysis/stagger/demand.hpp"

#include <gtest/gtest.h>

#include <set>

#include "analysis/stagger/simulation.hpp"

namespace perdure::stagger {
namespace {

constexpr std::int64_t megabyte = 1'000'000;
constexpr std::int64_t millisecond = 1'000'000;
constexpr double device_rate = 100e6;  ///< So a megabyte takes 10 ms.

/// A run on one file, or more, that is put together call by call.
class Trace {
 public:
  RunSummary run{.processes{{}, {}},
                 .operations{{Layer::posix, Effect::read},
                             {Layer::mpiio, Effect::read},
                             {Layer::posix, Effect::write}},
                 .files{"/data/a", "/dev/zero"}};
  std::vector<TraceEvent> events;

  /// 100 calls of a megabyte each, with 5 ms of computing after each.
  void pass(std::int64_t call_ms, TraceEvent call = {.process = 0, .operation = 0, .file = 0}) {
    std::int64_t& now = clocks_[call.process];
    run.totals.push_back({.process = call.process,
                          .operation = call.operation,
                          .file = call.file,
                          .calls = 100,
                          .bytes = 100 * megabyte,
                          .busy_ns = 100 * call_ms * millisecond,
                          .first_ns = now,
                          .last_ns = now + 100 * (call_ms + 5) * millisecond,
                          .extent = 100 * megabyte});
    for (call.offset = 0; call.offset < 100 * megabyte; call.offset += call.bytes) {
      call.bytes = megabyte;
      call.start_ns = now;
      call.busy_ns = call_ms * millisecond;
      call.end_ns = now + call.busy_ns;
      now = call.end_ns + 5 * millisecond;
      events.push_back(call);
    }
  }

  Workload workload(double cache_bytes = 200e6) const {
    FileCensus census;
    census.add(run);
    CellMap cells(census, cache_bytes);
    const auto timeline = [&](TraceId process, const auto& visit) {
      for (const TraceEvent& event : events) {
        if (event.process == process && !visit(event)) break;
      }
      return Status{};
    };
    Demand demand = *demand_of(run, timeline, cells, device_rate);
    return {{demand}, Needs(1), static_cast<double>(cells.cell_bytes()), cells.count()};
  }

  double seconds_alone(double cache_bytes = 200e6) const {
    return simulate(workload(cache_bytes), {cache_bytes, device_rate}, all_together(1)).seconds;
  }

 private:
  std::int64_t clocks_[2]{};
};

TEST(Demand, AWarmProfileAndAColdOnePredictTheSame) {
  for (const std::int64_t first_pass_ms : {0, 10}) {
    Trace trace;
    trace.pass(first_pass_ms);
    trace.pass(0);
    EXPECT_NEAR(trace.seconds_alone(), 1 + 1, 0.03);
    EXPECT_NEAR(trace.seconds_alone(50e6), 2 + 1, 0.03);
  }
}

TEST(Demand, WaitingThatTheBandwidthDoesNotExplainIsKept) {
  Trace trace;
  trace.pass(30);
  EXPECT_NEAR(trace.seconds_alone(), 3.5, 0.03);
}

TEST(Demand, RanksWaitSideBySide) {
  Trace trace;
  trace.run.files[1] = "/data/b";
  trace.pass(20);
  trace.pass(20, {.process = 1, .operation = 0, .file = 1});
  EXPECT_NEAR(trace.seconds_alone(), 2.5, 0.05);
}

TEST(Demand, TotalsStandInForATimelineThatLacksCalls) {
  Trace trace;
  trace.pass(10);
  trace.run.totals[0].bytes *= 3;
  trace.run.totals[0].last_ns += 1000 * millisecond;
  for (const std::size_t calls : {100, 0}) {
    trace.events.resize(calls);
    EXPECT_NEAR(trace.seconds_alone(), 1 + 1.5, 0.2);
    EXPECT_NEAR(trace.seconds_alone(50e6), 3 + 1.5, 0.2);
  }
}

TEST(Demand, CallsWithoutOffsetsGoThroughTheFile) {
  Trace trace;
  trace.pass(0);
  for (TraceEvent& event : trace.events) event.offset = -1;
  EXPECT_NEAR(trace.seconds_alone(), 1.5, 0.03);
}

TEST(Demand, HigherLayersAndDevicesMoveNothing) {
  Trace trace;
  trace.pass(10, {.process = 0, .operation = 1, .file = 0});
  trace.pass(10, {.process = 0, .operation = 0, .file = 1});
  EXPECT_TRUE(trace.workload().jobs[0].touches.empty());
  EXPECT_NEAR(trace.seconds_alone(), 3, 1e-9);
}

TEST(Demand, BytesFromTheDeviceThatNobodyWaitedForWereReadAhead) {
  Trace trace;
  trace.pass(5);
  EXPECT_FALSE(trace.workload().jobs[0].reads_ahead);
  trace.run.usage.push_back({.device_bytes_read = 100 * megabyte});
  EXPECT_TRUE(trace.workload().jobs[0].reads_ahead);
  EXPECT_NEAR(trace.seconds_alone(), 1, 0.03);
}

TEST(Demand, WritesAreBehindIfTheyWereFasterThanTheDevice) {
  for (const std::int64_t call_ms : {1, 10}) {
    Trace trace;
    trace.pass(call_ms, {.process = 0, .operation = 2, .file = 0});
    EXPECT_EQ(trace.workload().jobs[0].writes_behind, call_ms == 1);
  }
}

TEST(Demand, AbsurdTotalsGiveABoundedModel) {
  Trace trace;
  trace.pass(1);
  trace.run.totals[0].bytes = INT64_MAX;
  for (const std::int64_t extent : {std::int64_t{1}, std::int64_t{-5}, INT64_MAX}) {
    trace.run.totals[0].extent = extent;
    EXPECT_LE(trace.workload().jobs[0].touches.size(), 200'000U);
  }
}

TEST(Cells, FilesFarSmallerThanACellKeepTheirVolume) {
  FileCensus census{.moved_bytes = 5e6};
  for (int file = 0; file < 5000; ++file) census.sizes[std::to_string(file)] = 1000;
  CellMap cells(census, 5e6);
  std::multiset<CellId> touched;
  for (const auto& file : census.sizes) {
    cells.each_cell(cells.place_of(file.first), [&](CellId cell, auto) { touched.insert(cell); });
  }
  EXPECT_GT(cells.cell_bytes(), 9000U);
  EXPECT_EQ(touched.size(), cells.count());
  EXPECT_NEAR(static_cast<double>(cells.count() * cells.cell_bytes()), 5e6, 2e4);
}

}  // namespace
}  // namespace perdure::stagger
