#include "support/sandbox.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/log.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

std::string make_folder_in(const std::string& parent) {
  std::string path = parent + "/perdure test.XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot create " + path);
  return path;
}

}  // namespace

// /tmp may be in memory, where a store is not durable.
Sandbox::Sandbox() : disk_(make_folder_in("/var/tmp")), memory_(make_folder_in("/dev/shm")) {
  set_log_sink([this](std::string_view line) {
    const std::lock_guard lock(mutex_);
    log_.emplace_back(line);
  });
}

Sandbox::~Sandbox() {
  set_log_sink({});
  std::error_code ignored;
  fs::remove_all(disk_, ignored);
  fs::remove_all(memory_, ignored);
}

Settings Sandbox::settings(Mode mode) const {
  return {.persistent = disk_ + "/store", .staging_dir = memory_, .mode = mode};
}

std::vector<std::string> Sandbox::take_log() {
  const std::lock_guard lock(mutex_);
  return std::exchange(log_, {});
}

std::vector<std::string> files_below(const std::string& folder, std::string_view suffix) {
  std::vector<std::string> found;
  std::error_code ignored;
  for (fs::recursive_directory_iterator at(folder, ignored), end; at != end;
       at.increment(ignored)) {
    if (at->is_regular_file(ignored) && at->path().string().ends_with(suffix)) {
      found.push_back(at->path());
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

void flip_bit(const std::string& path, std::uint64_t offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  file.exceptions(std::ios::failbit);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 1 << offset % 8));
}

// Nobody else sees the bytes yet, and watching each word is slow.
[[gnu::no_sanitize_thread]] Bytes seeded_bytes(std::size_t size, std::uint64_t seed) {
  Bytes bytes(size);
  std::byte* const first = bytes.data();
  std::uint64_t state = seed * 0x9E3779B97F4A7C15 + 1;
  for (std::size_t offset = 0; offset < size; offset += sizeof state) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t mixed = state ^ state >> 32;
    if (size - offset >= sizeof mixed) {
      std::memcpy(first + offset, &mixed, sizeof mixed);
    } else {
      std::memcpy(first + offset, &mixed, size - offset);
    }
  }
  return bytes;
}

}  // namespace perdure
