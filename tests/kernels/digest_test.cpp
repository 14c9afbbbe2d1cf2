#include "kernels/digest.hpp"

#include <gtest/gtest.h>

#include <string>

namespace perdure {
namespace {

std::string in_hex(const std::vector<std::byte>& bytes) {
  std::string hex;
  for (const std::byte byte : bytes) {
    for (const int shift : {4, 0}) hex += "0123456789abcdef"[static_cast<int>(byte >> shift) % 16];
  }
  return hex;
}

std::span<const std::byte> bytes_in(std::string_view text) {
  return std::as_bytes(std::span(text));
}

std::string digest_of(Digest::Kind kind, std::string_view text, std::size_t step) {
  Digest digest(kind);
  for (std::size_t at = 0; at < text.size(); at += step) {
    digest.add(bytes_in(text.substr(at, step)));
  }
  return in_hex(digest.value());
}

TEST(Digest, GivesThePublishedValuesHoweverItsInputIsCut) {
  const std::vector<std::array<std::string, 3>> vectors{
      {"", "d41d8cd98f00b204e9800998ecf8427e",
       "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
      {"abc", "900150983cd24fb0d6963f7d28e17f72",
       "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
      {"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq",
       "8215ef0796a20bcaaae116d3876c664a",
       "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"},
      {std::string(1'000'000, 'a'), "7707d6ae4e027c70eea2a935c2296f21",
       "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"}};
  for (const auto& [text, md5, sha256] : vectors) {
    for (const std::size_t step : {7UL, 64UL, 1000UL}) {
      EXPECT_EQ(digest_of(Digest::Kind::md5, text, step), md5);
      EXPECT_EQ(digest_of(Digest::Kind::sha256, text, step), sha256);
    }
  }
}

TEST(HmacSha256, GivesTheValuesOfRfc4231) {
  std::string counting;
  for (char byte = 1; byte <= 25; ++byte) counting += byte;
  const std::vector<std::array<std::string, 3>> vectors{
      {std::string(20, '\x0b'), "Hi There",
       "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"},
      {"Jefe", "what do ya want for nothing?",
       "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
      {std::string(20, '\xaa'), std::string(50, '\xdd'),
       "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe"},
      {counting, std::string(50, '\xcd'),
       "82558a389a443c0ea4cc819899f2083a85f0faa3e578f8077a2e3ff46729665b"},
      {std::string(20, '\x0c'), "Test With Truncation", "a3b6167473100ee06e0c796c2955552b"},
      {std::string(131, '\xaa'), "Test Using Larger Than Block-Size Key - Hash Key First",
       "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54"},
      {std::string(131, '\xaa'),
       "This is a test using a larger than block-size key and a larger than block-size data. The "
       "key needs to be hashed before being used by the HMAC algorithm.",
       "9b09ffa71b942fcb27635fbcd5b0e944bfdc63644f0713938a7f51535c3a35e2"}};
  for (const auto& [key, message, mac] : vectors) {
    EXPECT_EQ(in_hex(hmac_sha256(bytes_in(key), bytes_in(message))).substr(0, mac.size()), mac);
  }
}

}  // namespace
}  // namespace perdure
