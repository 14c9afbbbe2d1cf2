#include "base/location.hpp"

#include <gtest/gtest.h>

#include "base/setting_values.hpp"

namespace perdure {
namespace {

TEST(Location, APoolsUrlIsTidiedAndKeepsItsCommasAndOptions) {
  EXPECT_EQ(parse_location(" Pool:/A:1,[::1]:2//Run/7/?parity=1&timeout=2s", "").value_or(""),
            "pool://a:1,[::1]:2/Run/7?parity=1&timeout=2s");
  for (const char* bad : {"pool://", "pool://a:1", "pool://run/7", "pool://a:1/run?folder=x"}) {
    EXPECT_TRUE(parse_location(bad, "").is(ErrorKind::invalid_argument)) << bad;
  }
}

TEST(Location, OnlyAPoolHasOptions) {
  EXPECT_EQ(without_options("pool://a:1/run?timeout=2s"), "pool://a:1/run");
  EXPECT_EQ(without_options("/why?not"), "/why?not");
  EXPECT_EQ(path_within("/why?not", "own"), "/why?not/own");
  EXPECT_EQ(path_within("pool://a:1/run?timeout=2s", "own"),
            "pool://a:1/run?timeout=2s&folder=own");
}

}  // namespace
}  // namespace perdure
