#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace perdure::http {

/// That many random bytes, in hexadecimal.
std::string random_token(std::size_t bytes);

/// SHA-256, in hexadecimal.
std::string digest_of(std::string_view text);

/// "scrypt$COST$SALT$HASH". It takes some 50 ms, as does the check.
std::string hash_password(std::string_view password);
bool is_password(std::string_view password, std::string_view hashed);

/// "" if it isn't Base64.
std::string decode_base64(std::string_view text);

/// Writes a self-signed certificate for those host names and addresses, and its key.
Status make_certificate(const std::string& certificate, const std::string& key,
                        const std::vector<std::string>& hosts);
/// Copies the first certificate in a file, without its chain or key.
Status copy_certificate(const std::string& from, const std::string& to);
/// Whether that file is a certificate for all of them, which is good for another month.
bool is_certificate_for(const std::string& certificate, const std::vector<std::string>& hosts);

}  // namespace perdure::http
