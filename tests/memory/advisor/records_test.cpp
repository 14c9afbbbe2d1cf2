#include "memory/advisor/records.hpp"

#include "made_up.hpp"

namespace perdure::advisor {
namespace {

std::string report_line(std::string_view name, int local_bytes, int faults) {
  return fmt::format(
      R"({{"name": "{0}", "size": 8192, "page_size": 4096, "local_bytes": {1}, "pages_touched": 2,)"
      R"( "remote_faults": {2}, "sequential_faults": 0, "local_faults": 0, "pages_evicted": 1,)"
      R"( "reads": {2}, "writes": 0, "bytes_read": 0, "bytes_written": 0, "refaults": [{2}, 0]}})"
      "\n",
      name, local_bytes, faults);
}

TEST(Report, RegionsOfOneNameAddUpAndPlainMemoryCostsNothing) {
  const auto regions = *parse_report(
      report_line("grid", 4096, 5) + report_line("aux", 8192, 0) + report_line("grid", 4096, 7),
      0.5);
  ASSERT_EQ(regions.size(), 2U);
  EXPECT_EQ(regions[0].curve.at(0).traffic.bytes_touched, 0);
  EXPECT_EQ(regions[1].size, 16384U);
  EXPECT_EQ(regions[1].curve.at(0).traffic.remote_faults, 12);
  EXPECT_EQ(regions[1].curve.at(0).refaults, (Row{12, 0}));
  EXPECT_TRUE(parse_report("{\"name\": 1}\n", 0.5).is(ErrorKind::damaged));
}

TEST(Report, AnEmptyRegionIsLeftOut) {
  std::string empty = report_line("halo", 0, 0);
  empty.replace(empty.find("8192"), 4, "0");
  const auto regions = parse_report(empty + report_line("grid", 4096, 5), 0.5);
  ASSERT_EQ(complaint(regions), "");
  ASSERT_EQ(regions->size(), 1U);
  EXPECT_EQ(regions->front().name, "grid");
}

std::string journal_with_a_run(double faults) {
  const auto workload = std::make_shared<const Workload>(
      made_up_workload("kv", {made_up_region("a", gib, faults), made_up_region("b", mib, 1)}));
  return record_of(*workload) + record_of(Run{workload, {0.5, 1}, {1e-5, 1e9, 2e8}, 3, 2});
}

TEST(Journal, ARunKeepsTheProfileThatItWasMadeUnder) {
  const History history = *parse_journal(journal_with_a_run(100) + journal_with_a_run(200));
  ASSERT_EQ(history.runs.size(), 2U);
  EXPECT_EQ(record_of(*history.runs[0].workload) + record_of(history.runs[0]),
            journal_with_a_run(100));
  EXPECT_EQ(history.workloads.at("kv"), history.runs[1].workload);
}

TEST(Journal, DamagedLinesAreLeftOutAndANewerFormatIsRefused) {
  std::string text = journal_with_a_run(100);
  text.replace(text.find("\"seconds\":3"), 11, "\"seconds\":0");
  const History history = *parse_journal(text + "{\"format\":1,\"ki\n" + journal_with_a_run(100));
  EXPECT_EQ(history.unreadable_lines, (std::vector<std::size_t>{2, 3}));
  EXPECT_EQ(history.runs.size(), 1U);
  EXPECT_THAT(complaint(parse_journal(text + "{\"format\": 2}")),
              testing::HasSubstr("line 3: it is of format 2"));
}

}  // namespace
}  // namespace perdure::advisor
