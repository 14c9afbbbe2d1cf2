#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure {

/// Addresses, offsets and lengths of direct writes are multiples of this.
inline constexpr std::size_t direct_alignment = 4096;

/// An open file. Reads may come from several threads; all else from one at a time. The destructor
/// waits for started writes and closes the file, dropping any error.
class File {
 public:
  virtual ~File() = default;

  virtual Result<std::uint64_t> size() = 0;
  /// Returns how many bytes it read, which is fewer than asked for only at the end of the file.
  virtual Result<std::size_t> read_at(std::uint64_t offset, MutableBytes into) = 0;
  virtual Status write_at(std::uint64_t offset, ByteView bytes) = 0;
  /// Reserves space and extends the file to `size`, or does nothing where that isn't supported.
  virtual Status allocate(std::uint64_t size) = 0;
  virtual Status truncate(std::uint64_t size) = 0;
  /// After a failure the data may be gone, though a second call succeeds: never retry.
  virtual Status sync() = 0;
  virtual Status close() = 0;

  /// Starts a write. `bytes` must stay as they are until await_writes has covered it.
  virtual Status start_write(std::uint64_t offset, ByteView bytes) {
    return write_at(offset, bytes);
  }
  /// Waits until all but the `still_pending` most recently started writes have ended.
  virtual Status await_writes(std::size_t /*still_pending*/) { return {}; }
  /// Asks that writes bypass the page cache, or stop doing so. Returns whether they now do.
  virtual bool set_direct(bool /*direct*/) { return false; }
  /// A hint that this range is about to be read.
  virtual void prefetch(std::uint64_t /*offset*/, std::uint64_t /*size*/) {}
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;
};

struct VolumeFacts {
  std::uint64_t free_bytes = 0;
  std::uint64_t total_bytes = 0;
  bool in_memory = false;  ///< Its files don't survive a reboot.
  bool networked = false;  ///< Other nodes may see it, and listings may lag.
};

/// The one way to a tier's files, so that tests can fail any call and lose unsynced writes.
/// Thread-safe. Errors come from system_failure, so their kinds follow errno.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual Result<std::unique_ptr<File>> open(const std::string& path) = 0;
  /// A new file for writing; `exists` if the name is taken.
  virtual Result<std::unique_ptr<File>> create(const std::string& path) = 0;
  /// Adds to the end of a file, creating it if need be, without syncing. Returns its new size.
  virtual Result<std::uint64_t> append(const std::string& path, std::string_view text) = 0;
  virtual Result<bool> exists(const std::string& path) = 0;
  virtual Status rename(const std::string& from, const std::string& to) = 0;
  /// A second name for a file; `exists` if it is taken.
  virtual Status link(const std::string& from, const std::string& to) = 0;
  virtual Status remove_file(const std::string& path) = 0;

  /// One level; `exists` if it is there.
  virtual Status make_directory(const std::string& path) = 0;
  /// `busy` if it isn't empty.
  virtual Status remove_directory(const std::string& path) = 0;
  /// Makes the names in a directory, and their removal, survive a power cut.
  virtual Status sync_directory(const std::string& path) = 0;
  virtual Result<std::vector<DirectoryEntry>> list(const std::string& path) = 0;

  virtual Result<VolumeFacts> volume(const std::string& path) = 0;
};

FileSystem& real_file_system();

/// "/a/b" for "/a/b/c", "/" for "/a", and "" for a name with no slash.
std::string parent_of(std::string_view path);

/// Makes a directory and its missing parents, without syncing them.
Status make_directories(FileSystem& files, const std::string& path);

}  // namespace perdure
