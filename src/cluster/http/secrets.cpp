#include "cluster/http/secrets.hpp"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <stdexcept>

#include "base/descriptor.hpp"
#include "base/escapes.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "net/address.hpp"

namespace perdure::http {
namespace {

constexpr unsigned scrypt_cost = 14;
constexpr long day_seconds = 24L * 3600;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string scrypt(std::string_view password, unsigned cost, std::string_view salt) {
  std::array<unsigned char, 32> hash{};
  if (EVP_PBE_scrypt(password.data(), password.size(),
                     reinterpret_cast<const unsigned char*>(salt.data()), salt.size(), 1ULL << cost,
                     8, 1, 1ULL << 30, hash.data(), hash.size()) != 1) {
    throw std::runtime_error("cannot hash a password");
  }
  return fmt::format("scrypt${}${}${}", cost, salt, to_hex(std::as_bytes(std::span(hash))));
}

template <class Write>
Status write_pem(const std::string& path, mode_t mode, Write write) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  if (!file.valid()) return system_failure("create", path, errno);
  const Owned<BIO> output(BIO_new_fd(file.get(), BIO_NOCLOSE), BIO_vfree);
  if (write(output.get()) == 1 && ::fsync(file.get()) == 0) return {};
  return system_failure("write", path, errno);
}

Owned<X509> read_certificate(const std::string& path) {
  const Owned<BIO> input(BIO_new_file(path.c_str(), "r"), BIO_vfree);
  return {input ? PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr) : nullptr, X509_free};
}

}  // namespace

std::string random_token(std::size_t bytes) {
  std::vector<unsigned char> token(bytes);
  if (RAND_bytes(token.data(), static_cast<int>(bytes)) != 1) {
    throw std::runtime_error("cannot get random bytes");
  }
  return to_hex(std::as_bytes(std::span(token)));
}

std::string digest_of(std::string_view text) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("cannot compute SHA-256");
  }
  return to_hex(std::as_bytes(std::span(digest)));
}

std::string hash_password(std::string_view password) {
  return scrypt(password, scrypt_cost, random_token(16));
}

bool is_password(std::string_view password, std::string_view hashed) {
  const std::vector<std::string_view> parts = split(hashed, '$');
  const auto cost = parts.size() == 4 ? whole_number<unsigned>(parts[1]) : std::nullopt;
  if (!cost || *cost < 1 || *cost > 19) return false;
  const std::string again = scrypt(password, *cost, parts[2]);
  return again.size() == hashed.size() &&
         CRYPTO_memcmp(again.data(), hashed.data(), again.size()) == 0;
}

std::string decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  bytes.resize(static_cast<std::size_t>(std::max(size - padding, 0)));
  return bytes;
}

Status make_certificate(const std::string& certificate, const std::string& key,
                        const std::vector<std::string>& hosts) {
  std::string names;
  for (const std::string& host : hosts) {
    names += fmt::format("{}{}:{}", names.empty() ? "" : ",",
                         net::IpAddress::parse(host) ? "IP" : "DNS", host);
  }
  const Owned<EVP_PKEY> pair(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<X509> made(X509_new(), X509_free);
  const Owned<X509_EXTENSION> alternatives(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str()),
      X509_EXTENSION_free);
  const Error failure{ErrorKind::internal, "cannot make a certificate for " + names};
  if (!pair || !made || !alternatives) return failure;
  X509_set_version(made.get(), X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), random_id());
  X509_gmtime_adj(X509_getm_notBefore(made.get()), -day_seconds);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), 3650 * day_seconds);
  X509_NAME* const subject = X509_get_subject_name(made.get());
  const std::string title = "Perdure fabric " + random_token(4);
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(title.c_str()), -1, -1, 0);
  X509_set_issuer_name(made.get(), subject);
  X509_set_pubkey(made.get(), pair.get());
  X509_add_ext(made.get(), alternatives.get(), -1);
  if (X509_sign(made.get(), pair.get(), EVP_sha256()) == 0) return failure;
  // Without a certificate, the next start makes both again.
  ::unlink(certificate.c_str());
  PERDURE_TRY(write_pem(key, 0600, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, pair.get(), nullptr, nullptr, 0, nullptr, nullptr);
  }));
  return write_pem(certificate, 0644,
                   [&](BIO* out) { return PEM_write_bio_X509(out, made.get()); });
}

Status copy_certificate(const std::string& from, const std::string& to) {
  const Owned<X509> found = read_certificate(from);
  if (!found) return make_error(ErrorKind::invalid_argument, "{} holds no certificate", from);
  return write_pem(to, 0644, [&](BIO* out) { return PEM_write_bio_X509(out, found.get()); });
}

bool is_certificate_for(const std::string& certificate, const std::vector<std::string>& hosts) {
  const Owned<X509> found = read_certificate(certificate);
  std::time_t soon = std::time(nullptr) + 30 * day_seconds;
  if (!found || X509_cmp_time(X509_get0_notAfter(found.get()), &soon) <= 0) return false;
  return std::ranges::all_of(hosts, [&](const std::string& host) {
    return X509_check_ip_asc(found.get(), host.c_str(), 0) == 1 ||
           X509_check_host(found.get(), host.c_str(), 0, 0, nullptr) == 1;
  });
}

}  // namespace perdure::http
