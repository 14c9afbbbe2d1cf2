#include "base/escapes.hpp"

#include <gtest/gtest.h>

namespace perdure {
namespace {

TEST(Escapes, EveryByteComesBack) {
  std::string all;
  std::string escaped;
  for (int byte = 0; byte < 256; ++byte) {
    all += static_cast<char>(byte);
    escaped += percent_escape(all.back());
  }
  EXPECT_EQ(from_hex(to_hex(bytes_of(all))), all);
  EXPECT_EQ(percent_decoded(escaped), all);
  EXPECT_EQ(url_decoded(escaped), all);
  EXPECT_EQ(to_hex(bytes_of("\x01\xAB")), "01ab");
}

TEST(Escapes, OnlyPairsOfDigitsAreHex) {
  for (const char* text : {"0", "012", "0g", "-1", "0x01"}) EXPECT_EQ(from_hex(text), std::nullopt);
}

TEST(Escapes, WhatIsNoEscapeStays) {
  EXPECT_EQ(percent_decoded("a+b%zz%2f%2"), "a+b%zz/%2");
  EXPECT_EQ(url_decoded("a+b%2B%"), "a b+%");
}

TEST(Escapes, ACharacterTakesUpToFourBytes) {
  std::string text;
  for (const char32_t code : {U'a', U'\u00E9', U'\u20AC', U'\U0001F600'}) append_utf8(text, code);
  EXPECT_EQ(text, "a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80");
}

}  // namespace
}  // namespace perdure
