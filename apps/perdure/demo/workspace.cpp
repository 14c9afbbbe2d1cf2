#include "demo/workspace.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/file_system.hpp"
#include "base/settings.hpp"

namespace perdure::cli {
namespace {

namespace fs = std::filesystem;

Result<std::string> make_folder_in(const std::string& parent) {
  std::error_code error;
  std::string path = fs::absolute(parent, error) / "perdure-demo-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return system_failure("make a folder in", parent, errno);
  return path;
}

Result<std::string> make_folder_on_disk() {
  const char* const chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return make_folder_in(chosen);
  // A store in RAM would work, but no version in it would be durable.
  if (real_file_system().volume("/tmp").value_or({}).in_memory) {
    if (auto folder = make_folder_in("/var/tmp"); folder.ok()) return folder;
  }
  return make_folder_in("/tmp");
}

}  // namespace

Result<std::unique_ptr<Workspace>> Workspace::create() {
  std::unique_ptr<Workspace> workspace(new Workspace);
  const Result<std::string> folder = make_folder_on_disk();
  if (!folder.ok()) {
    return make_error(folder.error().kind, "{}; set TMPDIR to a folder that you can write",
                      folder.error().message);
  }
  workspace->folder_ = *folder;
  Result<std::string> shared = make_folder_in(Settings().staging_dir);
  if (!shared.ok()) shared = make_folder_in(*folder);
  PERDURE_ASSIGN(workspace->shared_memory_, shared);
  return workspace;
}

Workspace::~Workspace() {
  std::error_code error;
  fs::remove_all(shared_memory_, error);
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename() != kept_) fs::remove_all(entry->path(), error);
  }
  fs::remove(folder_, error);
}

}  // namespace perdure::cli
