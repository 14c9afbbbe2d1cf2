#include "storage/interchange/veloc_link.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "base/clock.hpp"
#include "storage/format/names.hpp"

namespace perdure {
namespace {

namespace fs = std::filesystem;

/// VeloC makes the link after the file, but their servers' clocks may differ.
constexpr Duration clock_skew = std::chrono::seconds(2);

Duration modified(const struct stat& facts) {
  return std::chrono::seconds(facts.st_mtim.tv_sec) + Duration(facts.st_mtim.tv_nsec);
}

/// A job that has switched libraries replaces the originals with those of its own versions.
bool has_switched(const VelocFolder& folder, const VelocName& name) {
  const auto has = [&](const Series& series) {
    return folder.files->exists(folder.path + '/' + series_folder(series)).value_or(false);
  };
  return has({name.series}) || has({name.series, name.id});
}

}  // namespace

std::optional<std::string> routed_original(const VelocFolder& folder, const VelocName& name) {
  std::error_code failure;
  const fs::path target = fs::read_symlink(fs::path(folder.path) / to_string(name), failure);
  if (failure || target.filename() == to_string(name)) return std::nullopt;
  return (folder.path / target).string();
}

Status check_not_overwritten(const VelocFolder& folder, const VelocLayout& layout, std::uint32_t id,
                             const std::string& original) {
  const VelocName name{layout.series, id, layout.version};
  const std::string link = folder.path + '/' + to_string(name);
  for (const std::uint64_t later : layout.successors) {
    if (routed_original(folder, {layout.series, id, later}) != original) continue;
    return make_error(ErrorKind::damaged, "{} leads to {}, which version {} has overwritten", link,
                      original, later);
  }
  struct stat of_link {};
  struct stat of_file {};
  if (::lstat(link.c_str(), &of_link) != 0 || ::stat(link.c_str(), &of_file) != 0) return {};
  const Duration allowed = has_switched(folder, name) ? Duration::zero() : clock_skew;
  if (modified(of_file) <= modified(of_link) + allowed) return {};
  return make_error(ErrorKind::damaged,
                    "{} leads to {}, which was modified after the link was made; if it still holds "
                    "that version, run `touch -h` on the link",
                    link, original);
}

}  // namespace perdure
