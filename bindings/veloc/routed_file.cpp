#include "veloc/routed_file.hpp"

#include <veloc/defs.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "kernels/hash.hpp"
#include "storage/interchange/veloc_shard.hpp"

namespace perdure::drop_in {
namespace {

// Stores hold no absolute paths, hence the hash.
constexpr const char* path_attribute = "path_hash";

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string path_hash(const std::string& path) {
  const Hash hash = hash_bytes(bytes_of(path));
  return fmt::format("{:016x}{:016x}", hash.high, hash.low);
}

bool has_attribute(const StoredRegion& region, std::string_view key, const std::string& value) {
  const auto found = region.info->attributes.find(key);
  return found != region.info->attributes.end() && found->second == value;
}

}  // namespace

Result<std::string> resolve_original(const std::string& path) {
  const std::string base = base_name(path);
  if (base.empty() || base == "." || base == "..") {
    return make_error(ErrorKind::invalid_argument, "{} is not the path of a file", in_quotes(path));
  }
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return system_failure("resolve", path, error.value());
  // ".." stays, since after a symbolic link it doesn't undo the step before it.
  std::filesystem::path resolved;
  for (const auto& step : absolute) {
    if (step != ".") resolved /= step;
  }
  return resolved.string();
}

Result<std::shared_ptr<const RoutedFile>> RoutedFile::make(Session& session, std::string original) {
  PERDURE_ASSIGN(const std::string folder, session.make_routed_folder());
  auto file = std::make_shared<const RoutedFile>(std::move(original), folder);
  if (file->path().size() >= VELOC_MAX_NAME) {
    return make_error(ErrorKind::invalid_argument,
                      "the path {} doesn't fit in VELOC_MAX_NAME ({}) bytes; choose a shorter one "
                      "for scratch",
                      file->path(), VELOC_MAX_NAME);
  }
  return file;
}

RoutedFile::RoutedFile(std::string original, const std::string& folder)
    : original_(std::move(original)), path_(folder + '/' + base_name(original_)) {}

RoutedFile::~RoutedFile() {
  if (getpid() != maker_) return;
  std::error_code ignored;  // What stays is swept once this process has ended.
  std::filesystem::remove_all(parent_of(path_), ignored);
}

const RoutedFile* find_routed(const RoutedFiles& files, const std::string& original) {
  const auto found = std::find_if(files.begin(), files.end(),
                                  [&](const auto& file) { return file->original() == original; });
  return found == files.end() ? nullptr : found->get();
}

Status store_files(Session& session, const RoutedFiles& files) {
  std::set<std::string> taken;
  for (const auto& file : files) {
    const std::string base = base_name(file->original());
    // Numbers are the names of memory regions. No base name has a slash, so the suffix is safe.
    const bool usable = !whole_number<int>(base) && !taken.contains(base);
    const std::string name = usable ? base : fmt::format("{}/{}", base, taken.size());
    taken.insert(name);
    const Status added = session.add_file(
        name,
        {{std::string(file_name_attribute), base}, {path_attribute, path_hash(file->original())}},
        file->path());
    if (!added.ok()) {
      return added.error().within(fmt::format("the file routed for {}", file->original()));
    }
  }
  return {};
}

Result<const StoredRegion*> find_stored_file(const Manifest& manifest,
                                             const std::string& original) {
  const std::string base = base_name(original);
  const std::string hash = path_hash(original);
  std::vector<const StoredRegion*> files;
  std::vector<const StoredRegion*> namesakes;
  for (const StoredRegion& region : manifest.regions) {
    if (region.info->kind != RegionKind::file) continue;
    if (has_attribute(region, path_attribute, hash)) return &region;
    files.push_back(&region);
    if (has_attribute(region, file_name_attribute, base)) namesakes.push_back(&region);
  }
  if (namesakes.size() == 1) return namesakes.front();
  if (files.size() == 1) return files.front();
  return make_error(ErrorKind::not_found,
                    "{} has no file for {}: it holds {} files, none from that path and {} with "
                    "that base name",
                    describe(manifest.shard.series, manifest.shard.write), original, files.size(),
                    namesakes.size());
}

}  // namespace perdure::drop_in
