#include "analysis/profile/index_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "analysis/profile/index_format.hpp"
#include "base/host.hpp"
#include "base/posix_file.hpp"
#include "base/text.hpp"
#include "kernels/hash.hpp"

namespace perdure {
namespace {

/// Starts the name of each index, and of each draft of one.
constexpr std::string_view index_prefix = "perdure-index";
constexpr std::int64_t day_s = std::int64_t{24} * 3600;
constexpr std::int64_t cached_index_life_s = 30 * day_s;

std::string digest_of_text(std::string_view text) {
  const Hash hash = hash_bytes(bytes_of(text));
  return fmt::format("{:016x}{:016x}", hash.high, hash.low);
}

/// "" if it can't be read, which its reader will report.
std::string digest_of_header(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 4096> header{};
  const ssize_t size = ::read(file.get(), header.data(), header.size());
  return size < 0 ? "" : digest_of_text({header.data(), static_cast<std::size_t>(size)});
}

/// A recording is written through mappings, which needn't change a file's times, but its headers
/// show how far it has got. So it also keeps its index when it is copied with its times.
std::string describe_state(const std::string& path, const struct stat& facts, bool is_recording) {
  return fmt::format("{} {}.{} {}\n", facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec,
                     is_recording
                         ? digest_of_header(path)
                         : fmt::format("{}.{}", facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec));
}

Result<std::string> describe_source(const std::string& path, bool is_recording) {
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) return system_failure("open", path, errno);
  if (S_ISREG(facts.st_mode)) return describe_state(path, facts, is_recording);
  if (!S_ISDIR(facts.st_mode)) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is neither a file nor a folder; save the trace in a file first", path);
  }
  PERDURE_ASSIGN(std::vector<DirectoryEntry> entries, real_file_system().list(path));
  std::ranges::sort(entries, {}, &DirectoryEntry::name);
  std::string state;
  for (const DirectoryEntry& entry : entries) {
    if (entry.name.starts_with(index_prefix)) continue;
    const std::string file = path + '/' + entry.name;
    if (::stat(file.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    state += entry.name + '/' + describe_state(file, facts, is_recording);
  }
  return state;
}

/// "" unless the variable holds an absolute path.
std::string folder_in_variable(const char* variable, const char* below) {
  const char* const value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? std::string(value) + below : "";
}

/// Drafts are named PREFIX.MACHINE.PID.RANDOM.
bool is_left_over(std::string_view name, std::int64_t age_s) {
  const std::vector<std::string_view> parts = split(name, '.');
  if (parts.size() != 4 || parts[0] != index_prefix) return false;
  const auto machine = whole_number<std::uint64_t>(parts[1]);
  const auto pid = whole_number<std::uint32_t>(parts[2]);
  return machine && pid && !is_running({*machine, *pid}).value_or(age_s < day_s);
}

/// Deletes what killed commands left, and from the cache the indexes that have had their time.
void tidy_indexes(const std::string& folder, bool is_cache) {
  for (const DirectoryEntry& entry : real_file_system().list(folder).value_or({})) {
    const std::string path = folder + '/' + entry.name;
    struct stat facts {};
    if (!entry.name.starts_with(index_prefix) || ::lstat(path.c_str(), &facts) != 0) continue;
    const std::int64_t age_s = std::time(nullptr) - facts.st_mtime;
    if (is_left_over(entry.name, age_s) || (is_cache && age_s > cached_index_life_s)) {
      ::unlink(path.c_str());
    }
  }
}

Result<bool> is_sealed(Database& index, const std::string& path, const std::string& stamp) {
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) return false;
  PERDURE_ASSIGN(Statement seal,
                 index.prepare("SELECT 1 FROM seal WHERE stamp = ? AND modified = ?"));
  return seal.with(stamp, facts.st_mtime).next();
}

}  // namespace

/// A new file, whose name goes when this does.
class IndexFile::Draft {
 public:
  explicit Draft(const Place& place) {
    const ProcessId self = this_process();
    path_ = fmt::format("{}/{}.{}.{}.{:x}", place.folder, index_prefix, self.machine, self.pid,
                        random_id());
    file_ = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                              place.home == Home::recording ? 0666 : 0600));
    if (!file_.valid()) created_ = system_failure("write in", place.folder, errno);
  }
  ~Draft() {
    if (created_.ok()) ::unlink(path_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Status& created() const { return created_; }
  const std::string& path() const { return path_; }

  static Result<std::unique_ptr<File>> nameless(const Place& place) {
    Draft draft(place);
    PERDURE_TRY(draft.created_);
    return make_posix_file(std::move(draft.file_), draft.path_);
  }

  Status sync_with_time(std::int64_t modified_s) const {
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {modified_s, 0}}};
    if (::fsync(file_.get()) == 0 && ::futimens(file_.get(), times.data()) == 0) return {};
    return system_failure("write", path_, errno);
  }

 private:
  std::string path_;
  Descriptor file_;
  Status created_;
};

Result<IndexFile> IndexFile::of(const std::string& source, bool is_recording) {
  PERDURE_ASSIGN(const std::string state, describe_source(source, is_recording));
  std::error_code failure;
  const std::string real = std::filesystem::canonical(source, failure);
  if (failure) return system_failure("open", source, failure.value());

  IndexFile file;
  // Another release may read the same trace better.
  file.stamp_ =
      fmt::format("{} {} {}", PERDURE_VERSION_TEXT, index_format.version, digest_of_text(state));
  if (is_recording) {
    file.places_.push_back({Home::recording, real, fmt::format("{}.db", index_prefix)});
  }
  std::string cache = folder_in_variable("XDG_CACHE_HOME", "/perdure");
  if (cache.empty()) cache = folder_in_variable("HOME", "/.cache/perdure");
  if (!cache.empty()) {
    file.places_.push_back(
        {Home::cache, cache, fmt::format("{}-{}.db", index_prefix, digest_of_text(real))});
  }
  const std::string temporary = folder_in_variable("TMPDIR", "");
  file.places_.push_back({Home::temporary, temporary.empty() ? "/tmp" : temporary, ""});
  return file;
}

std::optional<OpenIndex> IndexFile::find() const {
  for (const Place& place : places_) {
    if (place.home == Home::temporary) continue;
    const std::string path = place.folder + '/' + place.name;
    Result<Database> index = Database::open(path, index_format, Database::Access::read);
    if (index.ok() && is_sealed(*index, path, stamp_).value_or(false)) {
      return OpenIndex{*std::move(index), path};
    }
  }
  return std::nullopt;
}

Result<OpenIndex> IndexFile::build(const Fill& fill) const {
  Error failure;
  for (const Place& place : places_) {
    if (place.home == Home::cache) (void)make_directories(real_file_system(), place.folder);
    tidy_indexes(place.folder, place.home == Home::cache);
    const Draft draft(place);
    if (!draft.created().ok()) {
      failure = draft.created().error().within("no folder takes the index; set XDG_CACHE_HOME");
      continue;
    }
    Result<OpenIndex> index = complete(draft, place, fill);
    // SQLite reports an exceeded quota as any other failure to write.
    if (!index.is(ErrorKind::no_space) && !index.is(ErrorKind::io)) return index;
    failure = index.error();
  }
  return failure;
}

Result<OpenIndex> IndexFile::complete(const Draft& draft, const Place& place,
                                      const Fill& fill) const {
  // The file is given a time in the past, which it also holds. Whatever writes to it later breaks
  // that seal, so no query has to read it all to trust it. Some file systems keep even seconds.
  const std::int64_t modified_s = std::time(nullptr) / 2 * 2 - 4;
  {
    PERDURE_ASSIGN(Database index,
                   Database::open(draft.path(), index_format, Database::Access::create));
    PERDURE_ASSIGN(std::unique_ptr<File> spill, Draft::nameless(place));
    PERDURE_TRY(index.run("BEGIN"));
    PERDURE_TRY(fill(index, std::move(spill)));
    PERDURE_TRY(index.execute("INSERT INTO seal VALUES (?, ?)", stamp_, modified_s));
    PERDURE_TRY(index.run("COMMIT"));
  }
  // Opened under the draft's name, it can't turn out to be one that another command has built.
  PERDURE_ASSIGN(Database index,
                 Database::open(draft.path(), index_format, Database::Access::read));
  if (place.home == Home::temporary) return OpenIndex{std::move(index), ""};
  const std::string path = place.folder + '/' + place.name;
  PERDURE_TRY(draft.sync_with_time(modified_s));
  PERDURE_TRY(real_file_system().rename(draft.path(), path));
  return OpenIndex{std::move(index), path};
}

}  // namespace perdure
