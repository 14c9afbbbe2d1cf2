#include "storage/s3/signature.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <ctime>
#include <memory>
#include <stdexcept>

#include "base/escapes.hpp"

namespace perdure::s3 {
namespace {

using Digest = std::array<unsigned char, 32>;

void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot compute SHA-256");
}

std::string hmac(std::string_view key, std::string_view text) {
  Digest digest{};
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
               reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
               nullptr) != nullptr);
  return {digest.begin(), digest.end()};
}

std::string encode(std::string_view text, std::string_view also_kept) {
  std::string encoded;
  for (const char c : text) {
    const bool kept = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                      also_kept.find(c) != std::string_view::npos;
    encoded += kept ? std::string(1, c) : percent_escape(c);
  }
  return encoded;
}

std::string timestamp(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm utc{};
  ::gmtime_r(&seconds, &utc);
  return fmt::format("{:04}{:02}{:02}T{:02}{:02}{:02}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec);
}

}  // namespace

std::string sha256_hex(std::span<const ByteView> pieces) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(state && EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) == 1);
  for (const ByteView piece : pieces) {
    require(EVP_DigestUpdate(state.get(), piece.data(), piece.size()) == 1);
  }
  Digest digest{};
  require(EVP_DigestFinal_ex(state.get(), digest.data(), nullptr) == 1);
  return to_hex(std::as_bytes(std::span(digest)));
}

std::string encode_path(std::string_view path) { return encode(path, "-._~/"); }

std::string encode_query(const Fields& query) {
  std::string encoded;
  for (const auto& [name, value] : query) {
    encoded += fmt::format("{}{}={}", encoded.empty() ? "" : "&", name, encode(value, "-._~"));
  }
  return encoded;
}

Fields sign(const RequestToSign& request, const Credentials& credentials, std::string_view region,
            WallTime now) {
  const std::string time = timestamp(now);
  Fields headers = request.headers;
  headers["x-amz-date"] = time;
  headers["x-amz-content-sha256"] = request.payload_hash;
  if (!credentials.token.empty()) headers["x-amz-security-token"] = credentials.token;

  std::string names;
  std::string lines;
  for (const auto& [name, value] : headers) {
    names += (names.empty() ? "" : ";") + name;
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, request.path,
                                            request.query, lines, names, request.payload_hash);
  const std::string_view day = std::string_view(time).substr(0, 8);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string statement = fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope,
                                            sha256_hex(std::array{bytes_of(canonical)}));

  std::string key = "AWS4" + credentials.secret;
  for (const std::string_view step :
       std::array<std::string_view, 4>{day, region, "s3", "aws4_request"}) {
    key = hmac(key, step);
  }
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}",
                  credentials.key_id, scope, names, to_hex(bytes_of(hmac(key, statement))));
  return headers;
}

}  // namespace perdure::s3
