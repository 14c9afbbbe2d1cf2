#include "c/file_area.hpp"

#include <algorithm>
#include <filesystem>

#include "c/boundary.hpp"

namespace perdure {
namespace {

/// Each version would hold all those before it. The default store is in the working folder.
Status check_holds_no_tier(const char* path, const Store& store) {
  std::error_code unresolved;
  const std::filesystem::path added = std::filesystem::canonical(path, unresolved);
  if (unresolved) return {};  // The scan says why.
  for (const Role role : store.roles()) {
    const auto root = std::filesystem::canonical(store.tier(role).locate(""), unresolved);
    if (unresolved || std::ranges::mismatch(added, root).in1 != added.end()) continue;
    return make_error(ErrorKind::invalid_argument,
                      "cannot add {}, since the checkpoints themselves are in {}; add its other "
                      "files one by one, or write them in a folder of their own",
                      added.string(), root.string());
  }
  return {};
}

}  // namespace

Status FileArea::give_folder(const char** folder) {
  return step([&]() -> Status {
    PERDURE_TRY(require(static_cast<void*>(folder), "the place for the folder"));
    if (!draft_.folder.exists()) {
      PERDURE_ASSIGN(std::string path, session_.make_routed_folder());
      draft_.folder = LentFolder(std::move(path));
    }
    *folder = draft_.folder.path().c_str();
    return {};
  });
}

Status FileArea::add(const char* path) {
  return step([&]() -> Status {
    PERDURE_TRY(require(path, "the path"));
    PERDURE_TRY(check_holds_no_tier(path, session_.store()));
    PERDURE_ASSIGN(const TreeScan scan, scan_tree(path));
    return copy(path, scan);
  });
}

Status FileArea::finish() {
  if (draft_.folder.exists() && draft_.outcome.ok()) {
    const Status copied = step([&]() -> Status {
      PERDURE_ASSIGN(const TreeScan scan, scan_tree(draft_.folder.path()));
      PERDURE_TRY(check_closed(scan));
      return copy(draft_.folder.path(), scan);
    });
    PERDURE_TRY(copied);
  }
  likely_bytes_ = draft_.bytes;
  likely_count_ = draft_.count;
  return draft_.outcome;
}

void FileArea::clear() {
  draft_ = {};
  restored_ = {};
}

Status FileArea::step(const std::function<Status()>& action) {
  if (!session_.is_writing()) {
    return Error{ErrorKind::wrong_state, "no checkpoint is open to take files; begin one first"};
  }
  Status outcome = without_exceptions(action);
  draft_.outcome.also(outcome);
  return outcome;
}

Status FileArea::copy(const std::string& path, const TreeScan& scan) {
  for (const ScannedEntry& found : scan) {
    PERDURE_TRY(draft_.names.add(found.entry));
    RegionInfo region = region_for(found.entry);
    if (found.entry.kind == TreeEntry::Kind::file) {
      PERDURE_TRY(session_.add_file(region.name, std::move(region.attributes), found.source));
    } else {
      PERDURE_TRY(check_region(region));
      const RegionData empty{std::make_shared<const RegionInfo>(std::move(region))};
      PERDURE_TRY(session_.add({&empty, 1}));
    }
    draft_.bytes += found.size;
    ++draft_.count;
  }
  return check_unchanged(path, scan);
}

}  // namespace perdure
