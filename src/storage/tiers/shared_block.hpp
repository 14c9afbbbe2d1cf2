#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

namespace perdure {

/// A little memory, zero at first, that a node's processes share through a file. It holds only
/// lock-free atomics, so a process may die or stop anywhere. Anyone may delete the file: its users
/// go on with what they have mapped, and move to the next that appears. Thread-safe.
class SharedBlock {
 public:
  enum class IfAbsent : std::uint8_t { create, go_without };

  template <class State>
  struct View {
    std::shared_ptr<State> state;
    bool is_shared = false;  ///< Otherwise the file can't be had, and this process is on its own.

    State* operator->() const { return state.get(); }
  };

  /// Does no I/O. `path` may be empty. Its folder is never created.
  SharedBlock(std::string path, std::size_t size) : path_(std::move(path)), size_(size) {}

  /// Costs one system call.
  template <class State>
  View<State> view(IfAbsent if_absent) {
    View<void> block = refresh(if_absent);
    return {std::static_pointer_cast<State>(std::move(block.state)), block.is_shared};
  }

 private:
  View<void> refresh(IfAbsent if_absent);
  void map_file(IfAbsent if_absent);

  std::string path_;
  std::size_t size_;
  std::mutex mutex_;
  View<void> current_;
  std::uint64_t inode_ = 0;
};

}  // namespace perdure
