#include "jobs/image_store.hpp"

#include <algorithm>

#include "checkpoint/stopping/record.hpp"
#include "jobs/criu.hpp"
#include "storage/files/tree_entry.hpp"

namespace perdure::cli {
namespace {

constexpr std::string_view label_name = "perdure.label";
/// The images are in memory already, so they only stream through staging.
constexpr std::uint64_t staging_for_images = 32 * mib;

Status unpack_image(ShardReader& reader, const StoredRegion& region, const std::string& folder,
                    const std::atomic<bool>& cancelled) {
  PERDURE_ASSIGN(const TreeEntry entry, entry_for(*region.info));
  PERDURE_ASSIGN(const auto file, real_file_system().create(folder + '/' + entry.path));
  std::uint64_t done = 0;
  PERDURE_TRY(reader.stream(region, [&](ByteView bytes) -> Status {
    if (cancelled) return Error{ErrorKind::wrong_state, "the restore was cut short"};
    return file->write_at(std::exchange(done, done + bytes.size()), bytes);
  }));
  return file->close();
}

}  // namespace

Result<std::unique_ptr<ImageStore>> ImageStore::open(const std::string& series) {
  PERDURE_ASSIGN(LoadedSettings loaded, load_settings({}));
  Settings& settings = loaded.settings;
  // This process outlives the job, as a daemon would.
  if (settings.mode == Mode::async) settings.mode = Mode::thread;
  settings.time_limit = Duration::zero();
  if (!settings.persistent.empty() && !settings.staging_size && settings.scratch.empty()) {
    settings.staging_size = staging_for_images;
  }
  PERDURE_ASSIGN(auto session, Session::open({.settings = std::move(loaded),
                                              .only_series = series,
                                              .expects_same_command = false}));
  return std::unique_ptr<ImageStore>(new ImageStore(std::move(session), series));
}

Result<std::optional<ImageStore::Fetched>> ImageStore::fetch(const std::string& folder,
                                                             const std::atomic<bool>& cancelled) {
  PERDURE_ASSIGN(auto reader, session_->find({.series = session_->series(series_)}));
  if (!reader) return std::nullopt;
  const Manifest& manifest = reader->manifest();
  last_version_ = manifest.shard.write.version;
  if (reader->find_region(region_for({std::string(label_name)}).name) == nullptr) {
    return make_error(ErrorKind::mismatch,
                      "{} is not the image of a process; give the job another name",
                      describe(manifest.shard.series, manifest.shard.write));
  }
  for (const StoredRegion& region : manifest.regions) {
    PERDURE_TRY(unpack_image(*reader, region, folder, cancelled));
  }
  reader.reset();
  session_->done_reading();
  PERDURE_ASSIGN(ImageLabel label,
                 record::read<ImageLabel>(fmt::format("{}/{}", folder, label_name)));
  return std::optional(Fetched{last_version_, std::move(label)});
}

Result<std::uint64_t> ImageStore::put(const std::string& folder, const ImageLabel& label) {
  PERDURE_TRY(record::write(fmt::format("{}/{}", folder, label_name), label, record::owner_only));
  PERDURE_ASSIGN(std::vector<DirectoryEntry> entries, real_file_system().list(folder));
  std::sort(entries.begin(), entries.end(),
            [](const auto& one, const auto& other) { return one.name < other.name; });
  PERDURE_TRY(session_->begin(series_, ++last_version_));
  for (const DirectoryEntry& entry : entries) {
    if (Criu::is_byproduct(entry.name)) continue;
    const RegionInfo region = region_for({entry.name});
    // The commit reports a failure.
    (void)session_->add_file(region.name, region.attributes, folder + '/' + entry.name);
  }
  PERDURE_TRY(session_->commit());
  PERDURE_TRY(session_->wait());
  return last_version_;
}

}  // namespace perdure::cli
