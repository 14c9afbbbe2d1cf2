#include "analysis/traces/json_text.hpp"

#include <gtest/gtest.h>

namespace perdure {
namespace {

TEST(JsonScalar, KeepsEveryNanosecondOfATimeSince1970) {
  EXPECT_EQ(JsonScalar{"1744611912981173.001"}.number(3), 1744611912981173001);
  EXPECT_EQ(JsonScalar{"1744611912981173"}.number(3), 1744611912981173000);
}

TEST(JsonScalar, RoundsFractionsAndTakesExponents) {
  EXPECT_EQ(JsonScalar{"0.0005"}.number(3), 1);
  EXPECT_EQ(JsonScalar{"0.00049"}.number(3), 0);
  EXPECT_EQ(JsonScalar{"-2.5"}.number(3), -2500);
  EXPECT_EQ(JsonScalar{"1.5e3"}.number(3), 1500000);
  EXPECT_EQ(JsonScalar{"1e-05"}.number(9), 10000);
  EXPECT_EQ(JsonScalar{"4096.0"}.number(), 4096);
}

TEST(JsonScalar, HasNoNumberForWordsOrWhatIsTooLarge) {
  for (const char* text : {"", "-", "NaN", "true", "12x", "1e999", "1e19", "4611686018427387904",
                           "18446744073709551617"}) {
    EXPECT_EQ(JsonScalar{text}.number(), std::nullopt) << text;
  }
  EXPECT_EQ(JsonScalar{"1744611912981173000"}.number(3), std::nullopt);
}

TEST(JsonScalar, UndoesEscapes) {
  EXPECT_EQ(JsonScalar{R"(a\"\\\/\n\u0041\u00e9\u20ac\ud83d\ude00)"}.string(), "a\"\\/\nAé€😀");
  EXPECT_EQ(JsonScalar{R"(\u12)"}.string(), "u12");
}

TEST(JsonScalar, ReadsBackAnyBytesThatWereWritten) {
  std::string bytes = "é€😀";
  for (int i = 0; i < 256; ++i) bytes += static_cast<char>(i);
  std::string text;
  append_json_string(text, bytes);
  text.append(8, '\0');
  JsonCursor cursor(text.data());
  JsonScalar scalar;
  ASSERT_TRUE(cursor.value(scalar));
  EXPECT_EQ(scalar.string(), bytes);
}

}  // namespace
}  // namespace perdure
