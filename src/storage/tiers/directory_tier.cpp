#include "storage/tiers/directory_tier.hpp"

#include <cerrno>

#include "base/host.hpp"
#include "storage/tiers/sequential_writer.hpp"

namespace perdure {
namespace {

/// A put writes "<name>.<16 hex digits>.tmp" beside its target, since some file systems rename
/// only within a directory.
constexpr std::string_view temporary_suffix = ".tmp";
constexpr std::size_t temporary_extra = 1 + 16 + temporary_suffix.size();

/// A pruner may remove an empty folder just as a put has made it.
constexpr int most_create_tries = 4;

std::string unfinished_name(std::string_view name) {
  if (name.size() <= temporary_extra || !name.ends_with(temporary_suffix)) return "";
  const std::string_view extra = name.substr(name.size() - temporary_extra, 17);
  if (extra[0] != '.' || extra.find_first_not_of("0123456789abcdef", 1) != std::string_view::npos) {
    return "";
  }
  return std::string(name.substr(0, name.size() - temporary_extra));
}

Status unless_missing(const Status& status) {
  return status.is(ErrorKind::not_found) ? Status{} : status;
}

class FileReader final : public ObjectReader {
 public:
  FileReader(std::unique_ptr<File> file, std::uint64_t size, std::string path)
      : file_(std::move(file)), size_(size), path_(std::move(path)) {}

  std::uint64_t size() const override { return size_; }

  Status read(std::uint64_t offset, MutableBytes into) override {
    PERDURE_ASSIGN(const std::size_t count, file_->read_at(offset, into));
    if (count == into.size()) return {};
    return Error{ErrorKind::damaged, fmt::format("{} is damaged: it is cut short", path_), path_};
  }

  void prefetch(std::uint64_t offset, std::uint64_t size) override {
    file_->prefetch(offset, size);
  }

 private:
  std::unique_ptr<File> file_;
  std::uint64_t size_;
  std::string path_;
};

struct Destination {
  std::string root;
  std::string path;
  std::string temporary;
};

class FileWriter final : public ObjectWriter {
 public:
  FileWriter(FileSystem& files, std::unique_ptr<File> file, Destination to, PutOptions options)
      : files_(files),
        to_(std::move(to)),
        options_(options),
        writer_(*file, options.expected_size),
        file_(std::move(file)) {}
  ~FileWriter() override {
    file_.reset();
    if (!renamed_) (void)files_.remove_file(to_.temporary);
  }
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;

  Status append(ByteView bytes) override { return writer_.append(bytes); }
  Status append_stable(ByteView bytes) override { return writer_.append_stable(bytes); }

  Status commit() override {
    PERDURE_TRY(writer_.finish());
    if (options_.synced) PERDURE_TRY(file_->sync());
    PERDURE_TRY(file_->close());
    PERDURE_TRY(options_.only_if_absent ? link_into_place() : rename_into_place());
    // Every folder up to the root, since whoever made one may not have synced its name yet.
    for (std::string folder = to_.path; options_.synced && folder.size() > to_.root.size();) {
      folder = parent_of(folder);
      PERDURE_TRY(files_.sync_directory(folder));
    }
    return {};
  }

 private:
  Status rename_into_place() {
    Status renamed = files_.rename(to_.temporary, to_.path);
    // NFS may report failure for a rename that happened.
    renamed_ = renamed.ok() || (!files_.exists(to_.temporary).value_or(true) &&
                                files_.exists(to_.path).value_or(false));
    return renamed_ ? Status{} : renamed;
  }

  Status link_into_place() {
    Status linked = files_.link(to_.temporary, to_.path);
    const int cause = linked.ok() ? 0 : linked.error().system_error;
    if (cause != EPERM && cause != ENOTSUP && cause != ENOSYS) return linked;
    // This file system has no hard links, so the best on offer leaves a short race.
    PERDURE_ASSIGN(const bool taken, files_.exists(to_.path));
    return taken ? system_failure("create", to_.path, EEXIST) : rename_into_place();
  }

  FileSystem& files_;
  Destination to_;
  PutOptions options_;
  SequentialWriter writer_;
  std::unique_ptr<File> file_;
  bool renamed_ = false;
};

class DirectoryTier final : public Tier {
 public:
  DirectoryTier(FileSystem& files, std::string root) : files_(files), root_(std::move(root)) {}

  std::string locate(const std::string& key) const override {
    return key.empty() ? root_ : root_ + '/' + key;
  }

  Result<VolumeFacts> facts() override { return files_.volume(root_); }

  Status create() override {
    PERDURE_TRY(make_directories(files_, root_));
    for (std::string folder = root_; folder.size() > 1;) {
      folder = parent_of(folder);
      // A folder that we can't read, we didn't make.
      const Status synced = files_.sync_directory(folder);
      if (synced.is(ErrorKind::denied)) break;
      PERDURE_TRY(synced);
    }
    return {};
  }

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override {
    Destination to{root_, locate(key)};
    to.temporary = fmt::format("{}.{:016x}{}", to.path, random_id(), temporary_suffix);
    auto file = files_.create(to.temporary);
    for (int tries = 0; file.is(ErrorKind::not_found) && tries < most_create_tries; ++tries) {
      PERDURE_TRY(unless_missing(make_folders(parent_of(key))));
      file = files_.create(to.temporary);
    }
    if (!file.ok()) return system_failure("create", to.path, file.error().system_error);
    return std::make_unique<FileWriter>(files_, *std::move(file), std::move(to), options);
  }

  Result<std::unique_ptr<ObjectReader>> open(const std::string& key) override {
    PERDURE_ASSIGN(auto file, files_.open(locate(key)));
    PERDURE_ASSIGN(const std::uint64_t size, file->size());
    return std::make_unique<FileReader>(std::move(file), size, locate(key));
  }

  Result<bool> exists(const std::string& key) override { return files_.exists(locate(key)); }

  Result<std::vector<TierEntry>> list(const std::string& folder) override {
    auto listed = files_.list(locate(folder));
    std::vector<TierEntry> entries;
    if (listed.is(ErrorKind::not_found)) return entries;
    PERDURE_TRY(listed);
    for (const DirectoryEntry& entry : *listed) {
      entries.push_back({entry.name, entry.is_directory, unfinished_name(entry.name)});
    }
    return entries;
  }

  Status remove(const std::string& key) override {
    return unless_missing(files_.remove_file(locate(key)));
  }

  Status remove_folder(const std::string& folder) override {
    const Status removed = files_.remove_directory(locate(folder));
    return removed.is(ErrorKind::busy) ? Status{} : unless_missing(removed);
  }

  Status settle(const std::string& folder) override {
    return unless_missing(files_.sync_directory(locate(folder)));
  }

 private:
  /// Makes folders below the root, and never the root.
  Status make_folders(const std::string& folder) {
    if (folder.empty()) return {};
    Status made = files_.make_directory(locate(folder));
    if (made.is(ErrorKind::not_found)) {
      PERDURE_TRY(make_folders(parent_of(folder)));
      made = files_.make_directory(locate(folder));
    }
    return made.is(ErrorKind::exists) ? Status{} : made;
  }

  FileSystem& files_;
  std::string root_;
};

}  // namespace

std::unique_ptr<Tier> make_directory_tier(FileSystem& files, std::string root) {
  return std::make_unique<DirectoryTier>(files, std::move(root));
}

}  // namespace perdure
