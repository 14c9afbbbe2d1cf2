#include "veloc/originals.hpp"

#include <tuple>

#include "base/file_system.hpp"
#include "base/host.hpp"

namespace perdure::drop_in {
namespace {

constexpr std::string_view partial_suffix = ".perdure-partial";
constexpr std::size_t copy_bytes = mib;

Status copy_and_sync(FileSystem& files, const std::string& from, const std::string& to) {
  PERDURE_ASSIGN(const auto source, files.open(from));
  PERDURE_ASSIGN(const auto target, files.create(to));
  Bytes buffer(copy_bytes);
  for (std::uint64_t offset = 0;; offset += buffer.size()) {
    PERDURE_ASSIGN(const std::size_t count, source->read_at(offset, buffer));
    PERDURE_TRY(target->write_at(offset, ByteView(buffer).first(count)));
    if (count < buffer.size()) break;
  }
  PERDURE_TRY(target->sync());
  return target->close();
}

Status replace_original(FileSystem& files, const RoutedFile& file) {
  const std::string folder = parent_of(file.original());
  const std::string partial =
      folder + '/' + transient_name(this_process(), random_id(), partial_suffix);
  Status status = copy_and_sync(files, file.path(), partial);
  if (status.ok()) status = files.rename(partial, file.original());
  if (status.ok()) return files.sync_directory(folder);
  std::ignore = files.remove_file(partial);
  return status;
}

void sweep_partial_copies(FileSystem& files, const std::string& folder) {
  for (const DirectoryEntry& entry : files.list(folder).value_or({})) {
    const auto writer = parse_transient(entry.name, partial_suffix);
    if (writer && is_running(*writer) == false) {
      std::ignore = files.remove_file(folder + '/' + entry.name);
    }
  }
}

}  // namespace

WhenDecided Originals::when_decided(RoutedFiles files) {
  if (files.empty()) return {};
  return [this, alive = shared_from_this(), turn = ++turns_,
          files = std::move(files)](bool complete) mutable {
    // Taken out, so that the routed folders go now, however long the session keeps this function.
    const RoutedFiles decided = std::exchange(files, {});
    Status status =
        complete ? without_exceptions([&] { return publish(decided, turn); }) : Status{};
    const std::lock_guard lock(mutex_);
    if (++decided_ == turns_) published_.clear();  // No older write is left to guard against.
    return status;
  };
}

Status Originals::publish(const RoutedFiles& files, std::uint64_t turn) {
  const std::lock_guard lock(mutex_);
  Status status;
  for (const auto& file : files) {
    std::uint64_t& newest = published_[file->original()];
    if (newest > turn) continue;
    newest = turn;
    const std::string folder = parent_of(file->original());
    if (sweeps_ && swept_.insert(folder).second) sweep_partial_copies(real_file_system(), folder);
    const Status replaced = replace_original(real_file_system(), *file);
    if (!replaced.ok()) {
      status.also(replaced.error().within(
          fmt::format("the checkpoint is stored, but has no copy at {}", file->original())));
    }
  }
  return status;
}

}  // namespace perdure::drop_in
