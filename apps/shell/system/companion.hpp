#pragma once

// Verbs that are programs of their own, because they link what `perdure` must run without.

#include "verb.hpp"

namespace perdure::cli {

struct Companion {
  std::string_view program;
  std::string_view needs;
};

inline constexpr Companion bench_companion{"perdure-bench",
                                           "MPI (on Debian: apt install libopenmpi-dev)"};
inline constexpr Companion fabric_companion{
    "perdure-fabric",
    "SQLite, yaml-cpp, Boost's headers, libcurl and OpenSSL (on Debian: apt install libsqlite3-dev "
    "libyaml-cpp-dev libboost-dev libcurl4-openssl-dev libssl-dev)"};
inline constexpr Companion profile_companion{
    "perdure-profile",
    "SQLite and yaml-cpp (on Debian: apt install libsqlite3-dev libyaml-cpp-dev)"};

/// The error says what to install.
Result<std::string> locate(const Companion& companion);

/// Returns only if it fails.
Result<Exit> become(const Companion& companion, std::vector<std::string> arguments);

inline constexpr Parameter passed_on{"ARGUMENTS", Arity::repeated, "Passed on"};

}  // namespace perdure::cli
