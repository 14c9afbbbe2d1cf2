#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure {

/// A folder on disk and one in shared memory, deleted at the end. While it lives, it also collects
/// what the library would print.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  const std::string& disk() const { return disk_; }
  const std::string& memory() const { return memory_; }
  /// A store at disk()/store, with staging in memory().
  Settings settings(Mode mode = Mode::thread) const;
  /// The lines logged since the last call.
  std::vector<std::string> take_log();

 private:
  std::string disk_;
  std::string memory_;
  std::mutex mutex_;
  std::vector<std::string> log_;
};

/// The files anywhere below `folder` whose names end in `suffix`, sorted.
std::vector<std::string> files_below(const std::string& folder, std::string_view suffix = "");

/// Inverts one bit of a file in place.
void flip_bit(const std::string& path, std::uint64_t offset);

/// Bytes that differ from one seed to the next, and from one chunk to the next.
Bytes seeded_bytes(std::size_t size, std::uint64_t seed);

/// For assertions: "ok", or the error's message.
template <class T>
std::string outcome_of(const Result<T>& result) {
  return result.ok() ? "ok" : result.error().message;
}

}  // namespace perdure

#define ASSERT_OK(...) ASSERT_EQ(::perdure::outcome_of(__VA_ARGS__), "ok")
#define EXPECT_OK(...) EXPECT_EQ(::perdure::outcome_of(__VA_ARGS__), "ok")
