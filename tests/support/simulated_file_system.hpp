#pragma once

#include <cerrno>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/file_system.hpp"
#include "support/simulated_node.hpp"

namespace perdure {

/// One call that a simulated file system received.
struct FileCall {
  enum class Kind : std::uint8_t {
    open,
    examine,  ///< exists, size or volume.
    list,
    read,
    // These change a file.
    append,
    write,
    resize,
    sync,
    close,
    // These change a directory.
    sync_directory,
    create,
    rename,
    link,
    remove_file,
    make_directory,
    remove_directory,
  };

  Kind kind = Kind::open;
  std::string path;  ///< For a rename or link, the new name.
  std::thread::id thread;

  bool changes_anything() const { return kind >= Kind::append; }
  bool changes_a_name() const { return kind >= Kind::create; }
};

/// "rename /a/b"
std::string to_string(const FileCall& call);

/// What goes wrong at one call. A write that fails has written half of its bytes, and a sync or
/// close that fails drops the file's unsynced data, so that a later sync succeeds in vain.
struct InjectedFault {
  std::size_t call = 0;  ///< How many calls pass before it.
  int error = EIO;
  bool happens_anyway = false;  ///< A change of names is made, and yet reported as failed.
  bool halts = false;           ///< All later calls fail too, and do nothing; see `halt`.
};

/// A file system in memory that promises no more than POSIX does, and can fail at any call. Paths
/// are absolute. Like Lustre, it refuses a rename from one directory to another.
class SimulatedFileSystem final : public FileSystem {
 public:
  struct Traits {
    bool direct_io = true;
    bool hard_links = true;
    bool networked = false;
  };

  SimulatedFileSystem();
  explicit SimulatedFileSystem(Traits traits) : traits_(traits) {}

  /// Replaces any fault that has yet to strike.
  void inject(const InjectedFault& fault);
  /// The call that the last fault struck, if it has.
  std::optional<FileCall> struck() const;
  /// The calls since the last time that this was asked.
  std::vector<FileCall> take_calls();
  /// The path of every file and directory below `path`, without counting as a call.
  std::vector<std::string> tree(const std::string& path) const;

  /// Makes every call fail, as if its caller had stopped running.
  void halt();
  bool is_halted() const;
  /// Ends a halt, or calls off a fault, with nothing lost: only the process had died.
  void resume();
  /// The same after a power cut. No file may be open.
  void reboot(Loss loss, std::uint64_t seed = 0);

  Result<std::unique_ptr<File>> open(const std::string& path) override;
  Result<std::unique_ptr<File>> create(const std::string& path) override;
  Result<std::uint64_t> append(const std::string& path, std::string_view text) override;
  Result<bool> exists(const std::string& path) override;
  Status rename(const std::string& from, const std::string& to) override;
  Status link(const std::string& from, const std::string& to) override;
  Status remove_file(const std::string& path) override;
  Status make_directory(const std::string& path) override;
  Status remove_directory(const std::string& path) override;
  Status sync_directory(const std::string& path) override;
  Result<std::vector<DirectoryEntry>> list(const std::string& path) override;
  Result<VolumeFacts> volume(const std::string& path) override;

 private:
  friend class SimulatedFile;
  using Node = std::shared_ptr<SimulatedNode>;

  /// Counts a call and, under the lock, runs `action`, which returns an errno or 0. If a fault
  /// strikes, it runs `harm` instead.
  Status call(FileCall::Kind kind, const std::string& path, const std::function<int()>& action,
              const std::function<void()>& harm = {});
  Node find(const std::string& path) const;
  int add_name(const std::string& path, const Node& node);

  const Traits traits_;
  mutable std::mutex mutex_;
  const Node root_ = std::make_shared<SimulatedNode>(SimulatedNode{.is_directory = true});
  std::vector<FileCall> calls_;
  std::optional<InjectedFault> fault_;
  std::optional<FileCall> struck_;
  bool halted_ = false;
};

}  // namespace perdure
