#pragma once

// The small files through which a job, its supervisor and the command line talk. They may be of
// different releases, so each field has a name, and one that is unknown or absent is passed over.
//
// A record is a struct with `static void fields(auto& self, auto&& field)`, which calls
// `field("name", self.member)` for each member.

#include <sys/types.h>

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "storage/format/encoding.hpp"

namespace perdure::record {

template <class T>
std::string to_text(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_unsigned_v<T> || std::is_enum_v<T>) {
    return std::to_string(static_cast<std::uint64_t>(value));
  } else if constexpr (std::is_same_v<T, Duration>) {
    return std::to_string(value.count());
  } else if constexpr (std::is_same_v<T, WallTime>) {
    return to_text(value.time_since_epoch());
  } else if constexpr (requires { value.has_value(); }) {
    return value ? '=' + to_text(*value) : "";
  } else {
    Encoder out;
    if constexpr (requires { value.begin(); }) {
      for (const auto& item : value) out.text(to_text(item));
    } else {
      Attributes all;
      T::fields(value, [&](const char* name, const auto& field) { all[name] = to_text(field); });
      out.attributes(all);
    }
    return std::string(text_of(out.bytes()));
  }
}

template <class T>
bool from_text(std::string_view text, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = text;
    return true;
  } else if constexpr (std::is_unsigned_v<T> || std::is_enum_v<T>) {
    const auto number = whole_number<std::uint64_t>(text);
    value = static_cast<T>(number.value_or(0));
    return number == static_cast<std::uint64_t>(value);
  } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, WallTime>) {
    // Half the range, so that no sum of two overflows.
    const auto count = whole_number<Duration::rep>(text);
    if (!count || *count < 0 || *count > Duration::max().count() / 2) return false;
    value = T(Duration(*count));
    return true;
  } else if constexpr (requires { value.has_value(); }) {
    value.reset();
    return text.empty() || from_text(text.substr(1), value.emplace());
  } else if constexpr (requires { value.begin(); }) {
    value.clear();
    Decoder in(bytes_of(text));
    while (in.ok() && !in.finished()) in.require(from_text(in.text(), value.emplace_back()));
    return in.ok();
  } else {
    Decoder in(bytes_of(text));
    const Attributes all = in.attributes();
    T::fields(value, [&](const char* name, auto& field) {
      if (const auto found = all.find(name); found != all.end()) {
        in.require(from_text(found->second, field));
      }
    });
    return in.finished();
  }
}

inline constexpr mode_t owner_only = 0600;
inline constexpr mode_t readable_by_all = 0644;

/// Replaces the file whole, with that mode whatever the umask. Only with `synced` does it survive a
/// power cut.
Status write_text(const std::string& path, const std::string& text, mode_t mode, bool synced);

/// Refuses all but a plain file with one name, so that `author` can be believed.
Result<std::string> read_text(const std::string& path, uid_t* author);

[[nodiscard]] Error malformed(const std::string& path);

template <class T>
Status write(const std::string& path, const T& value, mode_t mode, bool synced = false) {
  return write_text(path, to_text(value), mode, synced);
}

template <class T>
Result<T> read(const std::string& path, uid_t* author = nullptr) {
  PERDURE_ASSIGN(const std::string text, read_text(path, author));
  T value;
  if (!from_text(text, value)) return malformed(path);
  return value;
}

/// How often to look for a record in that folder, which is less where each look asks a server.
Duration polling_interval(const std::string& folder);

}  // namespace perdure::record
