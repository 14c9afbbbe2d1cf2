#include "base/text.hpp"

#include <gtest/gtest.h>

namespace perdure {
namespace {

TEST(Printable, KeepsTextInAnyScript) {
  EXPECT_EQ(printable("größe 密度 🙂"), "größe 密度 🙂");
}

TEST(Printable, EscapesWhatATerminalWouldObeyOrCouldNotShow) {
  EXPECT_EQ(printable("a\x1b[2J\n"), R"(a\x1b[2J\x0a)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
  EXPECT_EQ(printable("bad\xff \xe5\xaf"), R"(bad\xff \xe5\xaf)");
  EXPECT_EQ(in_quotes("\xed\xa0\x80"), R"("\xed\xa0\x80")");
}

}  // namespace
}  // namespace perdure
