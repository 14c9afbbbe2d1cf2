#pragma once

#include <perdure/perdure.h>

#include <cstdint>
#include <optional>
#include <perdure/error.hpp>
#include <string>
#include <vector>

namespace perdure {
inline namespace v1 {

struct RestoredFiles {
  std::int64_t version = 0;
  std::string folder;
};

/// Whether the files of several writers share a folder, or get subfolders "0", "1" and so on.
enum class Arrange : std::uint32_t { merged = 0, by_rank = PERDURE_FILES_BY_RANK };

/// What Checkpointer::files returns. Each method has the contract of its function in files.h. The
/// restores are collective, and return nothing if there is no such checkpoint.
class Files {
 public:
  explicit Files(perdure_checkpointer* handle) : handle_(handle) {}

  /// Where to write the files of the checkpoint that has been begun.
  std::string folder() {
    const char* path = nullptr;
    check(perdure_files_folder(handle_, &path));
    return path;
  }

  /// Copies a file, or a folder's contents, into that checkpoint.
  void add(const std::string& path) {
    // C would cut it at a null character, and save another file. No file has the empty path.
    check(perdure_files_add(handle_, path.find('\0') == std::string::npos ? path.c_str() : ""));
  }

  /// This rank's files.
  std::optional<RestoredFiles> restore(std::int64_t version = PERDURE_SELECTED) {
    return found([&](auto... into) { return perdure_files_restore(handle_, version, into...); });
  }

  /// The files of these writers.
  std::optional<RestoredFiles> restore_from(const std::vector<std::uint32_t>& ranks,
                                            Arrange arrange = Arrange::merged,
                                            std::int64_t version = PERDURE_SELECTED) {
    return found([&](auto... into) {
      return perdure_files_restore_from(handle_, version, ranks.data(), ranks.size(),
                                        static_cast<std::uint32_t>(arrange), into...);
    });
  }

  /// The files of every writer.
  std::optional<RestoredFiles> restore_all(Arrange arrange = Arrange::merged,
                                           std::int64_t version = PERDURE_SELECTED) {
    const auto flags = static_cast<std::uint32_t>(arrange) | PERDURE_FILES_ALL_RANKS;
    return found([&](auto... into) {
      return perdure_files_restore_from(handle_, version, nullptr, 0, flags, into...);
    });
  }

  /// Collective. Call it once the restored files have been read.
  void discard() { check(perdure_files_discard(handle_)); }

 private:
  static perdure_status check(perdure_status status) {
    if (status < 0) throw Error(status, perdure_last_error());
    return status;
  }

  template <class Restore>
  static std::optional<RestoredFiles> found(const Restore& call) {
    const char* path = nullptr;
    std::int64_t version = 0;
    if (check(call(&path, &version)) == PERDURE_NO_CHECKPOINT) return std::nullopt;
    return RestoredFiles{version, path};
  }

  perdure_checkpointer* handle_;
};

}  // namespace v1
}  // namespace perdure
