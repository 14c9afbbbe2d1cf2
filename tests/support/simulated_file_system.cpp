#include "support/simulated_file_system.hpp"

#include <array>

#include "support/simulated_file.hpp"

namespace perdure {
namespace {

using Kind = FileCall::Kind;

std::string_view verb_of(Kind kind) {
  constexpr std::array<std::string_view, 16> verbs{
      "open",  "examine", "list",   "read",   "append to", "write",  "resize", "sync",
      "close", "sync",    "create", "rename", "link",      "remove", "make",   "remove"};
  return verbs.at(static_cast<std::size_t>(kind));
}

std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// The errno for finding `node` where a directory, or else a file, is needed.
int check_type(const std::shared_ptr<SimulatedNode>& node, bool directory) {
  if (!node) return ENOENT;
  if (node->is_directory == directory) return 0;
  return directory ? ENOTDIR : EISDIR;
}

void gather_paths(const SimulatedNode& node, const std::string& path,
                  std::vector<std::string>& paths) {
  for (const auto& [name, child] : node.names.entries()) {
    const std::string below = (path == "/" ? path : path + '/') + name;
    paths.push_back(below);
    gather_paths(*child, below, paths);
  }
}

}  // namespace

std::string to_string(const FileCall& call) {
  return fmt::format("{} {}", verb_of(call.kind), call.path);
}

SimulatedFileSystem::SimulatedFileSystem() : SimulatedFileSystem(Traits{}) {}

void SimulatedFileSystem::inject(const InjectedFault& fault) {
  const std::lock_guard lock(mutex_);
  fault_ = fault;
  struck_.reset();
}

std::optional<FileCall> SimulatedFileSystem::struck() const {
  const std::lock_guard lock(mutex_);
  return struck_;
}

std::vector<FileCall> SimulatedFileSystem::take_calls() {
  const std::lock_guard lock(mutex_);
  return std::exchange(calls_, {});
}

std::vector<std::string> SimulatedFileSystem::tree(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> paths;
  if (const Node top = find(path)) gather_paths(*top, path, paths);
  return paths;
}

void SimulatedFileSystem::halt() {
  const std::lock_guard lock(mutex_);
  halted_ = true;
}

bool SimulatedFileSystem::is_halted() const {
  const std::lock_guard lock(mutex_);
  return halted_;
}

void SimulatedFileSystem::resume() {
  const std::lock_guard lock(mutex_);
  halted_ = false;
  fault_.reset();
}

void SimulatedFileSystem::reboot(Loss loss, std::uint64_t seed) {
  resume();
  const std::lock_guard lock(mutex_);
  Fate fate(loss, seed);
  root_->names.lose_power(fate);
}

Status SimulatedFileSystem::call(Kind kind, const std::string& path,
                                 const std::function<int()>& action,
                                 const std::function<void()>& harm) {
  const std::lock_guard lock(mutex_);
  if (halted_) return system_failure(verb_of(kind), path, EIO);
  calls_.push_back({kind, path, std::this_thread::get_id()});
  if (!fault_ || fault_->call-- > 0) {
    const int error = action();
    return error == 0 ? Status{} : system_failure(verb_of(kind), path, error);
  }
  const InjectedFault fault = *std::exchange(fault_, std::nullopt);
  struck_ = calls_.back();
  halted_ = fault.halts;
  if (fault.happens_anyway && struck_->changes_a_name()) action();
  // A process that dies before its sync leaves the data in the cache.
  if (harm && (!fault.halts || kind == Kind::write)) harm();
  return system_failure(verb_of(kind), path, fault.error);
}

SimulatedFileSystem::Node SimulatedFileSystem::find(const std::string& path) const {
  Node node = path.starts_with('/') ? root_ : nullptr;
  for (std::size_t start = 1; node && start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    node = node->names.find(path.substr(start, end - start));
    start = end + 1;
  }
  return node;
}

int SimulatedFileSystem::add_name(const std::string& path, const Node& node) {
  if (find(path)) return EEXIST;
  const Node parent = find(parent_of(path));
  if (const int error = check_type(parent, /*directory=*/true)) return error;
  parent->names.change({{last_name(path), node}});
  return 0;
}

Result<std::unique_ptr<File>> SimulatedFileSystem::open(const std::string& path) {
  Node node;
  PERDURE_TRY(call(Kind::open, path, [&] {
    node = find(path);
    return check_type(node, /*directory=*/false);
  }));
  return std::make_unique<SimulatedFile>(*this, node, path);
}

Result<std::unique_ptr<File>> SimulatedFileSystem::create(const std::string& path) {
  const Node node = std::make_shared<SimulatedNode>();
  PERDURE_TRY(call(Kind::create, path, [&] { return add_name(path, node); }));
  return std::make_unique<SimulatedFile>(*this, node, path);
}

Result<std::uint64_t> SimulatedFileSystem::append(const std::string& path, std::string_view text) {
  std::uint64_t size = 0;
  PERDURE_TRY(call(Kind::append, path, [&] {
    if (!find(path)) {
      if (const int error = add_name(path, std::make_shared<SimulatedNode>())) return error;
    }
    SimulatedContents& contents = find(path)->contents;
    contents.write(contents.bytes().size(), bytes_of(text));
    size = contents.bytes().size();
    return 0;
  }));
  return size;
}

Result<bool> SimulatedFileSystem::exists(const std::string& path) {
  bool found = false;
  PERDURE_TRY(call(Kind::examine, path, [&] {
    found = find(path) != nullptr;
    return 0;
  }));
  return found;
}

Status SimulatedFileSystem::rename(const std::string& from, const std::string& to) {
  return call(Kind::rename, to, [&] {
    const Node node = find(from);
    if (const int error = check_type(node, /*directory=*/false)) return error;
    if (parent_of(from) != parent_of(to)) return EXDEV;
    if (from == to) return 0;
    find(parent_of(to))->names.change({{last_name(from), nullptr}, {last_name(to), node}});
    return 0;
  });
}

Status SimulatedFileSystem::link(const std::string& from, const std::string& to) {
  return call(Kind::link, to, [&] {
    const Node node = find(from);
    if (const int error = check_type(node, /*directory=*/false)) return error;
    return traits_.hard_links ? add_name(to, node) : EPERM;
  });
}

Status SimulatedFileSystem::remove_file(const std::string& path) {
  return call(Kind::remove_file, path, [&] {
    if (const int error = check_type(find(path), /*directory=*/false)) return error;
    find(parent_of(path))->names.change({{last_name(path), nullptr}});
    return 0;
  });
}

Status SimulatedFileSystem::make_directory(const std::string& path) {
  const Node node = std::make_shared<SimulatedNode>(SimulatedNode{.is_directory = true});
  return call(Kind::make_directory, path, [&] { return add_name(path, node); });
}

Status SimulatedFileSystem::remove_directory(const std::string& path) {
  return call(Kind::remove_directory, path, [&] {
    const Node node = find(path);
    if (const int error = check_type(node, /*directory=*/true)) return error;
    if (!node->names.entries().empty()) return ENOTEMPTY;
    find(parent_of(path))->names.change({{last_name(path), nullptr}});
    return 0;
  });
}

Status SimulatedFileSystem::sync_directory(const std::string& path) {
  return call(Kind::sync_directory, path, [&] {
    const Node node = find(path);
    if (const int error = check_type(node, /*directory=*/true)) return error;
    node->names.sync();
    return 0;
  });
}

Result<std::vector<DirectoryEntry>> SimulatedFileSystem::list(const std::string& path) {
  std::vector<DirectoryEntry> entries;
  PERDURE_TRY(call(Kind::list, path, [&] {
    const Node node = find(path);
    if (const int error = check_type(node, /*directory=*/true)) return error;
    for (const auto& [name, child] : node->names.entries()) {
      entries.push_back({name, child->is_directory});
    }
    return 0;
  }));
  return entries;
}

Result<VolumeFacts> SimulatedFileSystem::volume(const std::string& path) {
  PERDURE_TRY(call(Kind::examine, path, [&] { return find(path) ? 0 : ENOENT; }));
  return VolumeFacts{
      .free_bytes = 100 * gib, .total_bytes = 200 * gib, .networked = traits_.networked};
}

}  // namespace perdure
