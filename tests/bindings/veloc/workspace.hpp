#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

namespace perdure::drop_in_test {

namespace fs = std::filesystem;
using Data = std::vector<std::uint64_t>;

inline constexpr int no_version = -2;
inline constexpr std::size_t default_words = 32768;

/// Contents that neither compress nor repeat those of another seed.
inline Data data_for(int seed, std::size_t words = default_words) {
  Data data(words);
  std::generate(data.begin(), data.end(), std::mt19937_64(static_cast<std::uint64_t>(seed)));
  return data;
}

inline void write_file(const fs::path& path, const std::string& text) {
  std::ofstream(path, std::ios::binary) << text;
}

inline std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// Where a test's job keeps things: a folder on disk, and one in shared memory.
struct Workspace {
  static Workspace create() {
    const auto unique = [](const fs::path& parent) {
      std::string path = parent / "veloc test XXXXXX";
      if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot create " + path);
      return path;
    };
    return {unique(testing::TempDir()), unique("/dev/shm")};
  }

  void remove() const {
    fs::remove_all(disk);
    fs::remove_all(memory);
  }

  fs::path scratch() const { return memory / "scratch"; }
  fs::path persistent() const { return disk / "persistent"; }
  std::string settings_file() const { return disk / "veloc.cfg"; }

  std::string scratch_line() const { return "scratch = " + scratch().string() + '\n'; }
  std::string persistent_line() const { return "persistent = " + persistent().string() + '\n'; }
  std::string both_tiers() const { return scratch_line() + persistent_line(); }

  void configure(const std::string& lines) const {
    write_file(settings_file(), "staging_dir = " + memory.string() + '\n' + lines);
  }

  fs::path disk;
  fs::path memory;
};

/// The files below `tier` that hold that rank's shard of that version.
inline std::vector<fs::path> shard_files(const fs::path& tier, int version, int rank = 0) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(tier, error), end; entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string write = path.parent_path().filename();
    // An aggregated pack's name gives a run of ranks.
    int first = -1;
    int last = -1;
    if (std::sscanf(path.stem().c_str(), "%d-%d", &first, &last) == 1) last = first;
    if (write.find("-v" + std::to_string(version) + "-n") != std::string::npos && first <= rank &&
        rank <= last) {
      found.push_back(path);
    }
  }
  return found;
}

/// The one such file. Throws unless there is exactly one.
inline fs::path shard_file(const fs::path& tier, int version, int rank = 0) {
  const std::vector<fs::path> found = shard_files(tier, version, rank);
  if (found.size() == 1) return found.front();
  throw std::runtime_error(std::to_string(found.size()) + " such shards in " + tier.string());
}

/// Damages the data, and nothing else, of a shard that holds default_words.
inline void flip_bit(const fs::path& shard) {
  constexpr std::streamoff inside_data = 100000;
  std::fstream file(shard, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(inside_data).get();
  file.seekp(inside_data).put(static_cast<char>(byte ^ 1));
}

/// What `action` prints on standard error.
template <class Action>
std::string printed_by(const Action& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

MATCHER_P(IsOneErrorWith, words, "") {
  return std::count(arg.begin(), arg.end(), '\n') == 1 && arg.starts_with("perdure: error: ") &&
         arg.find(words) != std::string::npos;
}

}  // namespace perdure::drop_in_test

/// Expects that `call` gives `result` and prints one line, an error that contains `words`.
#define EXPECT_ERROR_RESULT(call, result, words)                                     \
  EXPECT_THAT(::perdure::drop_in_test::printed_by([&] { EXPECT_EQ(call, result); }), \
              ::perdure::drop_in_test::IsOneErrorWith(words))

#define EXPECT_REFUSED(call, words) EXPECT_ERROR_RESULT(call, VELOC_FAILURE, words)
#define EXPECT_DONE(call) EXPECT_EQ(call, VELOC_SUCCESS)
#define ASSERT_DONE(call) ASSERT_EQ(call, VELOC_SUCCESS)
