#include "storage/files/tree_plan.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "base/posix_file.hpp"
#include "base/text.hpp"

namespace perdure {
namespace {

Error needed_twice(const std::string& path) {
  return make_error(ErrorKind::exists, "two files have the name {}", in_quotes(path));
}

// Some file systems keep neither modes nor times, which is no reason to fail a restart.
void apply_mode(int root, const TreeEntry& entry, std::uint32_t always) {
  if (!entry.mode) return;
  [[maybe_unused]] const int failed = ::fchmodat(root, entry.path.c_str(), *entry.mode | always, 0);
}

void apply_time(int root, const TreeEntry& entry) {
  if (!entry.modified_ns) return;
  const std::chrono::nanoseconds time(*entry.modified_ns);
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {whole.count(), (time - whole).count()}}};
  ::utimensat(root, entry.path.c_str(), times.data(), 0);
}

Status make_planned_file(int root, const TreeEntry& entry, const FileContents& contents,
                         const std::string& shown) {
  Descriptor descriptor(::openat(root, entry.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                 entry.mode.value_or(0666)));
  if (!descriptor.valid()) return system_failure("create", shown, errno);
  const std::unique_ptr<File> file = make_posix_file(std::move(descriptor), shown);
  std::uint64_t written = 0;
  PERDURE_TRY(contents([&](ByteView piece) {
    return file->write_at(std::exchange(written, written + piece.size()), piece);
  }));
  PERDURE_TRY(file->close());
  apply_mode(root, entry, 0);
  apply_time(root, entry);
  return {};
}

}  // namespace

Status TreePlan::add(TreeEntry entry, FileContents contents) {
  using Kind = TreeEntry::Kind;
  for (std::string above = parent_of(entry.path); !above.empty(); above = parent_of(above)) {
    const auto [place, is_new] = kinds_.try_emplace(above, Kind::folder);
    if (place->second != Kind::folder) return needed_twice(above);
    if (!is_new) break;
    unwritten_[above] = {{above, Kind::folder}};
  }
  const auto [place, is_new] = kinds_.try_emplace(entry.path, entry.kind);
  if (!is_new && (entry.kind != Kind::folder || place->second != Kind::folder)) {
    return needed_twice(entry.path);
  }
  if (is_new || unwritten_.contains(place->first)) {
    unwritten_[place->first] = {std::move(entry), std::move(contents)};
  }
  return {};
}

Status TreePlan::write_to(const std::string& root) {
  using Kind = TreeEntry::Kind;
  const Descriptor top(::open(root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!top.valid()) return system_failure("open", root, errno);
  for (const auto& [path, planned] : std::exchange(unwritten_, {})) {
    const TreeEntry& entry = planned.entry;
    const std::string shown = root + '/' + path;
    if (entry.kind == Kind::file) {
      PERDURE_TRY(make_planned_file(top.get(), entry, planned.contents, shown));
      continue;
    }
    const int result = entry.kind == Kind::folder
                           ? ::mkdirat(top.get(), path.c_str(), entry.mode.value_or(0777) | S_IRWXU)
                           : ::symlinkat(entry.target.c_str(), top.get(), path.c_str());
    if (result != 0) return system_failure("create", shown, errno);
    if (entry.kind == Kind::folder) apply_mode(top.get(), entry, S_IRWXU);
  }
  return {};
}

}  // namespace perdure
