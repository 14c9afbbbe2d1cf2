#include <gmock/gmock.h>

#include "../../base/sample_files.hpp"
#include "read_back.hpp"

namespace perdure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string definition(std::string_view kind, std::string_view name, std::string_view value) {
  return fmt::format(
      R"({{"name":"{}","cat":"dftracer","pid":7,"ph":4,"args":{{"name":"{}","value":{}}}}})"
      "\n",
      kind, name, value);
}

std::string dft_call(std::string_view cat, std::string_view name, std::string_view args) {
  return fmt::format(R"({{"name":"{}","cat":"{}","pid":7,"ts":5,"dur":1,"ph":1,"args":{{{}}}}})"
                     "\n",
                     name, cat, args);
}

TEST(DfTracer, ReadsTheFirstFormat) {
  const ReadBack read = read_bytes(R"([
{"name":"HH","cat":"dftracer","pid":7,"ph":"M","args":{"hhash":9509357668201227806,"name":"n1","value":9509357668201227806}}
{"name":"SH","cat":"dftracer","pid":7,"ph":"M","args":{"name":"python;train.py","value":1}}
{"name":"process_name","cat":"dftracer","pid":7,"ph":"M","args":{"name":"Rank 3"}}
{"name":"PR","cat":"dftracer","pid":7,"ph":"M","args":{"name":"core_affinity","value":[0,1]}}
{"name":"start","cat":"dftracer","pid":7,"ts":0,"dur":0,"ph":"X","args":{"cmd_hash":1}}
{"name":"FH","cat":"dftracer","pid":7,"ph":"M","args":{"name":"/a","value":18446744073709551615}}
{"name":"FH","cat":"dftracer","pid":7,"ph":"M","args":{"name":"/b","value":18446744073709551614}}
{"name":"pread","cat":"POSIX","pid":7,"ts":1,"dur":1,"ph":"X","args":{"fhash":18446744073709551615,"ret":5,"count":9,"offset":2}}
{"name":"end","cat":"dftracer","pid":7,"ts":3,"dur":0,"ph":"X"}
)");
  EXPECT_THAT(read.event_lines(),
              ElementsAre("other/other start 0..0", "posix/read pread 1000..2000 /a 5@2",
                          "other/other end 3000..3000"));
  EXPECT_THAT(read.process_lines(), ElementsAre("rank 3 pid 7 on n1: python train.py"));
  EXPECT_THAT(read.files, ElementsAre("/a"));
  EXPECT_EQ(read.facts.source, "dftracer");
  EXPECT_EQ(read.facts.command, "python train.py");
  EXPECT_THAT(read.warnings, IsEmpty());
}

TEST(DfTracer, CountsOnlyTheBytesThatCallsMoved) {
  const ReadBack read = read_bytes(
      definition("CM", "time_metric", "\"NS\"") + dft_call("POSIX", "open64", R"("ret":21)") +
      dft_call("POSIX", "lseek64", R"("ret":7,"offset":7)") + dft_call("POSIX", "__xstat64", "") +
      dft_call("POSIX", "preadv64v2", R"("ret":-1)") + dft_call("POSIX", "readlink", R"("ret":9)") +
      dft_call("STDIO", "fwrite", R"("ret":3,"count":4,"size":8)") +
      dft_call("STDIO", "fputs", R"("ret":1,"str_len":5)"));
  EXPECT_THAT(
      read.event_lines(),
      ElementsAre("posix/open open64 5..6", "posix/seek lseek64 5..6", "posix/stat __xstat64 5..6",
                  "posix/read preadv64v2 5..6", "posix/other readlink 5..6",
                  "stdio/write fwrite 5..6 24", "stdio/write fputs 5..6 5"));
}

TEST(DfTracer, PutsAggregatesInTheTotals) {
  const ReadBack read = read_bytes(
      R"({"name":"read","cat":"POSIX","ts":0,"ph":3,"args":{"dur_sum":7,"ret_sum":90,"dft_cnt":3}})");
  EXPECT_THAT(read.event_lines(), ElementsAre("posix/read read 0..7000 90 x3 totals"));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("aggregated")));
}

TEST(DfTracer, SaysWhatATraceLacks) {
  const ReadBack read =
      read_bytes(dft_call("dftracer", "start", "") + dft_call("POSIX", "read", R"("fhash":"9f")"));
  EXPECT_THAT(read.files, ElementsAre("<file 9f>"));
  EXPECT_THAT(read.warnings, ElementsAre(HasSubstr("cut off"), HasSubstr("only by a hash"),
                                         HasSubstr("DFTRACER_INC_METADATA")));
  EXPECT_THAT(read_bytes(definition("CM", "time_metric", "\"TSC\"")).error,
              HasSubstr("\"TSC\", which is not a known unit"));
}

TEST(DfTracer, TakesAFolderAsOneRun) {
  const SampleFiles files;
  const std::string child =
      definition("PR", "rank", "1") + dft_call("POSIX", "read", R"("fhash":"9f","ret":2)");
  const std::string parent = definition("PR", "rank", "0") + definition("FH", "/a", "\"9f\"") +
                             dft_call("POSIX", "read", R"("fhash":"9f","ret":3)");
  files.write("a.pfw.gz", deflated(child, Deflation::gzip));
  files.write("b.pfw", parent);
  files.write("b.pfw.gz", deflated(parent, Deflation::gzip));
  files.write("b.pfw.gz.zindex", "SQLite format 3");
  files.write("c.pfw", "");
  files.write("d.pfw", "");
  const ReadBack read = read_path(files.root());
  EXPECT_THAT(read.event_lines(),
              ElementsAre("posix/read read 5000..6000 /a 2", "posix/read read 5000..6000 /a 3 p1"));
  EXPECT_THAT(read.process_lines(), ElementsAre("rank 1 pid 7 on : ", "rank 0 pid 7 on : "));
  EXPECT_THAT(read.warnings, ElementsAre(testing::MatchesRegex("c.pfw is empty.*1 more.*")));

  files.write("e.pfw", "something else");
  EXPECT_THAT(read_path(files.root()).error, HasSubstr("e.pfw: it is not"));
  EXPECT_THAT(read_path(SampleFiles().root()).error, HasSubstr("no DFTracer files"));
}

TEST(DfTracer, TellsApartThePidsOfDifferentHostsInAMergedFile) {
  const ReadBack read = read_bytes(dft_call("POSIX", "close", R"("hhash":1)") +
                                   dft_call("POSIX", "close", R"("hhash":2)") +
                                   dft_call("POSIX", "close", R"("hhash":1)") +
                                   definition("HH", "n1", "1") + definition("HH", "n2", "2"));
  EXPECT_THAT(read.process_lines(), ElementsAre("rank -1 pid 7 on n1: ", "rank -1 pid 7 on n2: "));
}

}  // namespace
}  // namespace perdure
